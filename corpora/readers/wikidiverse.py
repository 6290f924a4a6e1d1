"""WikiDiverse: `[text, picture's URL, topic, [[mention, type, start, end, link], ...]]`."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import Any

from ..options import DataOptions
from .rows import Item, RawPost


def matches(value: Any) -> bool:
    match value:
        case [str(), str(), _, list()]:
            return True
    return False


def read(items: Iterable[Item], options: DataOptions) -> Iterator[RawPost]:
    for where, value, _ in items:
        if not matches(value):
            raise ValueError(
                f"{where}: A WikiDiverse post is [text, URL, topic, mentions], not {str(value)[:60]}."
            )
        text, url, topic, mentions = value
        name = _file_name(url) if url else None
        given = {"image": url, "image_id": name} if options.download_pictures else {}
        yield RawPost(where, {"text": text, "image": name, "topic": topic, "spans": mentions}, given)


def _file_name(url: str) -> str:
    """What the picture is called in the corpus's own archive."""
    name = url.split("/")[-1]
    suffix = PurePosixPath(name).suffix
    digest = hashlib.md5(name.encode(), usedforsecurity=False).hexdigest()
    return digest + (".png" if suffix.lower() == ".svg" else suffix)
