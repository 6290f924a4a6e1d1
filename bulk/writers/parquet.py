"""Parquet, with one row a post."""

from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO

import pyarrow as pa
from pyarrow import parquet

from ...corpora.examples import Example
from ...corpora.readers.arrow import ArrowRecord
from ...tagging.results import entity_fields
from .rows import Output, Prediction, check_width, spare_name, to_json, with_fields

ROW_GROUP_BYTES = 16_000_000
_ARROW_TYPES = {
    str: pa.string(),
    str | None: pa.string(),
    float: pa.float64(),
    int: pa.int64(),
    int | None: pa.int64(),
    list[int] | None: pa.list_(pa.int64()),
}
_PICTURE_ENTITIES = pa.list_(pa.struct({"word": pa.string(), "label": pa.string(), "picture": pa.int64()}))


class Parquet(Output):
    """Each of the input's fields keeps its type. One whose values share no type becomes text."""

    def __post_init__(self) -> None:
        entity = {
            name: _ARROW_TYPES[kind] for name, kind in entity_fields(self.in_pictures, self.has_list).items()
        }
        self._results = {"entities": pa.list_(pa.struct(entity)), "picture_error": pa.string()}
        self._results |= {"picture_entities": _PICTURE_ENTITIES} if self.in_pictures else {}
        self._types: dict[str, pa.DataType | None] = {}
        self._long_integers: dict[str, Any] = {}  # For each column that has any, a cell with one.

    def observe(self, posts: Sequence[Example]) -> None:
        rows = list(map(self._input_cells, posts))
        for name in {name: None for row in rows for name in row}:
            values, known = [row.get(name) for row in rows], self._types.get(name, pa.null())
            self._types[name] = None if known is None else _shared_type(known, values)
            if (long := next(filter(_is_past_floats, values), None)) is not None:
                self._long_integers.setdefault(name, long)
        check_width(self._types)

    def render(self, predictions: Sequence[Prediction]) -> bytes:
        rows = [self._input_cells(prediction.post) for prediction in predictions]
        columns = [_column([row.get(name) for row in rows], self._type(name)) for name in self._types]
        results = list(map(self.results, predictions))
        columns += [
            pa.array([_encodable(row[name]) for row in results], kind) for name, kind in self._results.items()
        ]
        part = pa.BufferOutputStream()
        with pa.ipc.new_stream(part, self._schema()) as stream:
            stream.write_table(pa.table(columns, schema=self._schema()))
        return part.getvalue().to_pybytes()

    def join(self, parts: Iterable[bytes], file: BinaryIO) -> None:
        group, size = [], 0
        with parquet.ParquetWriter(file, self._schema()) as writer:
            for part in parts:
                group.append(pa.ipc.open_stream(part).read_all())
                size += len(part)
                if size > ROW_GROUP_BYTES:
                    writer.write_table(pa.concat_tables(group))
                    group, size = [], 0
            if group:
                writer.write_table(pa.concat_tables(group))

    def _input_cells(self, post: Example) -> dict[str, Any]:
        """The row without its results. A cell that came from Arrow is an array of that one value."""
        row, record = (
            with_fields(self.fields(post), dict.fromkeys(self._results), keep_equal=True),
            post.record,
        )
        if isinstance(record, ArrowRecord):
            for name, cell in zip(record.cells.column_names, record.cells.columns, strict=True):
                place = name if row[name] is record[name] else spare_name(name, record)
                if place in row:
                    row[place] = cell.combine_chunks() if isinstance(cell, pa.ChunkedArray) else cell
        return {name: cell for name, cell in row.items() if name not in self._results}

    def _type(self, name: str) -> pa.DataType | None:
        kind = self._types[name]
        if kind is None or _has_empty_object(kind):
            return None
        try:
            _column([self._long_integers.get(name)], kind)
        except pa.ArrowInvalid:  # Another row has made the column one of floats.
            return None
        return kind

    def _schema(self) -> pa.Schema:
        return pa.schema({name: self._type(name) or pa.string() for name in self._types} | self._results)


def _arrays(values: list[Any]) -> list[pa.Array]:
    """The cells of a column, in as few arrays as they allow."""
    if any(isinstance(value, pa.Array) for value in values):
        return [value if isinstance(value, pa.Array) else pa.array([value]) for value in values]
    return [pa.array(values)]


def _shared_type(known: pa.DataType, values: list[Any]) -> pa.DataType | None:
    try:
        kinds = dict.fromkeys([known, *(array.type for array in _arrays(values))])
        schemas = [pa.schema({"column": kind}) for kind in kinds]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except (pa.ArrowException, ValueError, TypeError, OverflowError):
        return None


def _is_past_floats(value: Any) -> bool:
    """Whether it is or holds a whole number that a float would round, such as a post's id."""
    if isinstance(value, dict | list):
        return any(map(_is_past_floats, value.values() if isinstance(value, dict) else value))
    return isinstance(value, int) and abs(value) > 2**53


def _has_empty_object(kind: pa.DataType) -> bool:
    """Parquet cannot hold one."""
    inner = [kind.field(index).type for index in range(kind.num_fields)]
    return (pa.types.is_struct(kind) and not inner) or any(map(_has_empty_object, inner))


def _column(values: list[Any], kind: pa.DataType | None) -> pa.Array:
    if kind is None:
        plain = (value[0].as_py() if isinstance(value, pa.Array) else value for value in values)
        return pa.array([None if value is None else _text(value) for value in plain], pa.string())
    return pa.concat_arrays(
        [
            pa.nulls(len(part), kind) if part.null_count == len(part) else part.cast(kind)
            for part in _arrays(values)
        ]
    )


def _encodable(result: Any) -> Any:
    """A message, or a list of entities, with text that UTF-8 can hold."""
    if isinstance(result, list):
        return [entity | {"word": _text(entity["word"])} for entity in result]
    return result and _text(result)


def _text(value: Any) -> str:
    """A lone surrogate, as left by a cut emoji, becomes one other character, so offsets hold."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else to_json(value)
