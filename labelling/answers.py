"""From what a chat model said to a post's labels."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..inputs.posts import PictureName
from ..inputs.spans import CharSpan, longest_apart
from ..names.list_file import MAX_CHARACTERS
from ..names.spellings import occurrences, spelling_key

_THOUGHTS = re.compile(r"\A\s*<think>.*?(</think>|\Z)", re.DOTALL)
_OPENING = re.compile(r'\{\s*"(text|pictures)"\s*:')
_WHY_IT_STOPPED = {"length": "cut answers (raise --max-tokens)", "content_filter": "filtered answers"}


class StoredAnswer(NamedTuple):
    """A completion's content and why it stopped, with what its `Question` showed of the pictures."""

    content: str
    finish_reason: str
    shown: list[int]
    picture_error: str | None


class Unusable(Exception):
    """Says in a few words why an answer gives no labels."""


@dataclass
class Labels:
    """A post's labels, and by reason how many of the model's names were dropped."""

    spans: list[CharSpan] = field(default_factory=list)
    picture_names: list[PictureName] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)


def labels_in(answer: StoredAnswer, text: str, types: Sequence[str]) -> Labels:
    """An answer in which no name holds is a failure, and not a post without entities."""
    in_text, in_pictures = _lists_in(answer)
    labels, known = Labels(), {name.lower(): name for name in types}
    found: list[CharSpan] = []
    for entry in in_text:
        if named := _name_and_type(entry, known, labels.dropped):
            places = occurrences(named[0], text)
            labels.dropped["not in their text"] += not places
            found += [CharSpan(named[1], start, end) for start, end in places]
    labels.spans = longest_apart(found)
    for entry in in_pictures:
        if named := _name_and_type(entry, known, labels.dropped):
            picture = _picture_of(entry, answer.shown)
            labels.dropped["in no picture that was sent"] += picture is None
            labels.picture_names += [] if picture is None else [PictureName(*named, picture)]
    if labels.dropped.total() and not (labels.spans or labels.picture_names):
        raise Unusable("answers in which every name was dropped")
    labels.picture_names = list(dict.fromkeys(labels.picture_names))
    return labels


def _lists_in(answer: StoredAnswer) -> tuple[list[Any], list[Any]]:
    """The object may stand in a fence, or among other words. Of several, it is not clear which holds."""
    content, objects, end = _THOUGHTS.sub("", answer.content), [], 0
    try:
        while opening := _OPENING.search(content, end):
            value, end = json.JSONDecoder(strict=False).raw_decode(content, opening.start())
            objects += [] if value in objects else [value]
    except (ValueError, RecursionError):
        objects = []
    if len(objects) == 1:
        in_text, in_pictures = (
            objects[0].get("text"),
            objects[0].get("pictures", None if answer.shown else []),
        )
        if isinstance(in_text, list) and isinstance(in_pictures, list):
            return in_text, in_pictures
    raise Unusable(
        _WHY_IT_STOPPED.get(answer.finish_reason, "answers that are not the JSON that was asked for")
    )


def _name_and_type(entry: Any, known: Mapping[str, str], dropped: Counter[str]) -> tuple[str, str] | None:
    name = entry.get("name") if isinstance(entry, dict) else None
    if not isinstance(name, str) or len(name) > MAX_CHARACTERS or not spelling_key(name):
        dropped["malformed"] += 1
    elif (kind := known.get(str(entry.get("type")).strip().lower())) is None:
        dropped["of an unknown type"] += 1
    else:
        return " ".join(name.split()).lstrip("#@"), kind
    return None


def _picture_of(entry: Mapping[str, Any], shown: Sequence[int]) -> int | None:
    """Of one picture there can be no doubt, whatever the model calls it."""
    number = "0" if len(shown) == 1 else str(entry.get("picture"))
    return {str(place): index for place, index in enumerate(shown)}.get(number)
