"""Works out from its first lines how a column file is laid out."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from statistics import mode

import regex

from ..labels.schemes import is_tag
from ..options import DataOptions
from .lines import numbered_lines

HEADER = re.compile(r"\s*(?:IMGID|WID) *: *(?!O\s*$|[BI]-)([^\t]*)\s*", re.IGNORECASE)
COMMENT = re.compile(r"-DOCSTART-|# ?[\w.]+( [\w.]+)? = |# (id|newdoc|newpar)\s", re.IGNORECASE)
PREDICTED = '# tagged_by = "mvpn"'
END_OF_POST = "<EOS>"  # In PGIM's files. The words from there on are context.
SAMPLE_LINES = 2000
MAX_COLUMNS = 100
_QUOTED = re.compile(r'""""\t.*|"([^"]|"")*+"(\t"[^"]*")+')
_MISPLACED_TAG = re.compile(r'(O|[BI]-\S+)[\t ]+\S+|\S+[,;|]"?(O|[BI]-\S+)"?')
_WHOLE_WORD = regex.compile(r"(.*)", regex.DOTALL)
_WITH_LANGUAGE = regex.compile(r"(?!https?:)[a-z]{2,3}(?:-[a-z-]+)?:(.+)")  # WikiANN: en:Paris
_WITH_POSITION = regex.compile(r"(\D+|\d)\d+")  # Weibo NER: a character, then its place in the word.


@dataclass(frozen=True)
class ColumnLayout:
    """Where a column file keeps what. Columns count from 0."""

    width: int
    word_column: int
    tag_column: int | None
    word_pattern: "regex.Pattern[str]"  # Its group is the word, without what the corpus adds to each one.
    first_number: str | None  # Where each post numbers its words anew, the number of its first.
    is_tabbed: bool
    has_headers: bool
    is_predicted: bool


def cells_of(line: str) -> list[str]:
    """Only ASCII blanks separate cells: a no-break space can be a word."""
    line = line.rstrip("\r\n\t ")
    if not line.strip():
        return []
    if _QUOTED.fullmatch(line):  # As a spreadsheet saves it.
        return next(csv.reader([line], delimiter="\t"))
    words = line.lstrip("\t ")
    cells = re.split(r"\t[\t ]*" if "\t" in words else " +", words, maxsplit=MAX_COLUMNS)
    cells = [cell.rstrip(" ") for cell in cells]
    # A blank before a lone tag is the word itself.
    return [" ", *cells] if len(cells) == 1 and line[0] in "\t " and is_tag(cells[0]) else cells


class FirstLines:
    """The first lines of a text file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines = [line[:2000] for _, line in islice(numbered_lines(path), SAMPLE_LINES)]
        self.has_headers = any(map(HEADER.fullmatch, self.lines))
        self.is_predicted = PREDICTED in map(str.strip, self.lines)
        content = (line for line in self.lines if not (HEADER.fullmatch(line) or COMMENT.match(line)))
        self.cells = list(_without_context(map(cells_of, content)))
        # A line that opens with # may be a word or a comment, so it is no evidence while there are others.
        filled = [row for row in self.cells if row]
        self.rows = [row for row in filled if row[0] != "#"] or filled
        self.width = _usual_width(self.rows)
        self.columns = list(
            zip(*(row[: self.width] for row in self.rows if len(row) >= self.width), strict=True)
        )
        self.tag_columns = [n for n, column in enumerate(self.columns) if n and self._holds_tags(column)]

    def is_column_file(self, options: DataOptions) -> bool:
        """Otherwise it is plain text, with one post a line."""
        if self.has_headers or self.is_predicted or self.tag_columns:
            return True
        if sum(bool(_MISPLACED_TAG.fullmatch(line.strip())) for line in self.lines) > len(self.rows) / 2:
            raise ValueError(
                f"{self.path}: A column file has the word first, then a tab or a space, then its tag."
            )
        posts = sum(is_filled for is_filled, _ in groupby(self.cells, bool))
        has_only_words = posts > 1 and all(len(row) <= 1 for row in self.cells)
        return bool(has_only_words or options.tags_column or options.tag_names)

    def layout(self, options: DataOptions) -> ColumnLayout:
        tag_column = self._tag_column(options)
        is_numbered = (tag_column or 0) > 1 and all(map(str.isdecimal, self.columns[0]))
        numbers = self.columns[0] if is_numbered else ()
        words = self.columns[is_numbered] if self.columns and not self.is_predicted else ()
        return ColumnLayout(
            width=self.width,
            word_column=int(is_numbered),
            tag_column=tag_column,
            word_pattern=_word_pattern(words),
            first_number=numbers[0] if numbers and numbers[0] in numbers[1:] else None,
            is_tabbed=sum("\t" in line.strip() for line in self.lines) > len(self.rows) / 2,
            has_headers=self.has_headers,
            is_predicted=self.is_predicted,
        )

    def _holds_tags(self, column: Sequence[str]) -> bool:
        """Most lines have a tag there or, where types stand without B- and I-, many have O."""
        return sum(map(is_tag, column)) > len(self.rows) / 2 or column.count("O") > max(len(self.rows) / 4, 1)

    def _tag_column(self, options: DataOptions) -> int | None:
        if options.tags_column:
            if options.tags_column not in map(str, range(2, self.width + 1)):
                raise ValueError(
                    f"{self.path} has {self.width} columns, so --tags-column is a number from 2 to "
                    f"{self.width}."
                )
            return int(options.tags_column) - 1
        # CoNLL-2003 has a column of phrase chunks before its entities.
        entities = (n for n in self.tag_columns if not {"B-NP", "I-NP"} & set(self.columns[n]))
        return next(entities, self.width - 1) or None


def opens_context(cells: Sequence[str]) -> bool:
    return len(cells) > 1 and cells[0] == END_OF_POST and not is_tag(cells[-1])


def _without_context(rows: Iterable[list[str]]) -> Iterator[list[str]]:
    is_context = False
    for cells in rows:
        is_context = bool(cells) and (is_context or opens_context(cells))
        if not is_context:
            yield cells


def _usual_width(rows: Sequence[list[str]]) -> int:
    """A type with a space widens its line, so lines outside entities tell the width best."""
    outside = [row for row in rows if row[-1] == "O"]
    return mode(map(len, outside if len(outside) > len(rows) / 4 else rows)) if rows else 1


def _word_pattern(words: Sequence[str]) -> "regex.Pattern[str]":
    if len(words) > 2 and all(map(_WITH_LANGUAGE.fullmatch, words)):
        return _WITH_LANGUAGE
    is_chinese = sum(bool(regex.fullmatch(r"\p{Han}\d+", word)) for word in words) > len(words) / 2
    return _WITH_POSITION if is_chinese and all(map(_WITH_POSITION.fullmatch, words)) else _WHOLE_WORD
