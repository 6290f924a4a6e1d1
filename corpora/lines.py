"""Numbered lines of a text file, and errors that say where they arose."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each line with its own line end."""
    with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        for number, line in enumerate(file, 1):
            if _NOT_TEXT.search(line):
                raise ValueError(f"{path}:{number}: This is not UTF-8 text. Save the file as UTF-8.")
            yield number, line


@contextmanager
def located(where: str) -> Iterator[None]:
    """Put `where` before the message of a `ValueError`."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from None
