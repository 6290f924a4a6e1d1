"""Label Studio's labelled rectangles with their texts, as a post's `picture_entities`."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..cells import is_blank, written_list

# The names of the two controls in the labelling config. A flat export has a column for each.
PICTURE_LABELS, PICTURE_WORDS = "picture_label", "picture_word"
MARKER = "in_pictures"
"""In a task whose pictures' names were to be labelled. Only there does no rectangle mean no name."""

_NO_TEXT = "A rectangle in a picture has no text. Type the name that it holds, or delete it."

Names = list[dict[str, Any]] | None


def names_in_results(results: Sequence[Mapping[str, Any]], data: Mapping[str, Any]) -> Names:
    """From the JSON export, where a rectangle and its text share an id."""
    values = [(result, value) for result in results if isinstance(value := result.get("value"), dict)]
    texts = {
        str(result.get("id")): value.get("text")
        for result, value in values
        if "x" in value and "text" in value
    }
    boxes = [(result, value) for result, value in values if "rectanglelabels" in value]
    if not _is_marked(data) and not (boxes and texts):
        return None
    return [
        _name(value, texts.get(str(result.get("id"))), result.get("item_index")) for result, value in boxes
    ]


def names_in_columns(record: Mapping[str, Any]) -> Names:
    """From a flat export of MVPN's tasks, where rectangles and texts are two lists."""
    if not _is_marked(record):
        return None
    boxes, texts = (_listed(record.get(column)) for column in (PICTURE_LABELS, PICTURE_WORDS))
    if len(boxes) != len(texts):
        raise ValueError(_NO_TEXT)
    return [_name(box, text, None) for box, text in zip(boxes, texts, strict=True)]


def _is_marked(data: Mapping[str, Any]) -> bool:
    return str(data.get(MARKER)).lower() == "true"


def _listed(cell: Any) -> list[Any]:
    """A flat export gives a lone text without its list."""
    cell = written_list(cell)
    return [] if is_blank(cell) else cell if isinstance(cell, list) else [cell]


def _name(box: Any, text: Any, picture: Any) -> dict[str, Any]:
    text = text.get("text") if isinstance(text, dict) else text
    word = " ".join(map(str, text)) if isinstance(text, list) else text
    if is_blank(word):
        raise ValueError(_NO_TEXT)
    labels = box.get("rectanglelabels") if isinstance(box, dict) else None
    if not isinstance(labels, list) or len(labels) != 1:
        raise ValueError(f"The rectangle around {str(word)[:60]!r} needs exactly one label.")
    return {"word": str(word), "label": labels[0], "picture": picture}
