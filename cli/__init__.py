"""The `mvpn` command. Heavy libraries are imported only once a command runs."""

import gc
import sys
from collections.abc import Sequence

from ..hub.versions import require_transformers
from .parser import build_parser
from .terminal import is_debugging, own_lines_only, printable

YOUNG_COLLECTIONS_BETWEEN_FULL_ONES = 1000


def run() -> int:
    """`main`, for a process that does nothing else.

    Importing torch and transformers makes a million objects that are never garbage. The collector's walks
    over them, meanwhile and at the exit, would take a third of a short command's time.
    """
    gc.set_threshold(*gc.get_threshold()[:2], YOUNG_COLLECTIONS_BETWEEN_FULL_ONES)
    try:
        return main()
    finally:
        gc.freeze()


def main(argv: Sequence[str] | None = None) -> int:
    parser = build_parser()
    args, extra = parser.parse_known_args(argv)
    if extra and args.command not in ("train", "quickstart"):
        parser.error(printable(f"unrecognized arguments: {' '.join(extra)}"))
    args.extra = extra

    try:
        with own_lines_only():
            require_transformers()
            from . import commands

            getattr(commands, args.command)(args)
    except (ValueError, OSError, ImportError) as error:
        if is_debugging():
            raise
        print(printable(f"mvpn {args.command}: {error}"), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
