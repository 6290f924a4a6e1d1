"""Prodigy's `db-out` export."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from ..options import DataOptions
from .rows import Item, RawPost

_LEFT_OUT = {"reject": "rejected", "ignore": "ignored"}


def matches(value: Any) -> bool:
    return isinstance(value, dict) and (
        "_input_hash" in value or value.get("answer") in ("accept", *_LEFT_OUT)
    )


def read(items: Iterable[Item], options: DataOptions) -> Iterator[RawPost]:
    """Each annotator's answer is a row of its own, with the same `_input_hash`."""
    for item in items:
        record = item.record()
        yield RawPost(
            item.where,
            record,
            labels=None if options.tags_column else partial(record.get, "spans", []),
            read_from={"tags": options.tags_column or "spans"},
            left_out=_why_not_gold(record),
            task=str(record.get("_input_hash", "")),
        )


def _why_not_gold(record: dict[str, Any]) -> str | None:
    if "answer" not in record:
        return "not annotated"
    if record.get("_view_id") == "ner":  # The annotator said yes or no to one span, and saw no others.
        return "a yes or no to one span"
    return _LEFT_OUT.get(str(record["answer"]))
