"""Finds the splits of DATA: a file, a folder, a saved dataset or a `datasets` id."""

import re
from pathlib import Path
from typing import Any

from .platforms.folders import export_files
from .readers.brat import brat_files
from .readers.detection import SUFFIXES
from .readers.lines import suffix_of

ALIASES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev", "devel", "testa"], "validation"),
    **dict.fromkeys(["test", "testing", "testb"], "test"),
}
ORDER = ("train", "validation", "test")
PARQUET_REVISION = "refs/convert/parquet"
_DATASET_ID = re.compile(r"(?P<name>\w[\w.-]*/[\w.-]+)(:(?P<config>[^@]+))?(@(?P<revision>.+))?")
_SHARD = re.compile(r"-\d+-of-\d+.*")


def split_name(name: str) -> str:
    return ALIASES.get(name.lower(), name)


def find_splits(data: str) -> dict[str, list[Any]]:
    """Each split's sources: files, or one `datasets.Dataset`."""
    path = Path(data)
    if path.is_file():
        return {_split_in(path.name) or "train": [path]}
    if (path / "dataset_dict.json").is_file() or (path / "state.json").is_file():
        from datasets import load_from_disk

        return _of_dataset(load_from_disk(data))
    if path.is_dir():
        return _of_folder(path)
    found = _DATASET_ID.fullmatch(data)
    if not found or Path(found["name"]).parent.exists() or suffix_of(Path(found["name"])) in SUFFIXES:
        raise FileNotFoundError(
            f"{data} is no file or folder, nor a dataset id of the form owner/name[:config][@revision]."
        )
    return _of_dataset(_from_the_hub(found["name"], found["config"], found["revision"]))


def _from_the_hub(name: str, config_name: str | None, revision: str | None) -> Any:
    from datasets import load_dataset

    try:
        _require_dataset(name)
        if revision == PARQUET_REVISION:  # There, a config is a folder.
            return load_dataset(name, data_dir=config_name, revision=revision)
        return load_dataset(name, config_name, revision=revision)
    except OSError as error:
        cause = str(error).strip().partition("\n")[0]
        raise FileNotFoundError(
            f"{name} is no file or folder in {Path.cwd()}, and the Hub gave no dataset of that id: {cause}"
        ) from error
    except RuntimeError as error:
        if "scripts are no longer supported" not in str(error):
            raise
        converted = f"{name}{f':{config_name}' if config_name else ''}@{PARQUET_REVISION}"
        raise ValueError(
            f"The dataset {name} is a script, which `datasets` does not run. "
            f"Name its Parquet copy: {converted}"
        ) from None


def _require_dataset(name: str) -> None:
    """A mistyped path looks like an id, and `datasets` would retry that for half a minute."""
    from datasets.config import HF_DATASETS_CACHE
    from huggingface_hub import HfApi, is_offline_mode

    may_be_cached = any(Path(HF_DATASETS_CACHE).glob(f"{name.partition('/')[0]}___*"))
    if not (may_be_cached or is_offline_mode()):
        try:
            HfApi().dataset_info(name, timeout=10, expand=["sha"])
        except Exception as error:  # The HTTP client's own errors are no `OSError`s.
            raise ConnectionError(str(error)) from error


def _of_dataset(dataset: Any) -> dict[str, list[Any]]:
    if not isinstance(dataset, dict):
        return {"train": [dataset]}
    return {split_name(name): [split] for name, split in dataset.items()}


def _split_in(name: str) -> str | None:
    found = {ALIASES[word] for word in re.findall("[a-z]+", name.lower()) if word in ALIASES}
    return found.pop() if len(found) == 1 else None


def _is_data(path: Path) -> bool:
    is_aside = re.search(r"^[.~_]|caption|readme|licen[cs]e", path.name, re.IGNORECASE)
    suffix = suffix_of(path)
    return path.is_file() and not is_aside and (suffix in SUFFIXES or suffix[1:] in ("", *ALIASES))


def _of_folder(folder: Path) -> dict[str, list[Any]]:
    inner_splits = {
        split_name(inner.name): inner for inner in folder.iterdir() if inner.name.lower() in ALIASES
    }
    of_brat = {name: brat_files(inner_splits[name]) for name in ORDER if name in inner_splits}
    if any(of_brat.values()):
        return {name: texts for name, texts in of_brat.items() if texts}
    if texts := brat_files(folder):
        of_text = {text: _split_in(text.name) for text in texts}
        if not all(of_text.values()):
            return {"train": texts}
        return {name: own for name in ORDER if (own := [text for text in texts if of_text[text] == name])}
    return _of_data_files(folder)


def _of_data_files(folder: Path) -> dict[str, list[Any]]:
    files = [path for path in sorted([*folder.iterdir(), *folder.glob("data/*")]) if _is_data(path)]
    named = [(_split_in(path.name), path) for path in files]
    for inner in sorted(folder.iterdir()):
        if inner.is_dir() and inner.name.lower() in ALIASES:
            named += [(split_name(inner.name), path) for path in sorted(inner.iterdir()) if _is_data(path)]
    splits = {name: paths for name in ORDER if (paths := [path for split, path in named if split == name])}
    for name, paths in splits.items():
        if len({_SHARD.sub("", path.name) for path in paths}) > 1:
            raise ValueError(
                f"{folder} has several {name} files: {', '.join(p.name for p in paths)}. Keep one."
            )
    if not splits and (exported := export_files(folder)):
        return {"train": exported}
    if not splits and len(files) != 1:
        found = ", ".join(path.name for path in files[:8]) or "no data files"
        raise ValueError(
            f"{folder} has no train, valid or test file, and is no platform's export in JSON; it has "
            f"{found}. Name one file."
        )
    return splits or {"train": files}
