"""The captions file: JSON Lines with `image_id` and any of `caption`, `regions` and `relevance`."""

from pathlib import Path, PurePosixPath
from typing import Any

from ..inputs.posts import as_post
from .fields import Fields
from .lines import located
from .options import DataOptions
from .picture_files import EXTENSIONS, picture_name
from .records import read_json


def _without_extension(name: str) -> str:
    suffix = PurePosixPath(name).suffix
    return name.removesuffix(suffix) if suffix.lower() in EXTENSIONS else name


class Captions:
    """A row with `text` gives its relevance only to the post with that text: one picture may serve many."""

    def __init__(self, path: Path) -> None:
        self.path, self.was_used = path, False
        self.scenes: dict[str, dict[Any, Any]] = {}
        for where, record in read_json(path):
            with located(where):
                fields = Fields(record, DataOptions())
                name = picture_name(fields.filled("image"), fields.filled("image_id"))
                if name is None:
                    raise ValueError("A row of a captions file needs an 'image_id'.")
                row = as_post({"text": ""} | fields.visual())
                scene = self.scenes.setdefault(name, {})
                keys = {
                    "caption": "caption",
                    "regions": "regions",
                    "relevance": ("relevance", record.get("text")),
                }
                for field, key in keys.items():
                    if row[field] is not None and scene.setdefault(key, row[field]) != row[field]:
                        raise ValueError(f"An earlier row gives the picture {name} another {field!r}.")
        self.by_stem = {_without_extension(name): scene for name, scene in self.scenes.items()}

    def lookup(self, name: str, text: str) -> dict[str, Any]:
        stem, last = _without_extension(name), name.rpartition("/")[2]
        found = (self.scenes.get(name), self.scenes.get(stem), self.scenes.get(last),
                 self.scenes.get(_without_extension(last)), self.by_stem.get(name))  # fmt: skip
        scene = next((scene for scene in found if scene is not None), {})
        self.was_used |= bool(scene)
        relevance = scene.get(("relevance", text), scene.get(("relevance", None)))
        values = {"caption": scene.get("caption"), "regions": scene.get("regions"), "relevance": relevance}
        return {field: value for field, value in values.items() if value is not None}
