"""Finds a post's fields among a record's columns."""

import ast
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from ..inputs.posts import Post, as_post
from .annotations import label_studio_spans, words_and_tags
from .options import DataOptions
from .schemes import bio_tag, is_tag, rename_type

# In order of preference.
NAMES = {
    "text": ("text", "sentence", "full_text", "raw_text", "tweet", "tweet_text", "content", "post", "body"),
    "tokens": ("tokens", "words"),
    "tags": ("ner_tags", "ner", "ner_labels", "bio", "spans", "labels", "label", "tags", "entities",
             "annotations"),
    "image": ("image", "image_path", "image_file", "img", "img_path", "picture", "photo", "images",
              "file_name", "filename", "image_name", "image_url"),
    "image_id": ("image_id", "img_id", "imgid"),
    "caption": ("caption", "image_caption", "alt_text", "alt"),
    "regions": ("regions",),
    "relevance": ("relevance",),
}  # fmt: skip
_STRING = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")


def _plain(name: Any) -> str:
    return re.sub(r"[\s-]+", "_", str(name).strip().lower())


def names_the_text(cells: Iterable[str], options: DataOptions) -> bool:
    """Whether `cells` are a table's header, and not the word "text" and its tag in a column file."""
    wanted = {
        *NAMES["text"],
        *NAMES["tokens"],
        *map(_plain, filter(None, [options.text_column, options.tokens_column])),
    }
    return bool(wanted & set(map(_plain, cells))) and not any(map(is_tag, cells))


class Fields:
    """One record's values, by the usual column names or by those that the options give."""

    def __init__(self, record: Mapping[str, Any], options: DataOptions) -> None:
        self.record, self.options = record, options
        self.columns = {_plain(name): name for name in record}

    def get(self, role: str) -> Any:
        chosen = getattr(self.options, f"{role}_column", None)
        if chosen and not (role == "tags" and chosen.isdecimal()):
            if _plain(chosen) not in self.columns and role not in ("image", "caption"):
                raise ValueError(f"There is no column {chosen!r}; there are {', '.join(self.record)}.")
            return self.record.get(self.columns.get(_plain(chosen), ""))
        if role == "tokens" and self.options.text_column:
            return None
        values = (self.record[self.columns[name]] for name in NAMES[role] if name in self.columns)
        return next((value for value in values if value is not None), None)

    def has(self, role: str) -> bool:
        """Whether the record has the column that the options name for `role`."""
        return _plain(getattr(self.options, f"{role}_column")) in self.columns

    def filled(self, role: str) -> Any:
        """The value, with an empty cell as `None`."""
        value = self.get(role)
        return None if value != value or (isinstance(value, str) and not value.strip()) else value

    def visual(self) -> dict[str, Any]:
        regions, relevance = self.filled("regions"), self.filled("relevance")
        if isinstance(relevance, str):
            try:
                relevance = float(relevance.replace(",", "."))
            except ValueError:
                raise ValueError(f"'relevance' is a number from 0 to 1, not {relevance!r}.") from None
        return {"caption": self.filled("caption"), "regions": _as_list(regions), "relevance": relevance}

    def post(self, tagged: bool, where: str) -> Post:
        """The checked post. Its `image` and `image_id` are as the record gives them."""
        text, tokens = self.get("text"), self.get("tokens")
        if isinstance(text, list):
            text, tokens = None, text
        if text is None and tokens is None:
            if not {*NAMES["text"], *NAMES["tokens"], _plain(self.options.text_column)} & self.columns.keys():
                raise ValueError(f"No column holds the text among {list(self.record)}. Pass --text-column.")
            text = ""
        tokens = None if text and tokens == "" else _as_list(tokens)
        text = str(text) if isinstance(text, int | float) else text
        image = self.filled("image")
        if isinstance(image, list):
            if len(image) > 1:
                raise ValueError(f"A post has one picture; this one has {len(image)}.")
            image = image[0] if image else None
        post = as_post({"text": text, "tokens": tokens, "image": image} | self.visual())
        if tagged:
            post = as_post(post | self._gold(post, where))
        return post | {"image_id": self.filled("image_id")}

    def _gold(self, post: Post, where: str) -> dict[str, Any]:
        tags, tokens = _as_list(self.get("tags")), post["tokens"]
        if tags is None and "annotation_id" in self.columns:
            tags = []  # Label Studio's short export leaves the column out where there is no entity.
        if not isinstance(tags, list):
            raise ValueError(
                f"No column holds a list of tags or spans among {list(self.record)}. Pass --tags-column."
            )
        if ("annotations" in self.columns and "project" in self.columns) or any(
            isinstance(t, dict) and "result" in t for t in tags
        ):
            tags = label_studio_spans(tags)
        if any(isinstance(tag, dict | list) for tag in tags) or (not tags and tokens is None):
            if post["text"] is None:
                raise ValueError("Spans are character offsets, so they need a column of raw text.")
            tokens, tags = words_and_tags(post["text"], tags, self.options.drop_bad_spans, where)
        elif tokens is None:
            tokens = post["text"].split()
            tokens = list(post["text"]) if len(tokens) < len(tags) == len(post["text"]) else tokens
        renamed = self.options.renamed_types()
        tags = [rename_type(bio_tag(tag, self.options.tag_names), renamed) for tag in tags]
        return {"tokens": tokens, "ner_tags": tags}


def _as_list(cell: Any) -> Any:
    """A table's cell as a list: JSON, a Python or NumPy list as pandas writes it, or words between blanks."""
    if not isinstance(cell, str):
        return cell
    cell = cell.strip(" \t\r\n")
    if cell.startswith("[") and cell.endswith("]"):
        inner = cell[1:-1]
        if not _STRING.sub("", inner).strip():  # Python would read NumPy's ['a' 'b'] as one string.
            return [_literal(string) for string in _STRING.findall(inner)]
        if re.fullmatch(r"[\d\s]+", inner) and not cell.startswith("[ "):
            return inner.split()
        if re.match(r"""\s*["'{\[]|\d+,""", inner):
            return _literal(cell)
    return re.split(r"[ \t\r\n]+", cell) if cell else []


def _literal(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        try:
            return ast.literal_eval(text)
        except (ValueError, SyntaxError):
            raise ValueError(f"This cell is not a readable list: {text[:80]}") from None
