"""The row builder's store on disk. It holds only work on pictures that were read whole."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from ..hub.files import cache_folder, digest, write_atomically
from ..inputs.posts import Source
from ..vision.parts import file_digest
from ..vision.pictures import PictureError, read_picture
from ..vision.reader import SceneReader
from ..vision.scenes import Scene, SceneRegion
from ..vision.writing import Writing

# Raise one when the same settings start to give other results.
VERSION, READING_VERSION = 3, 4


@dataclass
class Places:
    """The files of a scene's work. One that is `None` is not needed, or is there already."""

    description: Path | None = None
    relevance: Path | None = None
    writing: Path | None = None
    reading: Path | None = None
    features: Path | None = None


class DiskStore:
    """Regions, captions, writing and features by picture, and relevance by picture and text.

    Args:
        feature_settings: All that features depend on, if there will be any.
    """

    def __init__(
        self,
        reader: SceneReader,
        folder: str | os.PathLike[str] | None,
        dtype: torch.dtype | str,
        feature_settings: Any = None,
    ) -> None:
        self.reader = reader
        self.folder = Path(folder or cache_folder())
        parts = {role: digest(part.fingerprint()) for role, part in reader.parts_in_use().items()}
        layout, common = reader.layout, [VERSION, reader.side, dtype]
        wanted = [layout.computes_global_caption, layout.computes_dense_captions, layout.max_regions]
        self._describing = digest(common, parts.get("detector"), parts.get("captioner"), wanted)
        self._scoring = digest(common, parts.get("clip"))
        self._reading = digest(READING_VERSION, reader.ocr.fingerprint())
        self._encoding = feature_settings and digest(self._describing, feature_settings)
        self._pending: dict[Scene, Places] = {}

    def recall(self, scene: Scene) -> None:
        try:
            picture, *crops = (_content_digest(area.source) for area in scene.areas())
        except (OSError, PictureError):
            return  # Opening it will name the cause, or succeed after all.
        regions = None if scene.regions is None else [(r.box, r.caption) for r in scene.regions]
        given = [picture, crops, scene.caption, regions]
        places = self._pending[scene] = Places()

        if (picture or any(crops)) and self.reader.lacks_description(scene):
            path = self._path(".json", self._describing, given)
            if (description := _read_json(path)) is None:
                places.description = path
            else:
                _fill_description(scene, description)
        if picture and self.reader.lacks_relevance(scene):
            path = self._path(".json", self._scoring, picture, scene.text)
            scene.relevance = _read_json(path)
            places.relevance = path if scene.relevance is None else None
        if picture and self.reader.lacks_plain_writing(scene):
            path = self._path(".json", self._reading, self.reader.side, picture)
            scene.writing = _read_json(path)
            places.writing = path if scene.writing is None else None
        if picture and self.reader.lacks_reading(scene):
            path = self._path(".json", self._reading, picture)
            if (reading := _read_json(path)) is None:
                places.reading = path
            else:
                self.reader.note_reading(scene, Writing.from_json(reading))
        if self._encoding and self.reader.layout.prompted:
            path = self._path(".safetensors", self._encoding, given)
            scene.features, places.features = (path, None) if _is_whole(path) else (None, path)

    def keep(self, scene: Scene) -> None:
        places = self._pending.pop(scene, None)
        if isinstance(scene.features, dict):  # Those that stay in memory meet those from files in a batch.
            scene.features = {name: values.cpu().clone() for name, values in scene.features.items()}
        if places is None or scene.error:  # The error may pass, and the work would then be wrong for good.
            return
        described = scene.description()
        values = [
            (places.description, described),
            (places.relevance, scene.relevance),
            (places.writing, scene.writing),
            (places.reading, scene.reading and scene.reading.to_json()),
        ]
        for path, value in values:
            if path is not None:
                write_atomically(path, json.dumps(value).encode())
        if places.features and isinstance(scene.features, dict):
            write_atomically(places.features, save(scene.features))
            scene.features = places.features

    def _path(self, suffix: str, *values: Any) -> Path:
        key = digest(*values)
        return self.folder / key[:2] / f"{key}{suffix}"


def _fill_description(scene: Scene, description: dict[str, Any]) -> None:
    scene.caption = description["caption"]
    if scene.regions is None and description["regions"] is not None:
        scene.regions = [SceneRegion(tuple(region["box"])) for region in description["regions"]]
    for region, known in zip(scene.regions or [], description["regions"] or [], strict=True):
        region.caption = known["caption"]


def _content_digest(source: Source | None) -> str | None:
    if source is None:
        return None
    if isinstance(source, Path):
        return file_digest(source)
    if not isinstance(source, bytes):
        image = read_picture(source).image
        source = repr(image.size).encode() + image.tobytes()
    return hashlib.sha256(source).hexdigest()


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def _is_whole(path: Path) -> bool:
    """Whether the features are there, and were not cut short by a power failure."""
    try:
        with safe_open(path, "pt"):
            return True
    except (FileNotFoundError, SafetensorError):
        return False
