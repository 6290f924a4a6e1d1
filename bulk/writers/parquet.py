"""Parquet, with one row a post."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
from pyarrow import parquet

from ...corpora.examples import Example
from ...tagging.results import ENTITY_FIELDS
from .rows import Output, Prediction, check_width, to_json, with_fields

ROW_GROUP_BYTES = 16_000_000
_ARROW_TYPES = {str: pa.string(), float: pa.float64(), int: pa.int64()}
_ENTITY = {name: _ARROW_TYPES[kind] for name, kind in ENTITY_FIELDS.items()}
_RESULTS = {"entities": pa.list_(pa.struct(_ENTITY)), "picture_error": pa.string()}


class Parquet(Output):
    """Each of the input's fields keeps its type. One whose values share no type becomes text."""

    def __init__(self, path: Path, is_beside_input: bool = False) -> None:
        super().__init__(path, is_beside_input)
        self._types: dict[str, pa.DataType | None] = {}

    def observe(self, posts: Sequence[Example]) -> None:
        rows = [with_fields(self.fields(post), dict.fromkeys(_RESULTS), keep_equal=True) for post in posts]
        for name in {name: None for row in rows for name in row if name not in _RESULTS}:
            known = self._types.get(name, pa.null())
            self._types[name] = None if known is None else _shared_type(known, [r.get(name) for r in rows])
        check_width(self._types)

    def render(self, predictions: Sequence[Prediction]) -> bytes:
        rows = list(map(self.row, predictions))
        columns = [_column([row.get(name) for row in rows], self._type(name)) for name in self._types]
        entities = [[one | {"word": _text(one["word"])} for one in row["entities"]] for row in rows]
        columns += [
            pa.array(entities, _RESULTS["entities"]),
            _column([r["picture_error"] for r in rows], None),
        ]
        return pa.record_batch(columns, schema=self._schema()).serialize().to_pybytes()

    def join(self, parts: Iterable[bytes], file: BinaryIO) -> None:
        schema, group, size = self._schema(), [], 0
        with parquet.ParquetWriter(file, schema) as writer:
            for part in parts:
                group.append(pa.ipc.read_record_batch(pa.py_buffer(part), schema))
                size += len(part)
                if size > ROW_GROUP_BYTES:
                    writer.write_table(pa.Table.from_batches(group))
                    group, size = [], 0
            if group:
                writer.write_table(pa.Table.from_batches(group))

    def _type(self, name: str) -> pa.DataType | None:
        kind = self._types[name]
        return None if kind is None or _has_empty_object(kind) else kind

    def _schema(self) -> pa.Schema:
        return pa.schema({name: self._type(name) or pa.string() for name in self._types} | _RESULTS)


def _shared_type(known: pa.DataType, values: list[Any]) -> pa.DataType | None:
    try:
        schemas = [pa.schema({"column": kind}) for kind in (known, pa.array(values).type)]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except (pa.ArrowException, ValueError, TypeError, OverflowError):
        return None


def _has_empty_object(kind: pa.DataType) -> bool:
    """Parquet cannot hold one."""
    inner = [kind.field(index).type for index in range(kind.num_fields)]
    return (pa.types.is_struct(kind) and not inner) or any(map(_has_empty_object, inner))


def _column(values: list[Any], kind: pa.DataType | None) -> pa.Array:
    if kind is None:
        return pa.array([None if value is None else _text(value) for value in values], pa.string())
    return pa.array(values).cast(kind, safe=False)


def _text(value: Any) -> str:
    """A lone surrogate, as left by a cut emoji, becomes one other character, so offsets hold."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else to_json(value)
