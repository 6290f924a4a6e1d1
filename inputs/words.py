"""Splits raw text into words the way that a model's training data was split."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import regex

from .readable import readable, readable_with_places

URL = regex.compile(r"(?i:https?://|www\.)[^\s<>\"\p{Han}\u3000-\u303f\uff00-\uffef]*[A-Za-z0-9/=_#-]")
PREFIXES = "#@"
JOINERS = "'-._&/,:"

# Scripts that are written without spaces get one word a character.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_LETTER = rf"[[\p{{L}}\p{{N}}]--[{UNSPACED}]]"
_RUN = rf"(?:{_LETTER}[\p{{M}}\u00ad\u200c]*)+"
_ABBREVIATION = r"(?:\p{LC}\.){2,}(?:\p{LC}(?!\w))?|\p{LC}\.\p{LC}(?!\w)"  # U.S., U.S.A and U.S
_SPLIT_ABBREVIATION = regex.compile(r"(?<!\S)\p{LC} ?\. \p{LC} ?\.(?!\S)")
LINE_BREAK = regex.compile(r"[\n\r\v\f\x85\u2028\u2029]")
_CLITIC = r"['’](?i:s|re|ve|ll|d|m)\b"
# One character as a reader sees it. A flag is two regional indicators, and to pair them \X counts back to
# the start of their run. So a flag with another behind it is matched without \X, or time would be quadratic.
_CHARACTER = r"\p{Regional_Indicator}{2}(?=\p{Regional_Indicator})|(?=\S)\X"
_JOINED = regex.compile(rf"^[{PREFIXES}](?=\w)|(?<=[^\W_])[{regex.escape(JOINERS)}](?=[^\W_])")

Offsets = list[tuple[int, int]]


class Words(NamedTuple):
    """A post's words: the string that their `offsets` index, and the pieces of each."""

    text: str
    offsets: Offsets
    pieces: list[list[int]]


@dataclass(frozen=True)
class WordStyle:
    """How a corpus cuts text into words.

    Attributes:
        attached: The marks that stay part of a word: `#` and `@` before it, and others inside it.
        clitics: Whether `'s` is a word of its own.
        characters: Whether every character is a word, digits and Latin letters included.
        abbreviations: Whether `U.S.` is one word.
    """

    attached: str = ""
    clitics: bool = False
    characters: bool = False
    abbreviations: bool = False

    @classmethod
    def learn(cls, texts: Iterable[Sequence[str]], known: "WordStyle | None" = None) -> "WordStyle":
        """Read the style off tokenised texts. A `known` style holds wherever they do not show another."""
        words: Counter[str] = Counter()
        split_abbreviations = 0
        for text in texts:
            words.update(readable(word).replace("’", "'") for word in text)
            split_abbreviations += len(_SPLIT_ABBREVIATION.findall(" ".join(text)))
        known = known or PLAIN_STYLE
        if not words:
            return known
        joined: Counter[str] = Counter()
        for word, count in words.items():
            if not URL.match(word):
                joined.update(dict.fromkeys(_JOINED.findall(word), count))
        abbreviations = sum(count for word, count in words.items() if regex.fullmatch(_ABBREVIATION, word))

        def vote(yes: int, no: int, otherwise: bool) -> bool:
            return yes > no if yes or no else otherwise

        prefixes = [mark for mark in PREFIXES if vote(joined[mark], words[mark], mark in known.attached)]
        # Joiners also stand alone as punctuation. So a modest share of joined uses is telling, and their
        # absence is not.
        joiners = [mark for mark in JOINERS if joined[mark] > words[mark] / 4 or mark in known.attached]
        clitics = vote(words["'s"], joined["'"], known.clitics)
        has_own_apostrophes = not clitics or (known.clitics and "'" in known.attached)
        return cls(
            attached="".join(mark for mark in prefixes + joiners if mark != "'" or has_own_apostrophes),
            clitics=clitics,
            characters=all(len(word) == 1 or not any(map(str.isalnum, word)) for word in words),
            abbreviations=vote(abbreviations, split_abbreviations, known.abbreviations),
        )

    @cached_property
    def _pattern(self) -> "regex.Pattern[str]":
        if self.characters:
            return regex.compile(_CHARACTER)
        prefixes = "".join(mark for mark in PREFIXES if mark in self.attached)
        joiners = "".join(mark for mark in JOINERS if mark in self.attached).replace("'", "'’")
        word = _RUN
        if joiners:
            before_no_clitic = f"(?!{_CLITIC})" if self.clitics else ""
            word += rf"(?:{before_no_clitic}[{regex.escape(joiners)}]{_RUN})*"
        if prefixes:
            word = f"[{prefixes}]?{word}"
        clitic = [rf"(?<=\w){_CLITIC}"] if self.clitics else []
        abbreviation = [_ABBREVIATION] if self.abbreviations else []
        return regex.compile("|".join([URL.pattern, *clitic, *abbreviation, word, _CHARACTER]), regex.V1)

    def split(self, text: str) -> Offsets:
        """The start and end in `text` of each word that a person would read there."""
        plain, places = readable_with_places(text)
        return [(places[word.start()], places[word.end()]) for word in self._pattern.finditer(plain)]


PLAIN_STYLE = WordStyle(abbreviations=True)
"""For raw text that no model has a say in."""


def line_starts(text: str, words: Offsets) -> list[int]:
    """The numbers of the words, after the first, that begin a line."""
    if not LINE_BREAK.search(readable(text)):
        return []
    gaps = (readable(text[end:start]) for (_, end), (start, _) in pairwise(words))
    return [number for number, gap in enumerate(gaps, 1) if LINE_BREAK.search(gap)]


def token_offsets(tokens: Sequence[str], text: str | None = None) -> tuple[str, Offsets]:
    """Where each token lies: in `text` if the tokens spell it out, else in the tokens joined by spaces."""
    if text is not None:
        offsets, end = [], 0
        for token in tokens:
            start = text.find(token, end)
            if start < 0 or text[end:start].strip():
                break
            end = start + len(token)
            offsets.append((start, end))
        if len(offsets) == len(tokens) and not text[end:].strip():
            return text, offsets
    offsets, start = [], 0
    for token in tokens:
        offsets.append((start, start + len(token)))
        start += len(token) + 1
    return " ".join(tokens), offsets
