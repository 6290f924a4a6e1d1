"""The files of text that `mvpn predict` writes, and what every kind of output has in common."""

import base64
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

from ...corpora.examples import LABELLED_BY, Example
from ...inputs.fields import find_fields
from ...inputs.tags import tags_of
from ...tagging.results import Entity, Tagged

SCORE_DIGITS = 4
MAX_COLUMNS = 1000
# Some readers take the first three for line ends, and a lone surrogate cannot be written as UTF-8.
_UNSAFE_IN_JSON = re.compile("[\x85\u2028\u2029\ud800-\udfff]")


@dataclass(frozen=True)
class Prediction:
    """A post with its result. Scores are rounded as the outputs show them."""

    post: Example
    tagged: Tagged
    entities: list[Entity]
    picture_error: str | None = None

    @classmethod
    def of(cls, post: Example, tagged: Tagged, picture_error: str | None = None) -> "Prediction":
        entities = tagged.entities()
        for entity in entities:
            entity["score"] = round(entity["score"], SCORE_DIGITS)
        return cls(post, tagged, entities, picture_error or tagged.picture_error)

    def picture_entities(self) -> list[dict[str, Any]] | None:
        """The pictures' different names, as training reads them. `None` if a picture was not read."""
        names = dict.fromkeys(
            (" ".join(n.word.split()), n.type, n.picture) for n in self.tagged.picture_names
        )
        listed = [dict(zip(("word", "label", "picture"), name, strict=True)) for name in names]
        return None if self.picture_error else listed


@dataclass
class Output(ABC):
    """A kind of file. It sees every post, then renders their results in parts, and at last joins the parts.

    Attributes:
        path: Where the file will lie.
        is_beside_input: Whether a reader of this file finds the pictures by the input's own fields.
        in_pictures: Whether the results hold the names in the pictures too.
        has_list: Whether a list of names had its say in them.
    """

    path: Path
    is_beside_input: bool = False
    in_pictures: bool = False
    has_list: bool = False

    def __post_init__(self) -> None:  # noqa: B027
        """Set up what this kind of file keeps track of."""

    def observe(self, posts: Sequence[Example]) -> None:  # noqa: B027
        """Take note of some posts, before any is tagged."""

    @abstractmethod
    def render(self, predictions: Sequence[Prediction]) -> bytes:
        """One part of the file."""

    def join(self, parts: Iterable[bytes], file: BinaryIO) -> None:
        file.writelines(parts)

    def advice(self) -> Iterable[str]:
        """What to tell the user once the file is written."""
        return ()

    def companion(self, types: Sequence[str]) -> str | None:
        """What a tool needs besides the file, for a model of these entity types."""
        return None

    def fields(self, post: Example) -> dict[str, Any]:
        """The input's fields, and what else a reader needs to find the same text and pictures."""
        paths = [] if self.is_beside_input else _paths_unless_named_so(post)
        return with_fields(post.record, text_field(post) | ({"picture_paths": paths} if paths else {}))

    def row(self, prediction: Prediction) -> dict[str, Any]:
        return with_fields(self.fields(prediction.post), self.results(prediction), keep_equal=True)

    def results(self, prediction: Prediction) -> dict[str, Any]:
        results = {"entities": prediction.entities, "picture_error": prediction.picture_error}
        return results | ({"picture_entities": prediction.picture_entities()} if self.in_pictures else {})


class JsonLines(Output):
    """One object a line."""

    def render(self, predictions: Sequence[Prediction]) -> bytes:
        return "".join(f"{to_json(self.row(prediction))}\n" for prediction in predictions).encode()


class JsonList(Output):
    """One list, with an item a line."""

    def render(self, predictions: Sequence[Prediction]) -> bytes:
        return ",\n".join(to_json(self.row(prediction)) for prediction in predictions).encode()

    def join(self, parts: Iterable[bytes], file: BinaryIO) -> None:
        file.write(b"[")
        file.writelines((b",\n" if number else b"\n") + part for number, part in enumerate(parts))
        file.write(b"\n]\n")


class ColumnFile(Output):
    """Each word with its tag, after the input's other fields as `# name = JSON` comments."""

    has_pictures = False

    def observe(self, posts: Sequence[Example]) -> None:
        self.has_pictures |= any(picture.name for post in posts for picture in post.pictures)

    def render(self, predictions: Sequence[Prediction]) -> bytes:
        return "".join(map(self._block, predictions)).encode(errors="replace")

    def join(self, parts: Iterable[bytes], file: BinaryIO) -> None:
        file.write(b'# tagged_by = "mvpn"\n')
        file.writelines(parts)

    def _block(self, prediction: Prediction) -> str:
        post, tagged = prediction.post, prediction.tagged
        names = [picture.name for picture in post.pictures]
        lines = [f"IMGID:{_one_line(names[0] or '' if names else '')}"] if self.has_pictures else []

        notes = self.fields(post)
        notes = {name: value for name, value in notes.items() if name not in ("tokens", "ner_tags")}
        if len(names) < 2:  # The header has it.
            notes.pop("image_id", None)
        if prediction.picture_error:
            notes["picture_error"] = prediction.picture_error
        if self.in_pictures:  # They have no words among the lines below.
            found = [entity for entity in prediction.entities if entity["picture"] is not None]
            notes = with_fields(notes, {"picture_entities": None if prediction.picture_error else found})
            if prediction.picture_error and found:  # Training must not take them for all of the names.
                notes = with_fields(notes, {"some_picture_entities": found})
        lines += [f"# {_one_word(name)} = {to_json(value)}" for name, value in notes.items()]

        tags = tags_of(tagged.spans, len(tagged.words))
        for (start, end), tag in zip(tagged.words, tags, strict=True):
            lines.append(f"{_one_line(tagged.text[start:end])}\t{tag}")
        return "\n".join(lines) + "\n\n"


def signed(post: Example, model: str) -> Example:
    """The post with a field that names the model whose labels it gets."""
    return replace(post, record=with_fields(post.record, {LABELLED_BY: model}))


def text_field(post: Example) -> dict[str, Any]:
    """The text that offsets index, unless a reader would find it among the input's fields."""
    is_there = post.record.get("text") == post.text or find_fields(post.record).get("text") == post.text
    return {} if is_there else {"text": post.text}


def with_fields(
    record: Mapping[str, Any], added: Mapping[str, Any], keep_equal: bool = False
) -> dict[str, Any]:
    """The record's fields, then ours. One of its own that has one of our names moves to `input_<name>`.

    If it also has our value, it does so only with `keep_equal`.
    """
    row = dict(record)
    for name, value in added.items():
        if row.get(name) is not None and (keep_equal or row[name] != value):
            spare = spare_name(name, row)
            row[spare] = row.pop(name)
    return row | dict(added)


def spare_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name = f"input_{name}"
    return name


def check_width(columns: Sized) -> None:
    if len(columns) > MAX_COLUMNS:
        raise ValueError(
            f"The posts have over {MAX_COLUMNS:,} different fields, too many for a table. Write .jsonl."
        )


def to_json(value: Any) -> str:
    """One line of strict JSON. Bytes become base64, NaN becomes null, and a date or the like its text."""
    try:
        text = _ENCODER.encode(value)
    except ValueError:
        text = _ENCODER.encode(json.loads(json.dumps(value, default=_as_text), parse_constant=lambda _: None))
    return _UNSAFE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _as_text(value: Any) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_as_text)


def _paths_unless_named_so(post: Example) -> list[str | None]:
    """Where the post's picture files are, or nothing if the input itself gives their whole paths."""
    paths = [str(one.source) if isinstance(one.source, Path) else None for one in post.pictures]
    return (
        [] if all(path in (None, one.name) for path, one in zip(paths, post.pictures, strict=True)) else paths
    )


def _one_line(text: str) -> str:
    """Also without NUL, which would make readers take the file for binary."""
    return re.sub("[\t\r\n]", " ", text).replace("\0", "\ufffd")


def _one_word(name: str) -> str:
    return re.sub(r"\W", "_", name) or "_"
