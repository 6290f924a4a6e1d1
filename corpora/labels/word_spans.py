"""Spans whose offsets count words, as SpERT and OneIE write them."""

from collections.abc import Sequence

from ...inputs.words import Offsets
from .spans import Annotation


def counts_words(annotations: Sequence[Annotation], text: str, words: Offsets) -> bool:
    """Beside a raw text, only the spans' own texts can show that they do not count its characters."""
    if not annotations or any(one.agrees_with(text) for one in annotations):
        return False
    return all(_reading(one, text, words) for one in annotations)


def from_words(annotation: Annotation, text: str, words: Offsets) -> Annotation:
    """The same span in characters."""
    if found := _reading(annotation, text, words):
        return found
    _, start, end = annotation.span
    mention = f", which should be {annotation.mention!r}," if annotation.mention else ""
    raise ValueError(
        f"The span {start}-{end}{mention} does not fit the post's {len(words)} words. Without a column of "
        "raw text, offsets count words from 0, and a span's end is exclusive."
    )


def _reading(annotation: Annotation, text: str, words: Offsets) -> Annotation | None:
    """The end is exclusive, unless the span's own text shows otherwise."""
    span = annotation.span
    for last in (span.end - 1, span.end) if annotation.mention else (span.end - 1,):
        if 0 <= span.start <= last < len(words):
            found = annotation._replace(span=span._replace(start=words[span.start][0], end=words[last][1]))
            if found.agrees_with(text):
                return found
    return None
