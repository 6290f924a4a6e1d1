"""Excel workbooks. Cells are read as text, as they would be from a CSV file."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from .headers import MAX_TITLE_ROWS, NumberedCells, TableKind, items_under
from .rows import Item


def xlsx_items(path: Path, kind: TableKind) -> Iterator[Item]:
    """The rows of the one visible sheet whose header is of that kind."""
    from openpyxl import load_workbook

    with ExitStack() as stack:
        try:
            results, formulas = (
                load_workbook(stack.enter_context(path.open("rb")), read_only=True, data_only=data_only)
                for data_only in (True, False)
            )
        except (BadZipFile, KeyError, SyntaxError) as error:
            raise ValueError(f"{path}: This is not a readable xlsx workbook ({error}).") from None
        tables = {}
        for sheet in results.worksheets:
            rows = _rows(f"{path}, sheet {sheet.title}", sheet, formulas[sheet.title])
            opening = islice((row for row in rows if row[1]), MAX_TITLE_ROWS)
            header = next((row for row in opening if kind.is_header(row[1])), None)
            if header and sheet.sheet_state == "visible":
                tables[sheet.title] = header, rows
        if not tables:
            raise ValueError(f"{path}: {kind.no_header}")
        if len(tables) > 1:
            raise ValueError(
                f"{path} has posts on several sheets: {', '.join(tables)}. Keep or show only one."
            )
        [(header, rows)] = tables.values()
        yield from items_under(*_of_one_width(header, rows), kind)


def _rows(name: str, results: Any, formulas: Any) -> Iterator[NumberedCells]:
    """A formula without a result is a text that starts with "=", as pandas writes it."""
    for sheet in (results, formulas):
        sheet.reset_dimensions()  # Some programs store a wrong size.
    for number, (row, typed) in enumerate(zip(results.iter_rows(), formulas.iter_rows(), strict=True), 1):
        values = [
            b.value if a.value is None and a.data_type != "str" else a.value
            for a, b in zip(row, typed, strict=True)
        ]
        cells = list(map(_as_text, values))
        yield f"{name}, row {number}", cells if any(cells) else []


def _of_one_width(
    header: NumberedCells, rows: Iterator[NumberedCells]
) -> tuple[NumberedCells, Iterator[NumberedCells]]:
    """A sheet stores no empty cells at a row's end, and notes beside a table belong to no column."""
    width = len(header[1])
    return header, ((where, cells and [*cells, *[""] * width][:width]) for where, cells in rows)


def _as_text(value: Any) -> str:
    from openpyxl.utils.escape import unescape

    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else unescape(str(value))
