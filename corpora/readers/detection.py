"""Chooses a source's reader: the one that `--format` names, or else the one that its first rows call for."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from ..options import DataOptions
from . import doccano, gliner, label_studio, prodigy, spacy, wikidiverse, word_rows
from .arrow import dataset_items, parquet_items
from .column_files import read_columns
from .column_layout import FirstLines
from .json_files import JSON_SUFFIXES, json_items, opens_like_json
from .lines import suffix_of
from .plain import is_prediction, read_lines, read_records, require_prose
from .rows import Item, RawPost
from .spreadsheets import xlsx_items
from .tables import csv_items, find_header, tsv_items

TEXT_SUFFIXES = (".txt", ".conll", ".bio", ".iob", ".iob2", ".bmes")
SUFFIXES = (*JSON_SUFFIXES, *TEXT_SUFFIXES, ".csv", ".tsv", ".xlsx", ".parquet")
_UNREAD_SUFFIXES = (
    ".xls", ".ods", ".zip", ".tar", ".tgz", ".bz2", ".xz", ".spacy", ".docx", ".pdf",
    ".js", ".ann", ".xml", ".html", ".htm", ".yaml", ".yml", ".sql", ".rtf", ".srt", ".vtt",
)  # fmt: skip

_TEXT_FILES: dict[str, Callable[[Path, DataOptions], Iterator[RawPost]]] = {
    "columns": read_columns,
    "text": read_lines,
}
_CONTAINERS: dict[str, Callable[[Any, DataOptions], Iterator[Item]]] = {
    "json": lambda path, _: json_items(path),
    "csv": csv_items,
    "tsv": tsv_items,
    "xlsx": xlsx_items,
    "parquet": lambda path, _: parquet_items(path),
    "dataset": lambda dataset, _: dataset_items(dataset),
}
# Each has `matches(value)` and `read(items, options)`. The first that matches is used.
_TOOLS = {
    "label-studio": label_studio,
    "prodigy": prodigy,
    "gliner": gliner,
    "doccano": doccano,
    "spacy": spacy,
    "wikidiverse": wikidiverse,
}
_LAYOUTS: dict[str, Callable[[Iterable[Item], DataOptions], Iterator[RawPost]]] = {
    **{name: tool.read for name, tool in _TOOLS.items()},
    "word-rows": word_rows.read,
}


@dataclass(frozen=True)
class Reader:
    """A source's format, and a function that starts a pass over its rows."""

    format: str
    rows: Callable[[], Iterator[RawPost]]


def choose_reader(source: Any, options: DataOptions) -> Reader:
    """`source` is a file or a `datasets.Dataset`."""
    named = options.format
    container = named if isinstance(source, Path) and named and named not in _LAYOUTS else None
    container = container or _container_of(source, options)
    if container in _TEXT_FILES:
        return Reader(container, partial(_TEXT_FILES[container], source, options))
    items = partial(_CONTAINERS[container], source, options)
    layout = named or _layout_of([item.value for item in islice(items(), word_rows.SAMPLE)], options)
    if layout in _LAYOUTS:
        return Reader(layout, lambda: _LAYOUTS[layout](items(), options))
    return Reader(container, lambda: read_records(items(), options))


def _container_of(source: Any, options: DataOptions) -> str:
    if not isinstance(source, Path):
        return "dataset"
    suffix = suffix_of(source)
    if suffix in _UNREAD_SUFFIXES:
        raise ValueError(
            f"{source}: MVPN reads no {suffix} files. Save it as xlsx, CSV or JSON Lines, or unpack it."
        )
    if suffix in (".xlsx", ".parquet"):
        return suffix[1:]
    if suffix in JSON_SUFFIXES or opens_like_json(source):
        return "json"
    if suffix == ".csv" or (suffix == ".tsv" and find_header(source, options, "\t,;|")):
        return suffix[1:]
    header = find_header(source, options, "\t", rows=1)
    if header and header.width > 1:
        return "tsv"
    if options.format:  # A tool's layout, in a file whose name does not tell what holds it.
        return "csv" if find_header(source, options, ",\t;|") else "json"
    first_lines = FirstLines(source)
    if first_lines.is_column_file(options):
        return "columns"
    if suffix == ".tsv":
        return "tsv"
    require_prose(source, first_lines.lines)
    return "text"


def _layout_of(sample: list[Any], options: DataOptions) -> str | None:
    if any(map(is_prediction, sample)):  # These rows keep their input's columns, and so look like its tool's.
        return None
    for name, tool in _TOOLS.items():
        if any(map(tool.matches, sample)):
            return name
    return "word-rows" if word_rows.matches(sample, options) else None
