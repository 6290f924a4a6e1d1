"""Chooses the column of a row that holds each of a post's fields."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ..inputs.checks import GOLD_FIELDS, is_picture_dict, is_pictures_alone
from ..inputs.fields import columns_by_field, is_null, plain_name
from .cells import is_blank, spaced_list
from .labels.schemes import is_tag
from .options import DataOptions
from .pictures.attachments import listed_pictures
from .pictures.files import looks_like_a_picture
from .readers.rows import RawPost

ABSENT = object()
# Every row has these. A post may well lack a picture, a caption or a context.
IN_EVERY_ROW = ("text", "tokens", "tags")


def value_at(record: Any, column: str) -> Any:
    """The value of a column, or of a nested field such as `record.text`, or else `ABSENT`.

    A name that leads through a list, as `embed.images.fullsize` does, gives a list.
    """
    if isinstance(record, list):
        values = [value_at(item, column) for item in record]
        if values and all(value is ABSENT for value in values):
            return ABSENT
        return [None if value is ABSENT else value for value in values]
    if not isinstance(record, Mapping):
        return ABSENT
    if column in record:
        return record[column]
    keys = {plain_name(key): key for key in record}
    if plain_name(column) in keys:
        return record[keys[plain_name(column)]]
    outer, _, inner = column.partition(".")
    return value_at(value_at(record, outer), inner) if inner else ABSENT


def one_a_text(row: RawPost, column: str) -> Iterator[RawPost]:
    """The row or, if `column` leads through a list, a row for each item, as on a page of an API's posts."""
    records = list(_one_an_item(row.record, column)) if "." in column and not row.given else [row.record]
    if len(records) == 1 and records[0] is row.record:
        yield row
    else:
        for number, record in enumerate(records, 1):
            yield replace(row, where=f"{row.where}, post {number}", record=record)


def _one_an_item(record: Any, column: str) -> Iterator[Any]:
    """Copies of `record` in which each list on the way to `column` has given way to one of its items."""
    outer, _, inner = column.partition(".")
    keys = (
        [key for key in record if plain_name(key) == plain_name(outer)] if isinstance(record, Mapping) else []
    )
    if not inner or not keys or column in record:
        yield record
        return
    value = record[keys[0]]
    for item in value if isinstance(value, list) else [value]:
        for version in _one_an_item(item, inner):
            yield record if version is value else {**record, keys[0]: version}


def choose_columns(row: RawPost, options: DataOptions, tagged: bool) -> dict[str, str]:
    """For each field that the row has, its column: the one that the options name, or else a usual one.

    A column that the options name for one field is never used for another. Fields that the row's format
    settles need no column.
    """
    record, named = row.record, options.named_columns()
    taken = set(map(plain_name, named.values()))
    chosen = {}
    for field, usual in columns_by_field(tuple(record)).items():
        if (field in GOLD_FIELDS and not tagged) or (field == "tags" and row.labels):
            continue
        if field in named and value_at(record, named[field]) is not ABSENT:
            chosen[field] = named[field]
        elif field in row.given:
            continue
        elif field in named:
            # The flags may be meant for gold data that is trained on beside a model's rows.
            if field in IN_EVERY_ROW and not row.is_predicted:
                raise ValueError(f"There is no column {named[field]!r}; there are {listed_columns(record)}.")
            if field == "text" and usual:
                chosen[field] = usual[0]
        elif not (field == "tokens" and "text" in named):  # The words may be those of another text.
            free = [column for column in usual if plain_name(column) not in taken] if taken else usual
            if field == "image":
                free = [column for column in free if _may_be_pictures(record[column])]
            if free:
                chosen[field] = _best(field, free, record)
    is_nested = "text" in chosen and isinstance(value_at(record, chosen["text"]), Mapping)
    has_text = {*chosen, *row.given} & {"text", "tokens"}
    if is_nested or not (has_text or is_pictures_alone(record)):
        raise ValueError(f"No column holds the text among {listed_columns(record)}. Pass --text-column.")
    return chosen


def holds_labels(value: Any) -> bool:
    """Whether a value is tags or spans. Columns of their names also hold hashtags, or a post's class."""
    try:
        items = spaced_list(value)
    except ValueError:
        return True  # A list that is malformed, which reading it will say.
    is_lone_number = isinstance(value, str) and value.strip().isdecimal()
    return isinstance(items, list) and not is_lone_number and any(map(_is_label, items))


def listed_columns(record: Mapping[str, Any]) -> str:
    """The record's columns, and its nested fields that are called like a text."""
    return ", ".join(map(repr, [*record, *(name for name in _nested_texts(record) if name not in record)]))


def _nested_texts(record: Mapping[str, Any]) -> Iterator[str]:
    yield from (name for name in columns_by_field(tuple(record))["text"] if isinstance(record[name], str))
    for outer, inner in record.items():
        if isinstance(inner, Mapping):
            yield from (f"{outer}.{name}" for name in _nested_texts(inner))


def _may_be_pictures(cell: Any) -> bool:
    """Under a usual name such as `media`, a dump may hold anything."""
    try:
        items = listed_pictures(cell)
    except ValueError:
        return looks_like_a_picture(cell)  # If so, reading it names the fault.
    return all(
        is_picture_dict(item) if isinstance(item, Mapping) else not isinstance(item, bool | list | tuple)
        for item in items
    )


def _is_label(item: Any) -> bool:
    if isinstance(item, dict):
        return bool(item.keys() & {"start", "start_offset"})
    return isinstance(item, list | tuple) or is_tag(str(item)) or str(item).isdecimal()


def _best(field: str, columns: list[str], record: Mapping[str, Any]) -> str:
    """The first column that is filled. Where `image` is only the first of `images`, the latter."""
    if len(columns) == 1:
        return columns[0]
    best, *others = [column for column in columns if _holds(field, record[column])] or columns[:1]
    if field == "image":
        return next((one for one in others if record[best] in listed_pictures(record[one])), best)
    return best


def _holds(field: str, value: Any) -> bool:
    if field == "tags":
        return value in ([], "[]") or holds_labels(value)
    if field == "text":
        return not is_null(value) and not isinstance(value, Mapping)
    return not is_blank(value) and value not in ([], "[]")
