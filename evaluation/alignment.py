"""Lines up a post's gold entities with the model's."""

from ..corpora.examples import Example
from ..inputs.spans import CharSpan, cut_at_edges, in_characters, tags_over, without_edge_blanks
from ..inputs.tags import spans_of, tags_of
from ..tagging.results import Tagged


def gold_spans(post: Example, tagged: Tagged) -> list[CharSpan]:
    """The gold entities as character offsets into `tagged.text`."""
    if post.spans is None:
        return in_characters(spans_of(post.tag_names), tagged.words)
    return without_edge_blanks(post.spans, tagged.words)


def aligned_tags(post: Example, tagged: Tagged) -> tuple[list[str], list[str]]:
    """The model's tags and the gold ones, over the same words.

    Where gold spans lie over raw text, the model has tagged its own words, and they are cut afterwards.
    """
    if post.spans is None:
        return tags_of(tagged.spans, len(tagged.words)), post.tag_names
    words = cut_at_edges(tagged.words, post.spans)
    return tags_over(words, tagged.char_spans()), tags_over(words, post.spans)
