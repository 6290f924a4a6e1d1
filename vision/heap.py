"""Hands freed memory back to the system. OCR's buffers have every size, and glibc keeps the gaps between."""

import ctypes
import sys
from itertools import count

PICTURES_BETWEEN_TRIMS = 64

_pictures = count(1)


def note_picture() -> None:
    """Call this for each picture that was read. Without it, a long job's memory grows by a gigabyte."""
    is_due = next(_pictures) % PICTURES_BETWEEN_TRIMS == 0 and sys.platform == "linux"
    if is_due and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):  # musl has none.
        trim(0)
