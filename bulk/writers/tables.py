"""CSV and TSV for a spreadsheet, with one row an entity."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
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

    def __init__(self, path: Path, is_beside_input: bool = False, in_pictures: bool = False) -> None:
        super().__init__(path, is_beside_input, in_pictures)
        self._columns: dict[str, None] = {}
        # A person reads the word first.
        self._of_entity = sorted(entity_fields(in_pictures), key=lambda name: name != "word")

    def fields(self, post: Example) -> dict[str, Any]:
        return with_fields(post.record, text_field(post))

    def observe(self, posts: Sequence[Example]) -> None:
        self._columns |= {name: None for post in posts for name in self.fields(post)}
        check_width(self._columns)

    def render(self, predictions: Sequence[Prediction]) -> bytes:
        rows = []
        for prediction in predictions:
            fields = self.fields(prediction.post)
            of_post = [_cell(fields.get(name)) for name in self._columns]
            entities: Sequence[Mapping[str, Any]] = prediction.entities or [{}]
            rows += [of_post + [_cell(entity.get(name)) for name in self._of_entity] for entity in entities]
        return self._lines(rows)

    def join(self, parts: Iterable[bytes], file: BinaryIO) -> None:
        taken = {*self._columns, *self._of_entity}
        names = [spare_name(name, taken) if name in self._of_entity else name for name in self._columns]
        file.write(codecs.BOM_UTF8)  # Without it, Excel reads UTF-8 as a local code page.
        file.write(self._lines([list(map(_cell, [*names, *self._of_entity]))]))
        file.writelines(parts)

    def _lines(self, rows: Iterable[Sequence[str | float]]) -> bytes:
        """All text is quoted, so that a spreadsheet that also splits at semicolons starts no new cell."""
        text = io.StringIO()
        csv.writer(text, delimiter=self.separator, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
        return text.getvalue().encode(errors="replace")


class Tsv(Csv):
    """The same table, with tabs."""

    separator = "\t"


def _cell(value: Any) -> str | float:
    """A number, or text that no spreadsheet runs. A list or an object is its JSON."""
    if is_null(value):
        return ""
    if isinstance(value, int | float):
        return value
    value = _without_bytes(value)
    text = to_json(value) if isinstance(value, list | dict) else str(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _without_bytes(value: Any) -> Any:
    """An embedded picture is far too long for a cell."""
    if isinstance(value, bytes):
        return f"({len(value):,} bytes)"
    if isinstance(value, Mapping):
        return {name: _without_bytes(item) for name, item in value.items()}
    return list(map(_without_bytes, value)) if isinstance(value, list | tuple) else value
