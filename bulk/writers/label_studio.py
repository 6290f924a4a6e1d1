"""Tasks for Label Studio, with a model's entities as their predictions."""

import base64
import io
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.sax.saxutils import quoteattr

from PIL import Image

from ...corpora.examples import Example
from ...inputs.fields import find_fields
from ...inputs.posts import Attachment
from ...tagging.results import Entity
from .rows import JsonList, Prediction, with_fields

TEXT, LABELS = "text", "label"  # The names of the two controls in the labelling config.


class LabelStudio(JsonList):
    """Its offsets count characters, as Python's do: an emoji is one, and not two UTF-16 units."""

    def __init__(self, path: Path, is_beside_input: bool = False) -> None:
        super().__init__(path, is_beside_input)
        self._home = path.parent.resolve()
        self._picture_counts: set[int] = set()
        self._picture_folder: str | None = None  # The one that holds all the picture files.

    def observe(self, posts: Sequence[Example]) -> None:
        self._picture_counts |= {len(_shown(post)) for post in posts}
        files = [one.source for post in posts for one in _shown(post) if _is_local(one)]
        folders = {os.path.dirname(os.path.abspath(str(file))) for file in files}
        if folders:
            self._picture_folder = os.path.commonpath([*folders, *filter(None, [self._picture_folder])])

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
        if self._picture_folder:
            yield "For the pictures, start it with these settings:"
            yield "  LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true"
            yield f"  LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT={self._home if self._holds_pictures else '/'}"
            yield f"Then add {self._picture_folder} as Local files storage, and do not sync it."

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

    @property
    def _holds_pictures(self) -> bool:
        """Label Studio serves only from folders that lie below its document root."""
        return self._home in Path(self._picture_folder or "").parents

    def _data(self, post: Example) -> dict[str, Any]:
        scalars = {name: v for name, v in post.record.items() if not isinstance(v, list | dict | bytes)}
        added: dict[str, Any] = {"text": post.text}
        if any(self._picture_counts):
            addresses = list(map(self._address, _shown(post)))
            added |= {"image": addresses[0] if addresses else "", "images": addresses}
        # What the model reads must come back in the export, also where it was a list.
        kept = find_fields(scalars)
        for name in ("caption", "writing"):
            values = [getattr(picture, name) for picture in _shown(post) or post.pictures]
            added |= {name: values} if any(values) and name not in kept else {}
        if post.context and kept.get("context") != post.context:
            added["context"] = post.context
        return with_fields(scalars, added)

    def _address(self, picture: Attachment) -> str:
        if _is_url(picture):
            return str(picture.name)
        if isinstance(picture.source, bytes):
            return f"data:{_media_type(picture.source)};base64,{base64.b64encode(picture.source).decode()}"
        path = Path(os.path.abspath(str(picture.source)))
        served = path.relative_to(self._home) if self._holds_pictures else path
        return f"/data/local-files/?d={quote(os.fsencode(served.as_posix()))}"


def _shown(post: Example) -> list[Attachment]:
    return [one for one in post.pictures if isinstance(one.source, Path | bytes) or _is_url(one)]


def _is_url(picture: Attachment) -> bool:
    return picture.source is not None and (picture.name or "").lower().startswith(("http://", "https://"))


def _is_local(picture: Attachment) -> bool:
    return isinstance(picture.source, Path) and not _is_url(picture)


def _media_type(content: bytes) -> str:
    try:
        return Image.open(io.BytesIO(content)).get_format_mimetype() or "application/octet-stream"
    except (OSError, ValueError, Image.DecompressionBombError):
        return "application/octet-stream"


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
