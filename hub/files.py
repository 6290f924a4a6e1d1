"""Digests, the cache folder, atomic writes, and plain words for a failed write."""

import errno
import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from huggingface_hub import constants

_NO_ROOM_CODES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# safetensors, tokenizers and torch.save raise their own errors, with these words and no code.
_NO_ROOM_WORDS = re.compile(
    "No space left on device|quota exceeded|File too large|not enough space on the disk"
    "|PytorchStreamWriter failed writing|unexpected pos \\d+ vs|iostream error"
)


class DiskFullError(OSError):
    """A write failed for lack of room."""


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:32]


def cache_folder() -> Path:
    return Path(os.environ.get("MVPN_CACHE") or Path(constants.HF_HOME, "mvpn")).expanduser()


@contextmanager
def atomic_file(path: Path, durable: bool = False, scratch: Path | None = None) -> Iterator[BinaryIO]:
    """A reader finds the whole file or none, whoever else writes it and whenever this process dies.

    Args:
        durable: Whether the file must also survive a power failure.
        scratch: Where it lies while it is written, if not beside `path`.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = (scratch or path.parent) / f".{uuid.uuid4().hex}.tmp"
    try:
        with naming_full_disk(temporary.parent), temporary.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes, durable: bool = False) -> None:
    with atomic_file(path, durable) as file:
        file.write(content)


@contextmanager
def naming_full_disk(path: Path) -> Iterator[None]:
    """Turn any library's error for a full disk into a `DiskFullError` that names `path`."""
    try:
        yield
    except Exception as error:
        if isinstance(error, DiskFullError):
            raise
        if getattr(error, "errno", None) in _NO_ROOM_CODES or _NO_ROOM_WORDS.search(str(error)):
            raise DiskFullError(
                f"The disk has no room left to write in {path}. Free some space, and run this again."
            ) from error
        raise
