"""Posts that need no reader of their own: one a line of text, or one a record with named columns."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from ..options import DataOptions
from .lines import filled_lines
from .rows import Item, RawPost


def read_lines(path: Path, options: DataOptions) -> Iterator[RawPost]:
    return (RawPost(f"{path}:{number}", {"text": line.rstrip("\r\n")}) for number, line in filled_lines(path))


def is_prediction(value: Any) -> bool:
    """Whether `mvpn predict` wrote this record."""
    return isinstance(value, dict) and "picture_error" in value and "entities" in value


def read_records(items: Iterable[Item], options: DataOptions) -> Iterator[RawPost]:
    for item in items:
        record = {"text": item.value} if isinstance(item.value, str) else item.record()
        # A model's rows may still have their gold column, and --tags-column then chooses it.
        if is_prediction(record) and options.tags_column not in record.keys() - {"entities"}:
            labels = partial(record.get, "entities")
            yield RawPost(
                item.where, record, labels=labels, read_from={"tags": "entities"}, is_predicted=True
            )
        elif record.keys() >= {"word", "entity_group", "start", "end"}:
            yield RawPost(
                item.where, record, left_out="one entity and not a post (have predict write .jsonl)"
            )
        elif record:
            yield RawPost(item.where, record)
