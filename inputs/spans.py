"""Entities as character offsets, and the way between those and entities over words."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from .tags import Span, spans_of, tags_of, without_overlaps
from .words import Offsets


class CharSpan(NamedTuple):
    """An entity over `text[start:end]`."""

    type: str
    start: int
    end: int


def in_characters(spans: Iterable[Span], words: Offsets) -> list[CharSpan]:
    return [CharSpan(span.type, words[span.start][0], words[span.end - 1][1]) for span in spans]


def cut_at_edges(words: Offsets, spans: Iterable[CharSpan]) -> Offsets:
    """Cut each word in which a span starts or ends."""
    edges = sorted({edge for span in spans for edge in (span.start, span.end)})
    return [
        pair
        for start, end in words
        for pair in pairwise([start, *edges[bisect_right(edges, start) : bisect_left(edges, end)], end])
    ]


def in_words(spans: Iterable[CharSpan], words: Offsets) -> list[Span]:
    """The spans over words that no span's edge falls inside."""
    starts = [start for start, _ in words]
    return [Span(s.type, bisect_left(starts, s.start), bisect_left(starts, s.end)) for s in spans]


def longest_apart(spans: Iterable[CharSpan]) -> list[CharSpan]:
    """In the order of the text. Of two that overlap, the longer is kept, or else the one given first."""
    longest_first = sorted((Span(*span) for span in spans), key=lambda span: span.start - span.end)
    return [CharSpan(*span) for span in without_overlaps(longest_first)]


def tags_over(words: Offsets, spans: Iterable[CharSpan]) -> list[str]:
    return tags_of(in_words(spans, words), len(words))


def without_edge_blanks(spans: Iterable[CharSpan], words: Offsets) -> list[CharSpan]:
    """The spans, each from the start of its first word to the end of its last."""
    spans = list(spans)
    words = cut_at_edges(words, spans)
    return in_characters(spans_of(tags_over(words, spans)), words)
