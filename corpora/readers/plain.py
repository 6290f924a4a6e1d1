"""Posts that need no reader of their own: one a line of text, or one a record with named columns."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ...inputs.fields import is_null
from ..options import DataOptions
from .lines import filled_lines
from .rows import Item, RawPost

_NOT_PROSE = {
    "rows of a table without a header": re.compile(r"\t|^# \w+ = |^\d+[,;][^\s\d]"),
    "code or JSON": re.compile(
        r"""^(window\.|var |const )\S+ =|^"[^"]*" ?: |^[\]\[{}(),;]+$|^[\[{]+ ?["']"""
    ),
    "HTML or XML": re.compile(r"^<[?!/]?[A-Za-z][^<>]*>"),
}


def require_prose(path: Path, lines: Sequence[str]) -> None:
    """Refuse a file of another format, which would otherwise give a post for each of its `lines`."""
    filled = [line.strip() for line in lines if line.strip()]
    for what, sign in _NOT_PROSE.items():
        if sum(bool(sign.search(line)) for line in filled) > len(filled) / 2:
            raise ValueError(
                f"{path}: MVPN does not know this file's format. Its lines look like {what}, and not like "
                "posts. Save it as CSV or JSON Lines with a `text` column. If each line is a post, pass "
                "--format text."
            )


def read_lines(path: Path, options: DataOptions) -> Iterator[RawPost]:
    return (RawPost(f"{path}:{number}", {"text": line.rstrip("\r\n")}) for number, line in filled_lines(path))


def is_prediction(value: Any) -> bool:
    """Whether `mvpn predict` wrote this record."""
    return isinstance(value, dict) and "picture_error" in value and "entities" in value


def _entities_of_the_text(entities: Any) -> Any:
    """The offsets of the others index a picture's writing."""
    if not isinstance(entities, list):
        return entities
    return [one for one in entities if not isinstance(one, dict) or is_null(one.get("picture"))]


def read_records(items: Iterable[Item], options: DataOptions) -> Iterator[RawPost]:
    for item in items:
        record = {"text": item.value} if isinstance(item.value, str) else item.record()
        # A model's rows may still have their gold column, and --tags-column then chooses it.
        if is_prediction(record) and options.tags_column not in record.keys() - {"entities"}:
            labels = partial(_entities_of_the_text, record["entities"])
            yield RawPost(
                item.where, record, labels=labels, read_from={"tags": "entities"}, is_predicted=True
            )
        elif record.keys() >= {"word", "entity_group", "start", "end"}:
            yield RawPost(
                item.where, record, left_out="one entity and not a post (have predict write .jsonl)"
            )
        elif record:
            yield RawPost(item.where, record)
