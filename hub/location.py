"""Reads the files of a saved model, alike from a folder and from a Hub repository."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from huggingface_hub import HfApi, hf_hub_download
from huggingface_hub.errors import EntryNotFoundError

HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "revision", "subfolder", "token")


def hub_options(kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `from_pretrained`'s arguments that say where and how to download."""
    return {name: kwargs[name] for name in HUB_OPTIONS if kwargs.get(name) is not None}


@dataclass
class Location:
    """Where a model lies. File names are relative to it, with forward slashes.

    Attributes:
        place: An absolute folder, or a Hub id.
        options: Hub options, such as `revision` and `token`.
    """

    place: str
    subfolder: str = ""
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, name_or_path: str | os.PathLike[str], **kwargs: Any) -> Self:
        """The source that `from_pretrained` reads, given these arguments."""
        place, options = os.fspath(name_or_path), hub_options(kwargs)
        subfolder = options.pop("subfolder", "")
        return cls(os.path.abspath(place) if os.path.isdir(place) else place, subfolder, options)

    @property
    def folder(self) -> Path | None:
        """The local folder, or `None` for a repository."""
        return Path(self.place, self.subfolder) if os.path.isabs(self.place) else None

    def has(self, name: str) -> bool:
        return (self.folder / name).is_file() if self.folder else name in self._listing

    def names_in(self, directory: str = "") -> list[str]:
        """The files that lie directly in `directory`."""
        prefix = f"{directory}/" if directory else ""
        if self.folder:
            return [prefix + path.name for path in (self.folder / directory).glob("*") if path.is_file()]
        return [name for name in self._listing if name.rpartition("/")[0] == directory]

    def text(self, name: str) -> str | None:
        """A file's text, or `None` if there is no such file."""
        try:
            path = self.folder / name if self.folder else self._download(name)
            return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else None
        except EntryNotFoundError:
            return None

    def values(self, name: str) -> dict[str, Any]:
        """The object in a JSON file. It is empty if the file is missing or holds anything else."""
        try:
            values = json.loads(self.text(name) or "{}")
        except ValueError:
            return {}
        return values if isinstance(values, dict) else {}

    def _download(self, name: str) -> Path:
        return Path(hf_hub_download(self.place, name, subfolder=self.subfolder or None, **self.options))

    @cached_property
    def _listing(self) -> set[str]:
        api = HfApi(token=self.options.get("token"))
        names = api.list_repo_files(self.place, revision=self.options.get("revision"))
        prefix = f"{self.subfolder}/" if self.subfolder else ""
        return {name.removeprefix(prefix) for name in names if name.startswith(prefix)}
