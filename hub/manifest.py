"""Which files of a folder or a repository are MVPN's. Only those are ever replaced, deleted or uploaded."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from pathlib import PureWindowsPath
from typing import Self

from .format_1 import GITIGNORE as FORMAT_1_GITIGNORE
from .format_1 import listed_files
from .location import Location

MANIFEST = "mvpn_files.json"
CONFIG = "config.json"
CARD = "README.md"
KEPT_CARD = ".mvpn-card.md"  # A copy of an edited card, because the stock Trainer writes its own over it.
GITIGNORE = ".gitignore"

WEIGHTS = re.compile(r"model(-\d{5}-of-\d{5})?\.safetensors(\.index\.json)?")

_RULES_START = "# MVPN rewrites the lines from here: only the model's own files may be uploaded.\n"
_RULES_END = "# End of MVPN's lines.\n"
_RULES = re.compile(
    f"{re.escape(_RULES_START)}.*?{re.escape(_RULES_END)}|{re.escape(FORMAT_1_GITIGNORE)}", re.DOTALL
)


class Group(Enum):
    """Files that are saved together. Saving a group removes what is left of its earlier files."""

    MODEL = "model"
    PROCESSOR = "processor"
    CODE = "code"

    @classmethod
    def of(cls, name: str) -> "Group":
        at_top = "/" not in name
        if name == CONFIG or name.startswith("onnx/") or (at_top and ".safetensors" in name):
            return cls.MODEL
        if at_top and (name.endswith(".py") or name == "requirements.txt"):
            return cls.CODE
        return cls.PROCESSOR


@dataclass(frozen=True)
class Manifest:
    """The content of `mvpn_files.json`.

    Attributes:
        files: The model's files, other than the card, the `.gitignore` and the manifest itself.
        weights: The classifier's digest of the saved weights, where it is known.
        processor_apart: Whether the processor was saved by a call of its own, not with the weights.
    """

    files: frozenset[str] = frozenset()
    weights: str | None = None
    processor_apart: bool = False

    @classmethod
    def read(cls, source: Location) -> Self:
        values = source.values(MANIFEST)
        names = set(values["files"] if "files" in values else listed_files(source))
        # Format 1 has no manifest, and the stock Trainer copies config and weights out of its checkpoints.
        if source.values(CONFIG).get("model_type") == "mvpn":
            names |= {CONFIG, *filter(WEIGHTS.fullmatch, source.names_in())}
        present = frozenset(name for name in names if stays_inside(name) and source.has(name))
        return cls(present, values.get("weights"), values.get("processor_apart", False))

    @property
    def has_model(self) -> bool:
        return CONFIG in self.files

    def in_groups(self, *groups: Group) -> set[str]:
        return {name for name in self.files if Group.of(name) in groups}

    def to_json(self) -> str:
        values = {"files": sorted(self.files), "weights": self.weights}
        return json.dumps(values | {"processor_apart": self.processor_apart}, indent=1) + "\n"


def stays_inside(name: str) -> bool:
    """A manifest may come from anyone's repository, so its names must not lead out of the folder."""
    path = PureWindowsPath(name)  # It splits at both kinds of slash.
    return not path.anchor and ".." not in path.parts


def gitignore(files: Iterable[str], present: str | None = None) -> str:
    """Rules that let only `files`, the card and the manifest go up. The Hub applies them to any upload.

    Of a `present` text, only MVPN's lines change. One without such lines is its owner's, and stays as it is.
    """
    names = {*files, CARD, MANIFEST}
    folders = {name[: slash.end()] for name in names for slash in re.finditer("/", name)}
    rules = _RULES_START + "*\n" + "".join(f"!/{name}\n" for name in sorted(names | folders)) + _RULES_END
    return rules if present is None else _RULES.sub(lambda _: rules, present, count=1)
