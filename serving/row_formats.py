"""A tagged post as a row of JSON Lines or as a block of a column file."""

import base64
import json
import re
from typing import Any

from ..inputs.posts import Post
from ..inputs.tags import tags_of
from ..pipeline_mvpn import Tagged

COLUMN_SUFFIXES = (".txt", ".conll", ".bio")


def _json(value: Any) -> str:
    def as_text(other: Any) -> str:
        return base64.b64encode(other).decode() if isinstance(other, bytes) else str(other)

    text = json.dumps(value, ensure_ascii=False, default=as_text)
    # Some readers take these for line ends, and a lone surrogate cannot be written as UTF-8.
    return re.sub("[\x85\u2028\u2029\ud800-\udfff]", lambda found: f"\\u{ord(found[0]):04x}", text)


def json_row(post: Post, tagged: Tagged) -> str:
    """The input's fields, then ours. An input field that has one of our names moves to `input_<name>`."""
    entities = [entity | {"score": round(entity["score"], 4)} for entity in tagged.entities()]
    added: dict[str, Any] = {"text": tagged.text} if post["text"] is None else {}
    added |= {"entities": entities, "picture_error": tagged.picture_error}
    row = dict(post["record"])
    for name in [name for name in added if row.get(name) is not None]:
        spare = f"input_{name}"
        while spare in row:
            spare = f"input_{spare}"
        row[spare] = row.pop(name)
    return _json(row | added) + "\n"


def column_block(post: Post, tagged: Tagged, with_header: bool) -> str:
    """Each word with its predicted tag, after the input's other fields as `# name = JSON` comments."""
    notes = {name: v for name, v in post["record"].items() if name not in ("tokens", "ner_tags", "image_id")}
    notes |= {"picture_error": tagged.picture_error} if tagged.picture_error else {}
    lines = [f"IMGID:{_one_line(post['image_id'] or '')}"] if with_header else []
    lines += ["# {} = {}".format(re.sub(r"\W", "_", name), _json(value)) for name, value in notes.items()]
    tags = tags_of(tagged.spans, len(tagged.words))
    lines += [f"{_one_line(tagged.text[a:b])}\t{tag}" for (a, b), tag in zip(tagged.words, tags, strict=True)]
    return "\n".join(lines) + "\n\n"


def _one_line(text: str) -> str:
    return re.sub("[\t\r\n]", " ", text)
