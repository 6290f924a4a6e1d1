"""Prepares a record's picture cells for `inputs.checks`: one value a picture, and a name for each."""

from collections.abc import Mapping
from typing import Any

import regex

from ...inputs.fields import own_fields
from ..cells import is_blank, written_list, written_number
from .files import EXTENSIONS, picture_name

_BETWEEN_PICTURES = regex.compile(
    rf"(?<={'|'.join(map(regex.escape, EXTENSIONS))})[,;|\s]+|(?<=\S)[,;|\s]+(?=https?://)", regex.IGNORECASE
)


def picture_fields(cells: Mapping[str, Any]) -> dict[str, Any]:
    """Where only ids are given, they are looked up as pictures. Where no id is, a picture names itself."""
    filled = {field: cell for field, cell in cells.items() if not is_blank(cell)}
    ids = listed_pictures(filled.get("image_id"))
    images = [_with_name(image) for image in listed_pictures(filled.get("image"))] or ids
    fields = {
        "image": images,
        "image_id": [picture_name(value) for value in ids or images],
        "regions": written_list(filled.get("regions")),
        "relevance": written_number(written_list(filled.get("relevance"))),
    }
    for field in ("caption", "writing"):
        fields[field] = _texts(filled.get(field))
    return fields


def listed_pictures(cell: Any) -> list[Any]:
    """A cell's pictures: one, a list, or file names or URLs with separators between them."""
    value = written_list(cell)
    if isinstance(value, str) and not value.startswith("data:"):
        value = _BETWEEN_PICTURES.split(value.strip(" \t\r\n,;|"))
    items = value if isinstance(value, list) else [] if value is None else [value]
    return [None if is_blank(item) else item for item in items]


def _with_name(image: Any) -> Any:
    """A picture may be a dict of its own fields."""
    if not isinstance(image, Mapping):
        return image
    own = own_fields(image)
    if not own.keys() & {"image", "image_id"}:
        return image
    source = own.get("image", own.get("image_id"))
    return own | {"image": source, "image_id": picture_name(own.get("image_id", source))}


def _texts(cell: Any) -> Any:
    """One text, or a list of them. A text may itself stand in brackets, and a spreadsheet's be a number."""
    if isinstance(cell, int | float):
        return str(cell)
    try:
        value = written_list(cell)
    except ValueError:
        return cell
    if not isinstance(value, list) or not all(isinstance(item, str | None) for item in value):
        return cell
    is_number_in_brackets = isinstance(cell, str) and cell.strip("[] ").isdecimal()
    return cell if is_number_in_brackets else [None if is_blank(item) else item for item in value]
