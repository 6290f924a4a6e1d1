"""Puts entities that are given as character offsets onto words."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import pairwise

from ..corpora.examples import Example
from ..inputs.tags import Span, spans_of, tags_of
from ..inputs.words import Offsets
from ..tagging.results import Tagged


def cut_at_edges(words: Offsets, spans: Iterable[Span]) -> Offsets:
    """Cut each word in which a span starts or ends."""
    edges = sorted({edge for span in spans for edge in (span.start, span.end)})
    return [
        pair
        for start, end in words
        for pair in pairwise([start, *edges[bisect_right(edges, start) : bisect_left(edges, end)], end])
    ]


def tags_over(words: Offsets, spans: Iterable[Span]) -> list[str]:
    """The BIO tags of words that no span's edge falls inside."""
    starts = [start for start, _ in words]
    over_words = (Span(s.type, bisect_left(starts, s.start), bisect_left(starts, s.end)) for s in spans)
    return tags_of(over_words, len(words))


def gold_spans(post: Example, tagged: Tagged) -> list[Span]:
    """The gold entities as character offsets into `tagged.text`."""
    if post.spans is None:
        return _in_characters(spans_of(post.tag_names), tagged.words)
    words = cut_at_edges(tagged.words, post.spans)  # This drops any blanks at a span's ends.
    return _in_characters(spans_of(tags_over(words, post.spans)), words)


def found_spans(tagged: Tagged) -> list[Span]:
    """The model's entities as character offsets into `tagged.text`."""
    return _in_characters(tagged.spans, tagged.words)


def aligned_tags(post: Example, tagged: Tagged) -> tuple[list[str], list[str]]:
    """The model's tags and the gold ones, over the same words.

    Where gold spans lie over raw text, the model has tagged its own words, and they are cut afterwards.
    """
    if post.spans is None:
        return tags_of(tagged.spans, len(tagged.words)), post.tag_names
    words = cut_at_edges(tagged.words, post.spans)
    return tags_over(words, found_spans(tagged)), tags_over(words, post.spans)


def _in_characters(spans: Iterable[Span], words: Offsets) -> list[Span]:
    return [Span(span.type, words[span.start][0], words[span.end - 1][1]) for span in spans]
