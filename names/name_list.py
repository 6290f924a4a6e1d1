"""A user's list of names overrules the model."""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ..hub.files import digest
from ..inputs.spans import CharSpan, cut_at_edges, in_words, longest_apart
from ..tagging.picture_names import FoundName
from ..tagging.results import Tagged
from ..vision.writing import Writing
from .list_file import Rows, read_names
from .spellings import SpellingFinder, spelling_key

SUPPRESSED = "O"
Matches = dict[CharSpan, str]
"""Where a text has listed names, each with the list's own spelling of it."""


class NameList:
    """Names that are always found, or never.

    Attributes:
        types: The list's entity types.
    """

    def __init__(self, source: str | os.PathLike[str] | Rows) -> None:
        self._listed = read_names(Path(source) if isinstance(source, str | os.PathLike) else source)
        self._finder = SpellingFinder(
            [one.spelling for one in self._listed], (one.key for one in self._listed)
        )
        self.spell_types_as([])

    def spell_types_as(self, model_types: Sequence[str]) -> None:
        """A type that differs from one of the model's only in letter case is that type."""
        own = [listed.type for listed in reversed(self._listed)]
        self._types = {name.lower(): name for name in (*own, *model_types, SUPPRESSED)}
        self.types = sorted({self._types[name.lower()] for name in own} - {SUPPRESSED})

    def fingerprint(self) -> str:
        return digest(self._listed)

    def overrule(self, tagged: Tagged) -> Tagged:
        """The result with the listed names, and without the model's entities that give way to them."""
        in_pictures: list[FoundName] = []
        for picture, scene in enumerate(tagged.scenes):
            if scene.is_tagged and scene.reading:
                of_model = [name for name in tagged.picture_names if name.picture == picture]
                in_pictures += self._in_picture(picture, scene.reading, of_model)
        return replace(self._in_text(tagged), picture_names=in_pictures)

    def _matches(self, text: str, crosses_lines: bool = False) -> Matches:
        """In the order of the text. Of two that overlap, the longer, or else the first."""
        found = {}
        for number, start, end in self._finder.find(text, crosses_lines):
            listed = self._listed[number]
            found[CharSpan(self._types[listed.type.lower()], start, end)] = listed.name
        return {span: found[span] for span in longest_apart(sorted(found, key=lambda span: span.start))}

    def _in_text(self, tagged: Tagged) -> Tagged:
        matches = self._matches(tagged.text)
        if not matches:
            return replace(tagged, listed={})
        places = list(matches)
        of_model = zip(tagged.char_spans(), tagged.spans.values(), strict=True)
        scores = {span: score for span, score in of_model if not _gives_way(span, tagged.text, places)}
        names = {span: name for span, name in matches.items() if span.type != SUPPRESSED}
        scores |= dict.fromkeys(names, 1.0)

        words = cut_at_edges(tagged.words, names)  # The model may hold "#Nike" or "Nike's" for one word.
        attention = tagged.slot_attention
        if attention is not None:
            starts = [start for start, _ in tagged.words]
            attention = attention[[bisect_right(starts, start) - 1 for start, _ in words]]
        in_order = sorted(scores, key=lambda span: span.start)
        over_words = dict(zip(in_order, in_words(in_order, words), strict=True))
        return replace(
            tagged,
            words=words,
            spans={over_words[span]: scores[span] for span in over_words},
            listed={over_words[span]: name for span, name in names.items()},
            slot_attention=attention,
        )

    def _in_picture(self, picture: int, writing: Writing, of_model: Iterable[FoundName]) -> list[FoundName]:
        text = writing.text
        matches = self._matches(text, crosses_lines=True)
        places = list(matches)
        names = [
            one for one in of_model if not _gives_way(CharSpan(one.type, one.start, one.end), text, places)
        ]
        for (kind, start, end), name in matches.items():
            if kind != SUPPRESSED:
                box = writing.box(start, end)
                names.append(FoundName(kind, text[start:end], start, end, picture, box, (1, 1), 1.0, name))
        return sorted(names, key=lambda one: one.start)


def _gives_way(entity: CharSpan, text: str, matches: Sequence[CharSpan]) -> bool:
    """To any listed name that it overlaps. To suppress "Paris" leaves "Paris Hilton", though."""
    first = bisect_right(matches, entity.start, key=lambda match: match.end)
    last = bisect_left(matches, entity.end, key=lambda match: match.start)
    for match in matches[first:last]:
        rest = text[entity.start : match.start] + text[match.end : entity.end]
        if match.type != SUPPRESSED or not spelling_key(rest):
            return True
    return False
