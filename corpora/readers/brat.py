"""brat's standoff files: each post is a `.txt`, and its entities are the T lines of the `.ann` beside it."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from ..options import DataOptions
from .lines import filled_lines, numbered_lines
from .rows import RawPost

_ENTITY = re.compile(r"T\S*\t(?P<type>\S+) (?P<start>\d+) (?:\d+;\d+ )*(?P<end>\d+)(?:\t(?P<text>.*))?")
_OTHER_ANNOTATION = re.compile(r"([REAMN#]\S*|\*)\t")  # Relations, events, attributes, links and notes.


def is_brat(path: Path) -> bool:
    return path.suffix == ".ann" or (path.suffix == ".txt" and path.with_suffix(".ann").is_file())


def brat_files(folder: Path) -> list[Path]:
    """The texts of a folder that has annotations, or none."""
    names = {path.stem for path in folder.glob("*.ann")}
    texts = [path for path in folder.glob("*.txt") if not path.stem.lower().startswith(("readme", "licen"))]
    if names and (lone := sorted(names ^ {path.stem for path in texts})):
        raise ValueError(
            f"{folder} needs both {lone[0]}.txt and {lone[0]}.ann. A text without entities has an empty .ann."
        )
    return [folder / f"{name}.txt" for name in sorted(names)]


def read_brat(path: Path, options: DataOptions) -> Iterator[RawPost]:
    words, annotations = path.with_suffix(".txt"), path.with_suffix(".ann")
    if not (words.is_file() and annotations.is_file()):
        raise ValueError(f"{path}: In brat, a post is two files: {words.name} and {annotations.name}.")
    text = "".join(line for _, line in numbered_lines(words))
    labels = partial(_spans, annotations)
    yield RawPost(
        str(annotations), {"id": path.stem, "text": text}, labels=labels, read_from={"tags": ".ann"}
    )


def _spans(path: Path) -> list[dict[str, Any]]:
    """An entity in several parts runs from its first to its last. Its text then shows if that is right."""
    spans = []
    for number, line in filled_lines(path):
        if found := _ENTITY.fullmatch(line.strip()):
            spans.append(found.groupdict())
        elif not _OTHER_ANNOTATION.match(line):
            raise ValueError(
                f"{path}:{number}: In brat, an entity is T1, a tab, LOC 8 12, a tab and its text."
            )
    return spans
