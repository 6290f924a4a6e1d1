"""Tasks for Label Studio, with a model's entities as their predictions."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.sax.saxutils import quoteattr

from ...corpora.examples import Example
from ...inputs.fields import find_fields
from ...inputs.posts import Attachment
from ...tagging.results import Entity
from .rows import JsonList, Prediction, with_fields
from .served_pictures import ServedPictures

TEXT, LABELS = "text", "label"  # The names of the two controls in the labelling config.


class LabelStudio(JsonList):
    """Its offsets count characters, as Python's do: an emoji is one, and not two UTF-16 units."""

    def __init__(self, path: Path, is_beside_input: bool = False) -> None:
        super().__init__(path, is_beside_input)
        self._served = ServedPictures(path)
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
            "result": [_region(*pair) for pair in enumerate(entities)],
        }
        if entities:  # Sorting tasks by it brings up the doubtful ones first.
            predicted["score"] = min(entity["score"] for entity in entities)
        return {"data": self._data(prediction.post), "predictions": [predicted]}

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
        lines = [f'<Labels name="{LABELS}" toName="{TEXT}">']
        lines += [f"  <Label value={quoteattr(name)}/>" for name in types]
        lines += ["</Labels>", f'<Text name="{TEXT}" value="$text"/>']
        if self._picture_counts == {1}:
            lines.append('<Image name="picture" value="$image"/>')
        elif any(self._picture_counts):
            lines.append('<Image name="pictures" valueList="$images"/>')
        return "\n".join(["<View>", *(f"  {line}" for line in lines), "</View>"])

    def _data(self, post: Example) -> dict[str, Any]:
        scalars = {name: v for name, v in post.record.items() if not isinstance(v, list | dict | bytes)}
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
    return [one for one in post.pictures if isinstance(one.source, Path | bytes) or _is_url(one)]


def _is_url(picture: Attachment) -> bool:
    return picture.source is not None and (picture.name or "").lower().startswith(("http://", "https://"))


def _region(number: int, entity: Entity) -> dict[str, Any]:
    span = {"start": entity["start"], "end": entity["end"], "text": entity["word"]}
    return {
        "id": f"entity-{number}",
        "from_name": LABELS,
        "to_name": TEXT,
        "type": "labels",
        "score": entity["score"],
        "value": span | {"labels": [entity["entity_group"]]},
    }
