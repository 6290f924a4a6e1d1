"""CSV and TSV for a spreadsheet, with one row an entity."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, BinaryIO

from ...corpora.examples import Example
from ...inputs.fields import is_null
from ...tagging.results import entity_fields
from .rows import Output, Prediction, check_width, spare_name, text_field, to_json, with_fields

# What a spreadsheet takes for the start of a formula. Some also take the signs' full-width forms.
_FORMULA = re.compile(r"[\t\r\n]|[\s\x00\ufeff]*[-+=@\uff0d\uff0b\uff1d\uff20]")
_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


class Csv(Output):
    """The input's fields, then the entity's. A post without entities keeps one row."""

    separator = ","

    def __post_init__(self) -> None:
        self._columns: dict[str, None] = {}
        # A person reads the word first.
        self._of_entity = sorted(
            entity_fields(self.in_pictures, self.has_list), key=lambda name: name != "word"
        )

    def fields(self, post: Example) -> dict[str, Any]:
        return with_fields(post.record, text_field(post))

    def observe(self, posts: Sequence[Example]) -> None:
        self._columns |= {name: None for post in posts for name in self.fields(post)}
        check_width(self._columns)

    def render(self, predictions: Sequence[Prediction]) -> bytes:
        rows = []
        for prediction in predictions:
            fields = self.fields(prediction.post)
            of_post = [safe_cell(fields.get(name)) for name in self._columns]
            entities: Sequence[Mapping[str, Any]] = prediction.entities or [{}]
            rows += [
                of_post + [safe_cell(entity.get(name)) for name in self._of_entity] for entity in entities
            ]
        return table_lines(rows, self.separator)

    def join(self, parts: Iterable[bytes], file: BinaryIO) -> None:
        taken = {*self._columns, *self._of_entity}
        names = [spare_name(name, taken) if name in self._of_entity else name for name in self._columns]
        file.write(codecs.BOM_UTF8)  # Without it, Excel reads UTF-8 as a local code page.
        file.write(table_lines([map(safe_cell, [*names, *self._of_entity])], self.separator))
        file.writelines(parts)


class Tsv(Csv):
    """The same table, with tabs."""

    separator = "\t"


def table_lines(rows: Iterable[Iterable[str | float]], separator: str) -> bytes:
    """Takes `safe_cell`s. All text is quoted, so that splitting at semicolons too starts no new cell."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(rows)
    return text.getvalue().encode(errors="replace")


def cell_text(value: Any) -> str:
    """A list or an object is its JSON."""
    value = _without_bytes(value)
    return "" if is_null(value) else to_json(value) if isinstance(value, list | dict) else str(value)


def safe_cell(value: Any) -> str | float:
    """A number, or text that no spreadsheet runs."""
    if isinstance(value, int | float) and not is_null(value):
        return value
    text = cell_text(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _without_bytes(value: Any) -> Any:
    """An embedded picture is far too long for a cell."""
    if isinstance(value, bytes):
        return f"({len(value):,} bytes)"
    if isinstance(value, Mapping):
        return {name: _without_bytes(item) for name, item in value.items()}
    return list(map(_without_bytes, value)) if isinstance(value, list | tuple) else value
