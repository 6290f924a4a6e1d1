"""Labels that a model has written already, as results: to write them, or to score them against gold ones."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from ..corpora.examples import Example
from ..inputs.posts import PictureName, Post
from ..inputs.spans import CharSpan, cut_at_edges, in_characters, in_words
from ..inputs.tags import spans_of
from ..inputs.words import PLAIN_STYLE, token_offsets
from ..tagging.picture_names import FoundName
from ..tagging.results import Tagged


def as_tagged(
    post: Post, spans: Sequence[CharSpan], names: Sequence[PictureName], in_pictures: bool
) -> Tagged:
    """Such labels have no scores, so each gets 1, and a name in a picture has no place there."""
    spelt, tokens = token_offsets(post.tokens or (), post.text)
    words = cut_at_edges(tokens if spelt == post.text else PLAIN_STYLE.split(post.text), spans)
    found = [FoundName(name.type, name.word, 0, 0, name.picture or 0, None, (1, 1), 1.0) for name in names]
    return Tagged(post.text, words, dict.fromkeys(in_words(spans, words), 1.0), [], in_pictures, found)


def matched(gold: Sequence[Example], labelled: Sequence[Example]) -> tuple[list[Example], list[Tagged]]:
    """The gold posts that `labelled` has too, and its labels for each.

    A post is found by its text and, among several with that text, by its pictures.
    """
    by_text = defaultdict(list)
    for post in map(_with_spans, labelled):
        by_text[post.text].append(post)
    posts, results = [], []
    for post in map(_with_spans, gold):
        if same := by_text.get(post.text):
            own = next((one for one in same if _picture_names(one) == _picture_names(post)), same[0])
            if own.picture_entities is None:
                post = post.without_picture_entities()
            posts.append(post)
            results.append(as_tagged(own, own.spans or (), own.picture_entities or (), in_pictures=False))
    return posts, results


def _with_spans(post: Example) -> Example:
    if post.spans is not None:
        return post
    text, words = token_offsets(post.tokens or (), post.text)
    return replace(post, text=text, spans=tuple(in_characters(spans_of(post.tag_names), words)))


def _picture_names(post: Post) -> list[str]:
    return [PurePosixPath(picture.name or "").stem for picture in post.pictures]
