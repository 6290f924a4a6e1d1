"""Parquet files and `datasets` splits."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .lines import located
from .rows import Item

if TYPE_CHECKING:
    from datasets import Dataset
    from pyarrow import RecordBatch, Schema, Table

BATCH = 64


def parquet_items(path: Path) -> Iterator[Item]:
    from pyarrow import parquet

    with located(str(path)):
        file = parquet.ParquetFile(path)
    return _items(str(path), file.iter_batches(BATCH))


def dataset_items(dataset: "Dataset") -> Iterator[Item]:
    return _items(f"dataset {dataset.split or ''}".strip(), dataset.with_format("arrow").iter(BATCH))


class ArrowRecord(dict[str, Any]):
    """A row's values, and in `cells` the row as it was stored, since Python has fewer types than Arrow."""

    cells: "RecordBatch | Table"


def _items(name: str, batches: Iterable[Any]) -> Iterator[Item]:
    """Rows with `ClassLabel` tags as names. Pictures stay undecoded."""
    number, tag_names = 0, None
    for batch in batches:
        tag_names = _tag_names(batch.schema) if tag_names is None else tag_names
        unchanged = batch.drop_columns(list(tag_names))
        for place, record in enumerate(map(ArrowRecord, batch.to_pylist())):
            number += 1
            record.cells = unchanged.slice(place, 1)
            for column, names in tag_names.items():
                record[column] = record[column] and [names.get(tag, tag) for tag in record[column]]
            yield Item(f"{name}, row {number}", record)


def _tag_names(schema: "Schema") -> dict[str, dict[int, str]]:
    """For each column that is a list of `ClassLabel`s, what its numbers stand for."""
    import pyarrow
    from datasets import ClassLabel, Features

    names = {}
    for column in schema:
        with suppress(ValueError, NotImplementedError):  # `datasets` knows no maps or UUIDs, for example.
            kind = Features.from_arrow_schema(pyarrow.schema([column], schema.metadata))[column.name]
            if isinstance(item := getattr(kind, "feature", None), ClassLabel):
                names[column.name] = dict(enumerate(item.names))
    return names
