"""The captions file: JSON Lines with `image_id`, and what is known of that picture and its post."""

from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from ...inputs.checks import Locate, post_of_fields
from ...inputs.fields import find_fields
from ...inputs.posts import Attachment
from ..examples import Example
from ..readers.json_files import json_items
from ..readers.lines import located
from .attachments import picture_fields
from .files import EXTENSIONS
from .namesakes import Namesakes

_OF_THE_PICTURE = ("caption", "regions", "writing")
_OF_THE_POST = ("relevance", "context")  # One picture may serve many posts, so a row's `text` narrows these.

Notes = dict[tuple[str, str | None], Any]
"""A picture's values, by field and by the text of the post that they are for, if only for one."""


class Captions:
    """Fills in what a corpus's own rows leave out."""

    def __init__(self, path: Path, locate: Locate, namesakes: Namesakes) -> None:
        self.path, self.was_used, self._namesakes = path, False, namesakes
        self._notes: dict[str, Notes] = {}
        for item in json_items(path):
            with located(item.where):
                self._add(find_fields(item.record()), locate)
        self._by_stem = {_without_extension(name): notes for name, notes in self._notes.items()}

    def complete(self, example: Example) -> Example:
        """The example with what the file knows of its pictures. What it has already is kept."""
        pictures, contexts = [], set()
        for picture in example.pictures:
            known = self._known(picture, example.text)
            contexts.add(known.pop("context", None))
            pictures.append(
                replace(picture, **{k: v for k, v in known.items() if getattr(picture, k) is None})
            )
        # Sorted, so that the order of the pictures does not matter.
        context = example.context or "\n".join(sorted(filter(None, contexts))) or None
        return replace(example, pictures=tuple(pictures), context=context)

    def _add(self, cells: dict[str, Any], locate: Locate) -> None:
        fields = picture_fields(cells) | {"image": None, "context": cells.get("context")}
        if cells.get("writing") == "":  # `mvpn prepare` has looked, and found no words.
            fields["writing"] = ""
        post = post_of_fields(fields, locate)
        for picture in post.pictures or [Attachment()]:
            if picture.name is None:
                raise ValueError("A row of a captions file needs an 'image_id'.")
            notes = self._notes.setdefault(picture.name, {})
            values = vars(picture) | {"context": post.context}
            for field in (*_OF_THE_PICTURE, *_OF_THE_POST):
                key = (field, cells.get("text") if field in _OF_THE_POST else None)
                if values[field] is not None and notes.setdefault(key, values[field]) != values[field]:
                    raise ValueError(f"An earlier row gives the picture {picture.name} another {field!r}.")

    def _known(self, picture: Attachment, text: str) -> dict[str, Any]:
        notes = self._notes_of(picture.name) if picture.name else {}
        self.was_used |= bool(notes)
        general = {field: value for (field, only_for), value in notes.items() if only_for is None}
        return general | {field: notes[field, text] for field in _OF_THE_POST if (field, text) in notes}

    def _notes_of(self, name: str) -> Notes:
        """The corpus and the file may differ in whether a name has its folder and its extension."""
        last = name.rpartition("/")[2]
        for form in (name, _without_extension(name)):
            if form in self._notes:
                return self._notes[form]
        for form in (last, _without_extension(last)):
            if form in self._notes and not self._namesakes.exist_for(name):
                return self._notes[form]
        return self._by_stem.get(name, {})


def _without_extension(name: str) -> str:
    suffix = PurePosixPath(name).suffix
    return name.removesuffix(suffix) if suffix.lower() in EXTENSIONS else name
