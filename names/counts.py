"""How many posts mention each name, with its spellings merged. The counts are exact."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import regex

from ..inputs.readable import readable
from ..tagging.results import Entity
from .spellings import spelling_key

EXAMPLE_CHARACTERS = 280
SHOWN_VARIANTS = 10
MAX_ACRONYM = 4
UNSURE_SCORE = 0.75
_RETWEET_MARK = "RT"
_MARKS_BEFORE = regex.compile(r"^[^\p{L}\p{N}]+")


class Mention(NamedTuple):
    """One name in one post, however often it stands there.

    Attributes:
        types, spellings: The different ones that it has in this post.
        listed_as: Its name in the user's list.
        score: The best of its scores there.
    """

    key: str
    group: str
    in_text: bool
    in_pictures: bool
    types: Sequence[str]
    spellings: Sequence[str]
    listed_as: str | None
    score: float
    example: str


def mentions_in(text: str, entities: Iterable[Entity], group: str = "") -> Iterator[Mention]:
    by_name: defaultdict[str, list[Entity]] = defaultdict(list)
    for entity in entities:
        if entity.get("name") or entity["word"] != _RETWEET_MARK:
            by_name[spelling_key(entity.get("name") or entity["word"])].append(entity)
    by_name.pop("", None)  # A model may tag a lone # or an emoji, which is no name.
    for key, found in by_name.items():
        in_text = [entity for entity in found if entity.get("picture") is None]
        yield Mention(
            key,
            group,
            in_text=bool(in_text),
            in_pictures=len(in_text) < len(found),
            types=list(dict.fromkeys(entity["entity_group"] for entity in found)),
            spellings=list(dict.fromkeys(_one_line(entity["word"]) for entity in found)),
            listed_as=next(filter(None, (entity.get("name") for entity in found)), None),
            score=max(entity["score"] for entity in found),
            example=_excerpt(text, in_text[0]["start"] if in_text else 0),
        )


@dataclass(slots=True)
class _Posts:
    """The posts of one group that mention one name."""

    total: int = 0
    in_text: int = 0
    in_pictures: int = 0
    example: str = ""


@dataclass(slots=True)
class _Name:
    """All that is known of one name. Its spelling and type are the same in every group."""

    listed_as: str | None = None
    sum_of_scores: float = 0
    types: dict[str, int] = field(default_factory=dict)
    spellings: dict[str, int] = field(default_factory=dict)
    groups: dict[str, _Posts] = field(default_factory=dict)


class CountedName(NamedTuple):
    """A row of the summary."""

    group: str
    name: str
    type: str
    posts: int
    in_text: int
    in_pictures: int
    variants: str
    example: str


class NameCounts:
    """Its memory grows with the different names, and not with the posts."""

    def __init__(self, keeps_examples: bool = True) -> None:
        self._keeps_examples = keeps_examples
        self._names: defaultdict[str, _Name] = defaultdict(_Name)

    def add(self, mention: Mention) -> None:
        name = self._names[mention.key]
        name.listed_as = name.listed_as or mention.listed_as
        name.sum_of_scores += mention.score
        for counts, values in ((name.types, mention.types), (name.spellings, mention.spellings)):
            for value in values:
                counts[value] = counts.get(value, 0) + 1
        posts = name.groups.setdefault(mention.group, _Posts())
        is_first_in_a_text = mention.in_text and not posts.in_text
        if self._keeps_examples and (is_first_in_a_text or not posts.example):
            posts.example = mention.example
        posts.total += 1
        posts.in_text += mention.in_text
        posts.in_pictures += mention.in_pictures

    def rows(self) -> list[CountedName]:
        """By group, and in each the commonest first."""
        rows = []
        for name in self._names.values():
            spellings = [spelling for spelling, _ in Counter(name.spellings).most_common()]
            shown = name.listed_as or _best_spelling(name.spellings)
            kind, variants = (
                max(name.types, key=name.types.__getitem__),
                "; ".join(spellings[:SHOWN_VARIANTS]),
            )
            for group, posts in name.groups.items():
                counts = posts.total, posts.in_text, posts.in_pictures
                rows.append(CountedName(group, shown, kind, *counts, variants, posts.example))
        return sorted(rows, key=lambda row: (row.group, -row.posts, row.name.casefold()))

    def unsure(self, among: int) -> list[str]:
        """Single words of low mean score among the commonest names. Many are ordinary, such as "Black"."""
        posts = ((sum(one.total for one in name.groups.values()), name) for name in self._names.values())
        commonest = heapq.nlargest(among, posts, key=lambda pair: pair[0])
        low = (name for count, name in commonest if count > 1 and name.sum_of_scores / count < UNSURE_SCORE)
        return [word for name in low if " " not in (word := _best_spelling(name.spellings))]


def _best_spelling(posts_by_spelling: dict[str, int]) -> str:
    """As prose would write it, if any post does: "Puerto Rico" before "#PuertoRico" and "PUERTO RICO"."""

    def rank(spelling: str) -> tuple[bool, bool, int]:
        is_shouted = spelling.isupper() and len(spelling) > MAX_ACRONYM
        return (
            not (spelling.islower() or is_shouted),
            " " in _MARKS_BEFORE.sub("", spelling),
            posts_by_spelling[spelling],
        )

    best = _MARKS_BEFORE.sub("", max(posts_by_spelling, key=rank))
    if " " not in best and any(
        spelling.casefold() == _at_capitals(best).casefold() for spelling in posts_by_spelling
    ):
        return _at_capitals(best)  # From "@BarackObama" and "BARACK OBAMA".
    return best


def _at_capitals(word: str) -> str:
    return regex.sub(r"(?<=\p{Ll})(?=\p{Lu})", " ", word)


def _one_line(text: str) -> str:
    return " ".join(readable(text).split())


def _excerpt(text: str, place: int) -> str:
    start = max(min(place - EXAMPLE_CHARACTERS // 2, len(text) - EXAMPLE_CHARACTERS), 0)
    end = start + EXAMPLE_CHARACTERS
    return f"{'…' if start else ''}{_one_line(text[start:end])}{'…' if end < len(text) else ''}"
