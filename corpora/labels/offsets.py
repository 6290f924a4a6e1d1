"""What a file's offsets count.

Python counts characters. A web page counts UTF-16 units, of which an emoji has two, and may see CR LF as one
line break. Files do not say which they use, so it is told from where their spans fall.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate

from ...inputs.words import PLAIN_STYLE
from ..options import OFFSETS
from ..readers.rows import RawPost
from .spans import Annotation

_COUNTED_IN_SEVERAL_WAYS = re.compile("[\U00010000-\U0010ffff]|\r\n")

Annotations = tuple[Annotation, ...]
AllAnnotations = Callable[[], Iterator[tuple[str, list[Annotation]]]]
"""Gives every text of a file with its spans. It is called only if a row's offsets are in doubt."""


class OffsetReader:
    """Reads the offsets of one file. `counting` is the user's word on what they count, if any."""

    def __init__(self, counting: str | None, all_annotations: AllAnnotations) -> None:
        self._counting, self._all_annotations = counting, all_annotations
        self._spans = self._shifted = 0
        self._first_shifted: str | None = None

    def in_characters(self, row: RawPost, text: str, annotations: Sequence[Annotation]) -> Annotations:
        options = _readings(text, annotations)
        if self._counting:
            return options[self._counting]
        chosen = options["characters"] if _agree(options, set(OFFSETS)) else self._choose(row, text, options)
        shifted = [annotation.span for annotation in chosen if _looks_shifted(text, annotation)]
        self._spans += len(chosen)
        self._shifted += len(shifted)
        if shifted and not self._first_shifted:
            self._first_shifted = f"{row.where}: A span covers {text[shifted[0].start : shifted[0].end]!r}"
        return chosen

    def finish(self) -> None:
        if self._shifted > self._spans / 2:
            raise ValueError(
                f"{self._first_shifted}, and {self._shifted} of {self._spans} spans cut a word like that. "
                "Offsets count characters from 0, and a span's end is exclusive. If these are right, pass "
                "--offsets characters."
            )

    def _choose(self, row: RawPost, text: str, options: dict[str, Annotations]) -> Annotations:
        """By the spans' own texts, or else by the words' edges, or else as the file's other rows count."""
        if all(annotation.mention is not None for annotation in options["characters"]):
            return _by_mention(text, options)
        fitting = _best_countings(text, options)
        if _agree(options, fitting):
            return options[min(fitting)]
        likely = (fitting or set(OFFSETS)) & self._countings_of_the_file
        if _agree(options, likely):
            return options[min(likely)]
        if "characters" in fitting and not row.from_browser:
            return options["characters"]
        last_spans = (annotations[-1].span for annotations in options.values())
        covered = sorted({text[start:end] for _, start, end in last_spans})
        raise ValueError(
            "After an emoji or CR LF, tools count offsets differently, so this post's last span could cover "
            f"{' or '.join(map(repr, covered))}. Say what they count with --offsets: {', '.join(OFFSETS)}."
        )

    @cached_property
    def _countings_of_the_file(self) -> set[str]:
        """The countings that suit the most rows."""
        votes: Counter[str] = Counter()
        for text, annotations in self._all_annotations():
            options = _readings(text, annotations)
            if not _agree(options, set(OFFSETS)):
                votes.update(_best_countings(text, options))
        return {counting for counting in OFFSETS if votes[counting] == max(votes.values(), default=0)}


def _agree(options: dict[str, Annotations], countings: set[str]) -> bool:
    """Whether there are such countings, and they all put the spans in the same places."""
    return len({options[counting] for counting in countings}) == 1


def _readings(text: str, annotations: Sequence[Annotation]) -> dict[str, Annotations]:
    """For each way of counting, the annotations with their offsets in characters."""
    if not annotations or not _COUNTED_IN_SEVERAL_WAYS.search(text):
        return dict.fromkeys(OFFSETS, tuple(annotations))
    return {counting: _recounted(text, annotations, counting) for counting in OFFSETS}


def _by_mention(text: str, options: dict[str, Annotations]) -> Annotations:
    """Each annotation as the first counting has it under which it covers its own text.

    One post's spans can differ: a model's came in characters, and an annotator added others in a browser.
    """
    versions = zip(*options.values(), strict=True)
    return tuple(next((one for one in version if one.agrees_with(text)), version[0]) for version in versions)


def _best_countings(text: str, options: dict[str, Annotations]) -> set[str]:
    """The countings under which the spans cut no word, and have the fewest blanks at their edges."""
    inside_words = {place for start, end in PLAIN_STYLE.split(text) for place in range(start + 1, end)}
    blanks = {}
    for counting, annotations in options.items():
        spans = [annotation.span for annotation in annotations]
        is_whole = all(
            0 <= start < end <= len(text) and not {start, end} & inside_words for _, start, end in spans
        )
        if is_whole:
            # A double click takes the blank after a word with it, so that one says less.
            blanks[counting] = sum(
                2 * text[start].isspace() + text[end - 1].isspace() for _, start, end in spans
            )
    return {counting for counting, count in blanks.items() if count == min(blanks.values())}


def _looks_shifted(text: str, annotation: Annotation) -> bool:
    """Whether an edge cuts a letter or two off a word, as inclusive ends or offsets from 1 do."""
    return annotation.mention is None and (
        _cuts_a_stub(text, annotation.span.start) or _cuts_a_stub(text, annotation.span.end)
    )


def _cuts_a_stub(text: str, edge: int) -> bool:
    """Only scripts with letter case are judged: in others, a span often leaves out a word's ending."""
    before, after = text[max(edge - 3, 0) : edge].rjust(3), text[edge : edge + 3].ljust(3)
    is_inside = (before[-1].isupper() and after[0].isupper()) or (before[-1].isalpha() and after[0].islower())
    return is_inside and not (before + after).isalpha()


def _recounted(text: str, annotations: Sequence[Annotation], counting: str) -> Annotations:
    """An offset that no character has under this counting lands past the end of the text."""
    widths = [2 if "utf-16" in counting and ord(character) > 0xFFFF else 1 for character in text]
    if "crlf" in counting:
        for found in re.finditer("\r\n", text):
            widths[found.start()] = 0
    counted = [0, *accumulate(widths)]

    def place(offset: int) -> int:
        index = bisect_left(counted, offset)
        return index if index < len(counted) and counted[index] == offset else max(offset, len(counted))

    return tuple(
        annotation._replace(
            span=annotation.span._replace(start=place(annotation.span.start), end=place(annotation.span.end))
        )
        for annotation in annotations
    )
