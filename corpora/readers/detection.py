"""Chooses a source's reader: the one that `--format` names, or else the one that its first rows call for."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from ..options import DataOptions
from ..platforms.reading import PLATFORMS, ExportReader
from . import doccano, gliner, label_studio, prodigy, spacy, wikidiverse, word_rows
from .arrow import dataset_items, parquet_items
from .brat import is_brat, read_brat
from .column_files import read_columns
from .column_layout import FirstLines
from .conllu import is_conllu, read_conllu
from .headers import TableKind, table_of_posts
from .json_files import JSON_SUFFIXES, is_archive_script, json_items, opens_like_json
from .lines import suffix_of
from .plain import is_prediction, read_lines, read_records, require_prose
from .rows import Item, RawPost
from .spreadsheets import xlsx_items
from .tables import csv_items, find_header, tsv_items

TEXT_SUFFIXES = (".txt", ".conll", ".conllu", ".bio", ".iob", ".iob2", ".bmes")
SUFFIXES = (*JSON_SUFFIXES, *TEXT_SUFFIXES, ".csv", ".tsv", ".xlsx", ".parquet")
_UNREAD_SUFFIXES = (
    ".xls", ".ods", ".zip", ".tar", ".tgz", ".bz2", ".xz", ".spacy", ".docx", ".pdf",
    ".js", ".xml", ".html", ".htm", ".yaml", ".yml", ".sql", ".rtf", ".srt", ".vtt",
)  # fmt: skip

_TEXT_FILES: dict[str, Callable[[Path, DataOptions], Iterator[RawPost]]] = {
    "columns": read_columns,
    "conllu": read_conllu,
    "brat": read_brat,
    "text": read_lines,
}
_CONTAINERS: dict[str, Callable[[Any, TableKind], Iterator[Item]]] = {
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
    is_container_named = isinstance(source, Path) and named in (*_TEXT_FILES, *_CONTAINERS)
    container = named if named and is_container_named else _container_of(source, options)
    if container in _TEXT_FILES:
        return Reader(container, partial(_TEXT_FILES[container], source, options))
    items = partial(_CONTAINERS[container], source, table_of_posts(options))
    file = source if isinstance(source, Path) else Path("dataset")
    export = ExportReader(file, container in ("csv", "tsv", "xlsx"), options)
    layout = named or _layout_of(list(islice(items(), word_rows.SAMPLE)), export, options)
    if layout in PLATFORMS:
        return Reader(layout, lambda: export.rows(layout, items()))
    if layout in _LAYOUTS:
        return Reader(layout, lambda: _LAYOUTS[layout](items(), options))
    return Reader(container, lambda: read_records(items(), options))


def _container_of(source: Any, options: DataOptions) -> str:
    if not isinstance(source, Path):
        return "dataset"
    suffix, table = suffix_of(source), table_of_posts(options)
    if suffix == ".js" and is_archive_script(source):
        return "json"
    if suffix in _UNREAD_SUFFIXES:
        raise ValueError(
            f"{source}: MVPN reads no {suffix} files. Save it as xlsx, CSV or JSON Lines, or unpack it."
        )
    if is_brat(source):
        return "brat"
    if suffix in (".xlsx", ".parquet"):
        return suffix[1:]
    if suffix in JSON_SUFFIXES or opens_like_json(source):
        return "json"
    if suffix == ".csv" or (suffix == ".tsv" and find_header(source, table, "\t,;|")):
        return suffix[1:]
    header = find_header(source, table, "\t", rows=1)
    if header and header.width > 1:
        return "tsv"
    if options.format:  # A tool's layout, in a file whose name does not tell what holds it.
        return "csv" if find_header(source, table, ",\t;|") else "json"
    first_lines = FirstLines(source)
    if is_conllu(first_lines.lines) and not options.tags_column:
        return "conllu"
    if first_lines.is_column_file(options):
        return "columns"
    if suffix == ".tsv":
        return "tsv"
    require_prose(source, first_lines.lines)
    return "text"


def _layout_of(items: list[Item], export: ExportReader, options: DataOptions) -> str | None:
    sample = [item.value for item in items]
    if any(map(is_prediction, sample)):  # These rows keep their input's columns, and so look like its tool's.
        return None
    if platform := export.platform_of(items):
        return platform
    for name, tool in _TOOLS.items():
        if any(map(tool.matches, sample)):
            return name
    return "word-rows" if word_rows.matches(sample, options) else None
