"""CoNLL-U, with each word's entity tag in its last column: alone, or under a key such as `name=B-LOC`."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from ...inputs.words import token_offsets
from ..labels.schemes import is_tag
from ..options import DataOptions
from .lines import numbered_lines
from .rows import RawPost

COLUMNS = 10
_WORD_LINE = re.compile(r"\d+\t([^\t]*\t){5}(\d+|_)\t[^\t]*\t[^\t]*\t")
_NOT_A_WORD = re.compile(r"\d+[-.]\d+")  # A range of words that are written as one, or an elided word.
_NOTE = re.compile(r"# ?(sent_id|text) = (.*)")
_ENTITY = re.compile(r"(?:name|ner?|namedentity)=(.+)", re.IGNORECASE)
_QUOTED = re.compile(r'"((?:[^"]|"")+)"')


def is_conllu(first_lines: Sequence[str]) -> bool:
    words = [line for line in first_lines if line.strip() and not line.startswith(("#", '"#'))]
    return sum(bool(_WORD_LINE.match(line)) for line in words) > len(words) / 2


def read_conllu(path: Path, options: DataOptions) -> Iterator[RawPost]:
    """In a file that has any tags, a word without one is outside every entity."""
    is_tagged = any(_tag(cells) for _, cells in _rows(path) if len(cells) >= COLUMNS)
    for is_filled, rows in groupby(_rows(path), lambda row: bool(row[1])):
        if is_filled and (post := _post(list(rows), is_tagged)).record["tokens"]:
            yield post


def _rows(path: Path) -> Iterator[tuple[str, list[str]]]:
    """A spreadsheet pads short lines with tabs, and quotes some cells."""
    for number, line in numbered_lines(path):
        cells = line.rstrip("\r\n\t ").split("\t") if line.strip() else []
        quoted = map(_QUOTED.fullmatch, cells)
        yield (
            f"{path}:{number}",
            [q[1].replace('""', '"') if q else c for c, q in zip(cells, quoted, strict=True)],
        )


def _post(rows: Sequence[tuple[str, list[str]]], is_tagged: bool) -> RawPost:
    notes: dict[str, str] = {}
    words: list[str] = []
    tags: list[str] = []
    for where, cells in rows:
        if note := _NOTE.fullmatch(cells[0]):
            notes[note[1]] = note[2]
        elif not (cells[0].startswith("#") or _NOT_A_WORD.fullmatch(cells[0])):
            if len(cells) < COLUMNS or cells[0] != str(len(words) + 1):
                raise ValueError(
                    f"{where}: In CoNLL-U, this line is word {len(words) + 1} of its sentence, with that "
                    f"number and {COLUMNS} columns between tabs. A blank line stands only between sentences."
                )
            words.append(cells[1])
            tags.append(_tag(cells) or "O")
    if token_offsets(words, notes.get("text"))[0] != notes.get("text"):
        notes.pop("text", None)
    record = notes | {"tokens": words} | ({"ner_tags": tags} if is_tagged else {})
    read_from = {"tokens": "column 2"} | ({"tags": "the last column"} if is_tagged else {})
    return RawPost(rows[0][0], record, {"tokens": words}, tags.copy if is_tagged else None, read_from)


def _tag(cells: Sequence[str]) -> str | None:
    for entry in cells[-1].split("|"):
        if (found := _ENTITY.fullmatch(entry)) and found[1] != "_":
            return found[1]
        if "=" not in entry and is_tag(entry):
            return entry
    return None
