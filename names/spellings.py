"""When two spellings are one name, and where a text spells a name."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise

import regex
from ahocorasick_rs import AhoCorasick

from ..inputs.names import bare_letters
from ..inputs.readable import readable, readable_with_places
from ..inputs.words import LINE_BREAK, UNSPACED, URL

_WORD = regex.compile(
    rf"[{UNSPACED}]\p{{M}}*|[[\p{{L}}\p{{N}}]--[{UNSPACED}]][[\p{{L}}\p{{N}}\p{{M}}\xad]--[{UNSPACED}]]*",
    regex.V1,
)
_UNSPACED = regex.compile(f"[{UNSPACED}]")
_IN_A_WORD = rf"[[\p{{L}}\p{{N}}\p{{Mn}}\p{{Mc}}_]--[{UNSPACED}\ufe0f]]"
_SIGNS = regex.compile(r"(?<=\w)(\+{1,2}|#)$")  # Disney+ is not Disney, nor C# C.
_ADDRESS = regex.compile(
    rf"{URL.pattern}|(?<![\w.+-])[\w.+-]+@\w[\w-]*\.\w[\w.-]*|(?<![\w.-])\w[\w.-]*\.[a-z]{{2,}}/\S*"
)
_GOES_ON = regex.compile(r"_|['’](?i:t|ll|d|m|re|ve)\b")  # @nike_store, and don't.
_JOINS_ANY_NAME = regex.compile(r"[\s\-‐‑_]*|[.&]")
_POSSESSIVE = regex.compile(r"['’][sS]\b")
_EMPTY_LINE = regex.compile(r"\n\s*\n")

_letters = lru_cache(50_000)(bare_letters)


def spelling_key(name: str) -> str:
    """The same for spellings that differ in case, accents, blanks and punctuation. "The Who" is not "who"."""
    plain = readable(name).strip()
    letters, signs = "".join(map(_letters, _WORD.findall(plain))), _SIGNS.search(plain)
    return letters + signs[0] if letters and signs else letters


def occurrences(name: str, text: str) -> list[tuple[int, int]]:
    """Where a text has a name as whole words: letter for letter or, failing that, in another spelling."""
    plain, places = readable_with_places(text)
    words = r"\s+".join(map(regex.escape, readable(name).split()))
    before = "" if _UNSPACED.match(name[0]) else f"(?<!{_IN_A_WORD})"
    after = "" if _UNSPACED.match(name[-1]) else f"(?!{_IN_A_WORD}|{_GOES_ON.pattern})"
    found = regex.finditer(before + words + after, _without_addresses(plain), regex.V1)
    exact = [(places[one.start()], places[one.end()]) for one in found]
    return exact or [
        (start, end) for _, start, end in SpellingFinder([name], [spelling_key(name)]).find(text)
    ]


def _without_addresses(text: str) -> str:
    return _ADDRESS.sub(lambda found: "\0" * len(found[0]), text)


class SpellingFinder:
    """Finds any of many names in a text: as whole words, hashtags or handles, and never in an address."""

    def __init__(self, names: Sequence[str], keys: Iterable[str]) -> None:
        """`keys` has the `spelling_key` of each name."""
        self._names = names
        self._by_letters: dict[str, list[int]] = {}
        for number, key in enumerate(keys):
            self._by_letters.setdefault(key.rstrip("+#"), []).append(number)
        self._letters = list(self._by_letters)
        self._automaton = AhoCorasick(self._letters, store_patterns=False)

    def find(self, text: str, crosses_lines: bool = False) -> Iterator[tuple[int, int, int]]:
        """Each occurrence as the name's number, its start and its end. They may overlap.

        Args:
            crosses_lines: Whether a name may go on in the next line, though never past an empty one.
        """
        plain, places = readable_with_places(text)
        searched = _without_addresses(plain)
        words = [word for word in _WORD.finditer(searched) if _letters(word[0])]
        letters = [_letters(readable(text[places[word.start()] : places[word.end()]])) for word in words]
        word_at = {place: number for number, place in enumerate(accumulate(map(len, letters), initial=0))}
        matches = self._automaton.find_matches_as_indexes("".join(letters), overlapping=True)
        for pattern, start, end in matches:
            if start in word_at and end in word_at:
                spelt = words[word_at[start] : word_at[end]]
                for number in self._by_letters[self._letters[pattern]]:
                    if span := _as_a_name(searched, spelt, self._names[number], crosses_lines):
                        yield number, places[span[0]], places[span[1]]


def _as_a_name(
    text: str, words: Sequence["regex.Match[str]"], name: str, crosses_lines: bool
) -> tuple[int, int] | None:
    """Where `name` stands, if these words have not only its letters but are that name."""
    name = readable(name).strip().lstrip("#@").replace("’", "'")
    before, after = name.removesuffix(name.lstrip("_")), name.removeprefix(name.rstrip("_"))  # @_ana_
    start, end = words[0].start(), words[-1].end()
    start -= len(before) if text.endswith(before, 0, start) else 0
    end += len(after) if text.startswith(after, end) else 0
    if text[start - 1 : start] == "_" or _GOES_ON.match(text, end):
        return None
    if (_EMPTY_LINE if crosses_lines else LINE_BREAK).search(text, start, end):
        return None
    for word, following in pairwise(words):
        gap = text[word.end() : following.start()]
        is_its_own = set(gap.replace("’", "'")) <= {*name, " ", "\n"}
        if not (is_its_own or _JOINS_ANY_NAME.fullmatch(gap) or _POSSESSIVE.match(text, word.end())):
            return None
    if signs := _SIGNS.search(name):
        return (start, end + len(signs[0])) if text.startswith(signs[0], end) else None
    has_last_dot = text.startswith(".", end) and name.endswith(".") and "." in text[start:end]  # U.S.
    return start, end + has_last_dot
