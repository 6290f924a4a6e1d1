"""Finds the splits of DATA: a file, a folder, a saved dataset or a `datasets` id."""

import re
from pathlib import Path
from typing import Any

from .records import SUFFIXES

ALIASES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev", "devel", "testa"], "validation"),
    **dict.fromkeys(["test", "testing", "testb"], "test"),
}
ORDER = ("train", "validation", "test")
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
    if (
        not re.fullmatch(r"\w[\w.-]*/[\w.-]+(:.+)?", data)
        or path.parent.exists()
        or path.suffix in SUFFIXES[:-1]
    ):
        raise FileNotFoundError(
            f"{data} is no file or folder, nor a dataset id of the form owner/name[:config]."
        )
    from datasets import load_dataset

    return _of_dataset(load_dataset(*data.split(":", 1)))


def _of_dataset(dataset: Any) -> dict[str, list[Any]]:
    if not isinstance(dataset, dict):
        return {"train": [dataset]}
    return {split_name(name): [split] for name, split in dataset.items()}


def _split_in(name: str) -> str | None:
    found = {ALIASES[word] for word in re.findall("[a-z]+", name.lower()) if word in ALIASES}
    return found.pop() if len(found) == 1 else None


def _is_data(path: Path) -> bool:
    is_aside = re.search(r"^[.~_]|caption|readme|licen[cs]e", path.name, re.IGNORECASE)
    return path.is_file() and not is_aside and (path.suffix.lower() in SUFFIXES or path.suffix[1:] in ALIASES)


def _of_folder(folder: Path) -> dict[str, list[Any]]:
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
    if not splits and len(files) != 1:
        found = ", ".join(path.name for path in files[:8]) or "no data files"
        raise ValueError(f"{folder} has no train, valid or test file; it has {found}. Name one file.")
    return splits or {"train": files}
