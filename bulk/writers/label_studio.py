"""Tasks for Label Studio, with a model's entities as their predictions."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ...corpora.examples import Example
from ...corpora.readers.label_studio_boxes import MARKER
from ...inputs.fields import find_fields
from ...inputs.posts import Attachment
from .label_studio_regions import PICTURE, PICTURES, labelling_config, picture_region, text_region
from .rows import JsonList, Prediction, with_fields
from .served_pictures import ServedPictures


class LabelStudio(JsonList):
    """Its offsets count characters, as Python's do: an emoji is one, and not two UTF-16 units."""

    def __post_init__(self) -> None:
        self._served = ServedPictures(self.path)
        self._picture_counts: set[int] = set()

    def observe(self, posts: Sequence[Example]) -> None:
        for post in posts:
            self._picture_counts.add(len(_shown(post)))
            for picture in _shown(post):
                if isinstance(picture.source, Path | bytes) and not _is_url(picture):
                    self._served.observe(picture.source)

    def row(self, prediction: Prediction) -> dict[str, Any]:
        entities = prediction.entities
        predicted: dict[str, Any] = {
            "model_version": "mvpn",
            "result": list(self._regions(prediction)),
        }
        if entities:  # Sorting tasks by it brings up the doubtful ones first.
            predicted["score"] = min(entity["score"] for entity in entities)
        data = self._data(prediction.post)
        if self.in_pictures and _shown(prediction.post) and not prediction.picture_error:
            data = with_fields(data, {MARKER: True})
        return {"data": data, "predictions": [predicted]}

    def advice(self) -> Iterator[str]:
        yield "In Label Studio, give a new project the labelling config below, and import the tasks."
        if self._served.folders:
            yield "For the pictures, start it with these settings:"
            yield "  LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true"
            yield f"  LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT={self._served.root}"
        for folder in self._served.folders:
            yield f"Then add {folder} as Local files storage, and do not sync it."

    def companion(self, types: Sequence[str]) -> str:
        """The labelling config."""
        return labelling_config(types, self._image_control(), self.in_pictures)

    def _image_control(self) -> str | None:
        return PICTURE if self._picture_counts == {1} else PICTURES if any(self._picture_counts) else None

    def _regions(self, prediction: Prediction) -> Iterator[dict[str, Any]]:
        """A name in a picture that is not shown, as one of supplied writing alone, has no region."""
        pictures = prediction.post.pictures
        shown = [index for index, picture in enumerate(pictures) if _is_shown(picture)]
        for number, entity in enumerate(prediction.entities):
            if (index := entity.get("picture")) is None:
                yield text_region(number, entity)
            elif index in shown:
                reading = prediction.tagged.scenes[index].reading if entity.get("box") else None
                item = None if self._image_control() == PICTURE else shown.index(index)
                yield from picture_region(number, entity, reading.size if reading else None, item)

    def _data(self, post: Example) -> dict[str, Any]:
        scalars = {
            name: v
            for name, v in post.record.items()
            if not isinstance(v, list | dict | bytes) and name != MARKER
        }
        added: dict[str, Any] = {"text": post.text}
        if any(self._picture_counts):
            added |= self._picture_fields(_shown(post))
        # What the model reads must come back in the export, also where it was a list.
        kept = find_fields(scalars)
        for name in ("caption", "writing"):
            values = [getattr(picture, name) for picture in _shown(post) or post.pictures]
            added |= {name: values} if any(values) and name not in kept else {}
        if post.context and kept.get("context") != post.context:
            added["context"] = post.context
        return with_fields(scalars, added)

    def _picture_fields(self, pictures: Sequence[Attachment]) -> dict[str, Any]:
        addresses, originals, is_moved = [], [], self._served.root != self._served.home
        for picture in pictures:
            if _is_url(picture) or not isinstance(picture.source, Path | bytes):
                address = original = str(picture.name)
            else:
                file = self._served.file(picture.source)
                address = self._served.address(file)
                original = os.path.abspath(picture.source if isinstance(picture.source, Path) else file)
                is_moved |= original != str(file)
            addresses.append(address)
            originals.append(original)
        # The editor hangs on an empty list. Training needs the originals, wherever the addresses lead.
        fields = {"image": addresses[0] if addresses else "", "images": addresses or [""]}
        return fields | ({"picture_paths": originals} if is_moved and originals else {})


def _shown(post: Example) -> list[Attachment]:
    return list(filter(_is_shown, post.pictures))


def _is_shown(picture: Attachment) -> bool:
    return isinstance(picture.source, Path | bytes) or _is_url(picture)


def _is_url(picture: Attachment) -> bool:
    return picture.source is not None and (picture.name or "").lower().startswith(("http://", "https://"))
