"""Altered copies of a small set's posts, so that a model learns a name's surroundings and not the name.

Other names of the same type take the place of a post's own (Dai and Adel, 2020), and its letter case may
change. A copy has no pictures and no context, since those speak of the names that it has lost.
"""

import math
import random
from collections import defaultdict
from collections.abc import Sequence

from ..corpora.examples import Example
from ..inputs.posts import Post
from ..inputs.tags import Span, spans_of, tags_of

ROUNDS = 4  # Each epoch has copies of its own, and the fifth has the first's.
REPLACED_SHARE = 0.6  # Of the names.
RECASED_SHARE = 0.3  # Of the copies.
MARKS = ("#", "@")

Name = Sequence[str]
NameKind = tuple[str, bool]
"""A name's type, and whether it is a hashtag or a handle."""


def copies_an_epoch(posts: Sequence[Example], min_entities: int) -> int:
    """How many copies bring an epoch up to `min_entities`. It is at most one for each post."""
    entities = sum(len(spans_of(post.tag_names)) for post in posts)
    lacking = max(min_entities - entities, 0)
    return min(math.ceil(len(posts) * lacking / max(entities, 1)), len(posts))


def altered_copies(posts: Sequence[Example], count: int, seed: int) -> list[list[Post]]:
    """`ROUNDS` lists, each with copies of `count` different posts."""
    if not count:
        return []
    generator = random.Random(seed)
    texts = [(post.tokens or (), spans_of(post.tag_names)) for post in posts]
    names: dict[NameKind, list[Name]] = defaultdict(list)
    for words, spans in texts:
        for span in spans:
            names[_kind(words, span)].append(words[span.start : span.end])

    def altered(words: Sequence[str], spans: list[Span]) -> Post:
        words, spans = _with_other_names(words, spans, names, generator)
        if generator.random() < RECASED_SHARE:
            words = list(map(generator.choice([str.lower, str.lower, str.upper, _with_capital]), words))
        return Post(" ".join(words), tuple(words), tuple(tags_of(spans, len(words))))

    return [[altered(*text) for text in generator.sample(texts, count)] for _ in range(ROUNDS)]


def _with_other_names(
    words: Sequence[str], spans: list[Span], names: dict[NameKind, list[Name]], generator: random.Random
) -> tuple[list[str], list[Span]]:
    new_words: list[str] = []
    new_spans: list[Span] = []
    done = 0
    for span in spans:
        is_replaced = generator.random() < REPLACED_SHARE
        name = generator.choice(names[_kind(words, span)]) if is_replaced else words[span.start : span.end]
        new_words += words[done : span.start]
        new_spans.append(Span(span.type, len(new_words), len(new_words) + len(name)))
        new_words += name
        done = span.end
    return [*new_words, *words[done:]], new_spans


def _kind(words: Sequence[str], span: Span) -> NameKind:
    follows_mark = span.start > 0 and words[span.start - 1] in MARKS
    return span.type, follows_mark or words[span.start].startswith(MARKS)


def _with_capital(word: str) -> str:
    return word[:1].upper() + word[1:]
