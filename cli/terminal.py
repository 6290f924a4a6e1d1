"""What reaches the terminal: MVPN's own lines, with no control characters from a user's text."""

import io
import json
import logging
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

# Control characters other than the tab and the line feed, and those that reorder the text around them.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# The libraries read these when they are imported.
_QUIET = {
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_DATASETS_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_VERBOSITY": "error",
    "TRANSFORMERS_VERBOSITY": "error",
    "DATASETS_VERBOSITY": "error",
}


def printable(text: str) -> str:
    """Each control character as its escape, which in JSON means the same."""
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def show(text: str) -> None:
    print(printable(text), flush=True)


def show_json(value: Any) -> None:
    show(json.dumps(value, ensure_ascii=False, indent=2))


def is_debugging() -> bool:
    return bool(os.environ.get("MVPN_DEBUG"))


class _Printable(logging.Formatter):
    """Escapes the control characters in a log line."""

    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


@contextmanager
def own_lines_only() -> Iterator[None]:
    """Log to standard error. The libraries' bars, reports and warnings show only under `MVPN_DEBUG`."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    handler = logging.StreamHandler()
    handler.setFormatter(_Printable())
    logger = logging.getLogger("mvpn")
    before = logger.handlers, logger.propagate, logger.level
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)
    try:
        with nullcontext() if is_debugging() else _quiet_libraries():
            yield
    finally:
        logger.handlers, logger.propagate = before[:2]
        logger.setLevel(before[2])


@contextmanager
def _quiet_libraries() -> Iterator[None]:
    root = logging.getLogger()
    added = {name: value for name, value in _QUIET.items() if name not in os.environ}
    os.environ.update(added)
    level = root.level
    root.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda *_, **__: None  # A filter would give way to a library's own.
            yield
    finally:
        root.setLevel(level)
        for name in added:
            os.environ.pop(name, None)
