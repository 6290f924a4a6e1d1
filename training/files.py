"""Digests and atomic writes, for work that is kept on disk and resumed."""

import hashlib
import json
import os
import uuid
from pathlib import Path
from typing import Any


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:32]


def write_atomically(path: Path, content: bytes, durable: bool = False) -> None:
    """A reader finds the whole file or none, whoever else writes it and whenever this process dies.

    A `durable` file also survives a power failure.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    with temporary.open("wb") as file:
        file.write(content)
        if durable:
            file.flush()
            os.fsync(file.fileno())
    temporary.replace(path)
