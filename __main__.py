"""`python -m mvpn`, which is also what `accelerate launch -m mvpn` runs."""

from .cli import run

if __name__ == "__main__":
    raise SystemExit(run())
