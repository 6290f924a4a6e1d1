"""CSV and TSV."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ...inputs.fields import plain_name
from .headers import MAX_TITLE_ROWS, NumberedCells, TableKind, items_under
from .lines import MAX_LINE, filled_lines, numbered_lines, suffix_of
from .rows import Item
from .spreadsheets import xlsx_items

_NO_SEPARATOR = "\x1f"  # A file of one column does not show whether it quotes commas or semicolons.
_WELL_QUOTED = re.compile(r'"(?:[^"]|"")*+"')


@dataclass(frozen=True)
class Header:
    """A table's header row, and what it shows of the file's dialect."""

    line: int
    separator: str
    width: int
    is_quoted: bool
    is_padded: bool  # A blank follows each separator, as people type it. Otherwise a blank is the cell's own.


def find_header(path: Path, kind: TableKind, separators: str, rows: int = MAX_TITLE_ROWS) -> Header | None:
    """The line among the first `rows` that names the columns."""
    for number, line in islice(filled_lines(path), rows):
        line = line[:10_000]
        separator = max(separators, key=line.count)
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        if kind.is_header(cells):
            is_padded = separator != "\t" and line.count(f"{separator} ") >= len(cells) - 1 > 0
            return Header(number, separator, len(cells), line.startswith('"'), is_padded)
    return None


def csv_items(path: Path, kind: TableKind) -> Iterator[Item]:
    return _items(path, kind, ",\t;|")


def tsv_items(path: Path, kind: TableKind) -> Iterator[Item]:
    return _items(path, kind, "\t,;|")


def _items(path: Path, kind: TableKind, separators: str) -> Iterator[Item]:
    header = find_header(path, kind, separators)
    if header is None:
        for number, line in islice(filled_lines(path), 1):
            raise ValueError(f"{path}:{number}: {kind.no_header} This line reads {line.strip()[:200]!r}.")
        return
    rows = _cells(path, header)
    yield from items_under(next(rows), rows, kind)


def _cells(path: Path, header: Header) -> Iterator[NumberedCells]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    rows = csv.reader(
        _lines_from(path, header),
        delimiter=header.separator if header.width > 1 else _NO_SEPARATOR,
        quoting=csv.QUOTE_NONE if _quotes_are_text(path, header) else csv.QUOTE_MINIMAL,
        skipinitialspace=header.is_padded,
        strict=True,
    )
    line = header.line
    try:
        for cells in rows:
            yield f"{path}:{line}", cells
            line = header.line + rows.line_num
    except csv.Error as error:
        raise ValueError(f"{path}:{line}: This row's quotes do not match ({error}).") from None


def _lines_from(path: Path, header: Header) -> Iterator[str]:
    return (line for number, line in numbered_lines(path) if number >= header.line)


def _quotes_are_text(path: Path, header: Header) -> bool:
    """Many programs join cells with tabs and quote nothing.

    It shows where every line is a whole row, and yet a cell opens a quote that it does not close.
    """
    if header.separator != "\t" or header.width == 1 or header.is_quoted:
        return False
    has_stray_quote = False
    for line in filter(str.strip, _lines_from(path, header)):
        if line.count("\t") != header.width - 1:
            return False
        cells = line.rstrip("\r\n").split("\t")
        has_stray_quote |= any(cell.startswith('"') and not _WELL_QUOTED.fullmatch(cell) for cell in cells)
    return has_stray_quote


def settings_rows(path: Path, kind: TableKind) -> Iterator[tuple[str, dict[str, str]]]:
    """The rows of a table that a user typed, as CSV or xlsx: each with its place, and its filled cells."""
    for item in (xlsx_items if suffix_of(path) == ".xlsx" else csv_items)(path, kind):
        if row := {plain_name(column): cell for column, cell in item.record().items() if cell.strip()}:
            yield item.where, row
