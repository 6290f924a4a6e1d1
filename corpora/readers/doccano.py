"""Doccano's JSON Lines export of a sequence labelling project."""

from collections.abc import Iterable, Iterator
from typing import Any

from ..options import DataOptions
from .rows import Item, RawPost


def matches(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    has_labels = bool(value.keys() & {"label", "labels", "entities"})
    return has_labels and (
        bool(value.keys() & {"Comments", "relations", "annotation_approver"}) or _is_old(value)
    )


def read(items: Iterable[Item], options: DataOptions) -> Iterator[RawPost]:
    """Doccano writes a file for each annotator. Where they were joined, a post's `id` comes again."""
    for item in items:
        record = item.record()
        if _is_old(record):
            record = {"text" if name == "data" else name: value for name, value in record.items()}
        yield RawPost(item.where, record, task=str(record.get("id", item.where)), from_browser=True)


def _is_old(record: dict[str, Any]) -> bool:
    """Some versions call the text `data`."""
    return isinstance(record.get("data"), str) and "text" not in record
