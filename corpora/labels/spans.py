"""Reads and checks character spans, as annotation tools give them."""

import unicodedata
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ...inputs.spans import CharSpan
from .schemes import type_name

_TYPE_KEYS = ("label", "labels", "type", "entity_group", "entity_type", "entity", "tag")


class Annotation(NamedTuple):
    """A span as a file states it, and the text that it is said to cover."""

    span: CharSpan
    mention: str | None = None

    def agrees_with(self, text: str) -> bool:
        """Tools collapse a mention's blanks, and write its line breaks as a backslash and an n."""
        covered = text[self.span.start : self.span.end]
        is_inside = self.span.end <= len(text)
        return self.mention is None or (
            is_inside and _without_blanks(self.mention) == _without_blanks(covered)
        )


def parse_annotation(value: Any) -> Annotation:
    """A span without a label has an empty type."""
    name: Any
    mention: Any
    match value:
        case [start, end, str(name), *_] if not isinstance(end, str) or end.isdecimal():
            edges, mention = [start, end], None
        case [str(mention), str(name), start, end, *_]:
            edges = [start, end]
        case dict():
            label = next((value[key] for key in _TYPE_KEYS if value.get(key)), "")
            name = label[0] if isinstance(label, list) and len(label) == 1 else label
            edges = [value.get(edge, value.get(f"{edge}_offset")) for edge in ("start", "end")]
            mention = value.get("text", value.get("word"))
        case _:
            name, edges, mention = None, [], None
    offsets = [str(edge).removesuffix(".0") for edge in edges]  # A table may have made them floats or text.
    if not isinstance(name, str) or not all(offset.removeprefix("-").isdecimal() for offset in offsets):
        raise ValueError(
            f'A span has a start, an end and one label, as in [0, 6, "PER"]; got {str(value)[:80]}.'
        )
    return Annotation(
        CharSpan(type_name(name), *map(int, offsets)), mention if isinstance(mention, str) else None
    )


def sound_spans(
    text: str, annotations: Iterable[Annotation], on_bad: Callable[[str], None]
) -> list[CharSpan]:
    """The spans in order, each once. `on_bad` is told of each that cannot be used."""
    spans: list[CharSpan] = []
    for annotation in sorted(
        annotations, key=lambda annotation: (annotation.span.start, -annotation.span.end)
    ):
        span = annotation.span
        if span in spans[-1:]:
            continue
        if problem := _problem(text, annotation, spans[-1] if spans else None):
            on_bad(f"The {span.type or 'unlabelled'} span {span.start}-{span.end} {problem}.")
        else:
            spans.append(span)
    return spans


def _problem(text: str, annotation: Annotation, previous: CharSpan | None) -> str | None:
    name, start, end = annotation.span
    if not name:
        return "has no label"
    if start < 0 or end > len(text) or end < start or not text[start:end].strip():
        return f"covers no word of a text of {len(text)} characters"
    if any(map(unicodedata.combining, text[start] + text[end : end + 1])):
        return "cuts an accent from its letter"
    if not annotation.agrees_with(text):
        return f"should cover {annotation.mention!r} but covers {text[start:end]!r}"
    if previous and start < previous.end and text[start : previous.end].strip():
        return f"overlaps the {previous.type} span {previous.start}-{previous.end}"
    return None


def _without_blanks(text: str) -> str:
    return "".join(text.replace("\\n", "").replace("\\r", "").split())
