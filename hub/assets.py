"""The files that ship with a model and that no module imports.

The remote-code loader copies only imported modules, so `hub.code` exports this one with its texts written in.
"""

from pathlib import Path

_HERE = Path(__file__).parent

ASSETS = {
    path.name: path.read_text(encoding="utf-8")
    for path in (_HERE / "handler.py", _HERE / "requirements.txt", _HERE.parent / "model_card.md")
}
