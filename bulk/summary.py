"""`--summary`: a table of the names, with the number of posts that mention each."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..corpora.examples import Example
from ..corpora.roles import ABSENT, listed_columns, value_at
from ..hub.files import atomic_file
from ..inputs.batches import chunks
from ..names.counts import CountedName, NameCounts
from .writers.rows import spare_name
from .writers.tables import cell_text, safe_cell, table_lines

SEPARATORS = {".csv": ",", ".tsv": "\t"}


@dataclass
class Summary:
    """Where the counts go, if anywhere, and the column by whose values they are split."""

    path: Path | None = None
    group_by: str | None = None
    _has_column: bool = False
    _columns: str = ""

    def __post_init__(self) -> None:
        if self.group_by and not self.path:
            raise ValueError("--group-by goes with --summary FILE.")
        if self.path and self.path.suffix.lower() not in SEPARATORS:
            raise ValueError("--summary ends in .csv or .tsv.")

    def observe(self, posts: Sequence[Example]) -> None:
        if self.group_by and not self._has_column:
            self._has_column = any(value_at(post.record, self.group_by) is not ABSENT for post in posts)
            self._columns = self._columns or listed_columns(posts[0].record)

    def require_column(self) -> None:
        if self._columns and not self._has_column:
            raise ValueError(f"--group-by: There is no column {self.group_by!r}; there are {self._columns}.")

    def group_of(self, post: Example) -> str:
        value = value_at(post.record, self.group_by) if self.group_by else ABSENT
        return "" if value is ABSENT else cell_text(value)

    def write(self, counts: NameCounts, path: Path) -> None:
        separator, first = SEPARATORS[path.suffix.lower()], 0 if self.group_by else 1
        header = [spare_name(self.group_by or "", CountedName._fields[1:]), *CountedName._fields[1:]]
        with atomic_file(path, durable=True) as file:
            file.write(codecs.BOM_UTF8)
            for rows in chunks([header, *counts.rows()], 10_000):
                file.write(table_lines((map(safe_cell, row[first:]) for row in rows), separator))
