"""Column files, with one word a line, and plain text, with one post a line."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import Any

from .lines import numbered_lines
from .options import DataOptions
from .schemes import bio_tag, is_tag

_HEADER = re.compile(r"\ufeff?\s*(?:IMGID|WID) *: *(?!O\s*$|[BI]-)([^\t]*?)\s*", re.IGNORECASE)
_COMMENT = re.compile(r"-DOCSTART-|# ?[\w.]+ = |# id\s", re.IGNORECASE)
_QUOTED = re.compile(r'""""\t.*|"([^"]|"")*"(\t"[^"]*")+')
_MISPLACED_TAG = re.compile(r'(O|[BI]-\S+)[\t ]+\S+|\S+[,;|]"?(O|[BI]-\S+)"?')
SAMPLE_LINES = 2000


def _cells(line: str) -> list[str]:
    """Only ASCII blanks separate cells: a no-break space can be a word."""
    line = line.rstrip("\r\n\t ")
    if not line.strip():
        return []
    if _QUOTED.fullmatch(line):  # As a spreadsheet saves it.
        return next(csv.reader([line], delimiter="\t"))
    cells = re.split(r" *\t[\t ]*" if "\t" in line.lstrip("\t ") else " +", line.lstrip("\t "))
    # A blank before a lone tag is the word itself.
    return [" ", *cells] if len(cells) == 1 and line[0] in "\t " and is_tag(cells[0]) else cells


def read_text_file(path: Path, options: DataOptions) -> Iterator[tuple[str, dict[str, Any]]]:
    sample = [line for _, line in islice(numbered_lines(path), SAMPLE_LINES)]
    has_headers = any(map(_HEADER.fullmatch, sample))
    cells = [_cells(line) for line in sample if not _HEADER.fullmatch(line) and not _COMMENT.match(line)]
    rows = [row for row in cells if row]
    if not rows and not has_headers:
        return
    width = mode(map(len, rows or [[""]]))
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))
    tagged = [i for i, column in enumerate(columns) if i and sum(map(is_tag, column)) > len(rows) / 2]
    bare_words = max(map(len, rows), default=1) == 1 and cells.index(rows[-1]) >= len(rows) if rows else False
    if not tagged and sum(bool(_MISPLACED_TAG.fullmatch(line.strip())) for line in sample) > len(rows) / 2:
        raise ValueError(f"{path}: A column file has the word first, then a tab or a space, then its tag.")
    if not (has_headers or tagged or bare_words or options.tags_column or options.tag_names):
        lines = numbered_lines(path)
        yield from ((f"{path}:{n}", {"text": line.rstrip("\r\n")}) for n, line in lines if line.strip())
        return

    # CoNLL-2003 has a column of phrase chunks before its entities.
    tag_column = next((i for i in tagged if not {"B-NP", "I-NP"} & set(columns[i])), width - 1)
    if options.tags_column:
        if options.tags_column not in map(str, range(2, width + 1)):
            raise ValueError(f"{path} has {width} columns, so --tags-column is a number from 2 to {width}.")
        tag_column = int(options.tags_column) - 1
    is_numbered = tag_column > 1 and all(map(str.isdecimal, columns[0]))
    yield from _read_columns(path, width, int(is_numbered), tag_column, has_headers, options)


def _read_columns(
    path: Path, width: int, word_column: int, tag_column: int, has_headers: bool, options: DataOptions
) -> Iterator[tuple[str, dict[str, Any]]]:
    post: dict[str, Any] | None = None
    start = 0

    def new_post() -> dict[str, Any]:
        return {"tokens": [], "ner_tags": []} if tag_column else {"tokens": []}

    for number, line in numbered_lines(path):
        header, cells = _HEADER.fullmatch(line), _cells(line)
        if post is not None and (header or (not cells and post["tokens"])):
            yield f"{path}:{start}", post
            post = None
        if header:
            post, start = {"image_id": header[1] or None} | new_post(), number
        elif cells and not _COMMENT.match(line):
            try:
                if post is None:
                    if has_headers:
                        raise ValueError("This post has no IMGID: line, or a blank line splits it in two.")
                    post, start = new_post(), number
                if len(cells) != width:
                    raise ValueError(f"This line has {len(cells)} columns, and the others have {width}.")
                post["tokens"].append(cells[word_column])
                if tag_column:
                    post["ner_tags"].append(bio_tag(cells[tag_column], options.tag_names))
            except ValueError as error:
                raise ValueError(f"{path}:{number}: {error}") from None
    if post is not None:
        yield f"{path}:{start}", post
