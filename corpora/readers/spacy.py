"""spaCy's training pairs, `[text, {"entities": [[start, end, type], ...]}]`, in a JSON file."""

from collections.abc import Iterable, Iterator
from typing import Any

from ..options import DataOptions
from .rows import Item, RawPost


def matches(value: Any) -> bool:
    return isinstance(value, list) and [type(part) for part in value] == [str, dict]


def read(items: Iterable[Item], options: DataOptions) -> Iterator[RawPost]:
    for where, value, _ in items:
        if matches(value):
            yield RawPost(where, {"text": value[0]} | value[1])
        elif value is not None:  # NER Annotator writes null for a text that was skipped.
            raise ValueError(
                f'{where}: A spaCy pair is [text, {{"entities": [...]}}], not {str(value)[:60]}.'
            )
