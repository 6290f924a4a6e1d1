"""Chooses the kind of file that `mvpn predict` writes."""

from pathlib import Path

from .label_studio import LabelStudio
from .parquet import Parquet
from .rows import ColumnFile, JsonLines, JsonList, Output
from .tables import Csv, Tsv

FORMATS: dict[str, type[Output]] = {
    "jsonl": JsonLines,
    "json": JsonList,
    "csv": Csv,
    "tsv": Tsv,
    "parquet": Parquet,
    "columns": ColumnFile,
    "label-studio": LabelStudio,
}
_BY_SUFFIX = {".ndjson": "jsonl", ".txt": "columns", ".conll": "columns", ".bio": "columns"}


def choose_output(
    path: Path,
    name: str | None,
    is_beside_input: bool = False,
    in_pictures: bool = False,
    has_list: bool = False,
) -> Output:
    """The format of this name, or else the one that the path's ending calls for."""
    suffix = path.suffix.lower()
    name = name or _BY_SUFFIX.get(suffix, suffix[1:])
    if name not in FORMATS:
        raise ValueError(
            "--output ends in .jsonl, .json, .csv, .tsv, .parquet, or .txt or .conll for a column file. "
            f"For another name, pass --output-format: {', '.join(FORMATS)}."
        )
    if name == "label-studio" and suffix != ".json":
        raise ValueError("Label Studio imports tasks only from a file whose name ends in .json.")
    return FORMATS[name](path, is_beside_input, in_pictures, has_list)
