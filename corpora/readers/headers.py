"""What delimited files and spreadsheets share: a header row, perhaps under a title, and rows under it."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from ...inputs.fields import NAMES, plain_name
from ..options import DataOptions
from .rows import Item
from .word_rows import WORD_COLUMNS

MAX_TITLE_ROWS = 10
_TAG = re.compile(r"(?i:O|[BI]-\S+)|[BI]_[A-Z]+|[ESMLU]-(?!(?i:mail))\S+")

NumberedCells = tuple[str, Sequence[str]]


@dataclass(frozen=True)
class TableKind:
    """What a table is read for.

    Attributes:
        columns: Its header row has at least one of these.
        no_header: What to say if no row does.
        rows_may_end_early: Whether a row may leave out its last cells, as people do who type it.
    """

    columns: Collection[str]
    no_header: str
    rows_may_end_early: bool = False

    def is_header(self, cells: Sequence[str]) -> bool:
        """Not so the word "text" and its tag in a column file."""
        return any(plain_name(cell) in self.columns for cell in cells) and not any(map(_TAG.fullmatch, cells))


def table_of_posts(options: DataOptions) -> TableKind:
    named = filter(None, [options.text_column, options.tokens_column])
    columns = {*NAMES["text"], *NAMES["tokens"], *WORD_COLUMNS, *map(plain_name, named)}
    return TableKind(columns, "No header row names the text. Add one, or pass --text-column.")


def items_under(header: NumberedCells, rows: Iterable[NumberedCells], kind: TableKind) -> Iterator[Item]:
    """Each row by its columns' names. A row without any cells is a blank line."""
    names = [name.strip() for name in header[1]]
    if twice := {name for name in names if name and names.count(name) > 1}:
        raise ValueError(f"{header[0]}: Two columns are called {min(twice)!r}.")
    if kind.rows_may_end_early:
        rows = ((where, [*cells, *[""] * (len(names) - len(cells))]) for where, cells in rows)
    if sum(map(bool, names)) == 1:
        return _one_column(names, rows)
    # A header comes again where files were joined.
    return (_item(names, where, cells) for where, cells in rows if list(map(str.strip, cells)) != names)


def _one_column(names: list[str], rows: Iterable[NumberedCells]) -> Iterator[Item]:
    """Here a blank row is a post without text, unless only blank lines follow it."""
    empty = {name: "" for name in names if name}
    blank_lines: list[str] = []
    for where, cells in rows:
        if not cells:
            blank_lines.append(where)
            continue
        yield from (Item(blank, dict(empty)) for blank in blank_lines)
        blank_lines.clear()
        yield Item(where, _item(names, where, cells).value or dict(empty))


def _item(names: list[str], where: str, cells: Sequence[str]) -> Item:
    if not any(map(str.strip, cells)):
        return Item(where, {})
    if any(cells[len(names) :]) or any(names[len(cells) :]):
        raise ValueError(
            f"{where}: This row has {len(cells)} cells, and the header has {len(names)}. "
            "A text that holds the separator or a line break needs quotes."
        )
    pairs = enumerate(zip(names, cells, strict=False), 1)
    return Item(where, {name or f"column_{number}": cell for number, (name, cell) in pairs if name or cell})
