"""The names under which a post's fields are found: one table for files, tables, dicts and requests."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

# For each field, its names in order of preference.
NAMES = {
    "text": ("text", "sentence", "full_text", "raw_text", "tweet", "tweet_text", "content", "post", "body"),
    "tokens": ("tokens", "words"),
    "tags": ("ner_tags", "ner", "ner_labels", "bio", "spans", "labels", "label", "tags", "entities",
             "annotations", "entity_mentions"),
    # `mvpn predict` adds the first, where a post's own paths would not hold from the output's folder.
    "image": ("picture_paths", "image", "images", "image_path", "image_paths", "image_file", "image_files",
              "img", "img_path", "picture", "pictures", "photo", "photos", "file_name", "filename",
              "image_name", "image_url", "image_urls", "media", "media_url", "media_urls"),
    "image_id": ("image_id", "image_ids", "img_id", "imgid"),
    "caption": ("caption", "captions", "image_caption", "alt_text", "alt"),
    "regions": ("regions",),
    "relevance": ("relevance",),
    "writing": ("writing", "ocr", "ocr_text"),
    "context": ("context",),
    "picture_entities": ("picture_entities",),
}  # fmt: skip


def plain_name(name: Any) -> str:
    """Names match in any letter case, and with a blank or a hyphen for an underscore."""
    return re.sub(r"[\s-]+", "_", str(name).strip().lower())


@lru_cache(256)
def columns_by_field(columns: tuple[Any, ...]) -> dict[str, list[Any]]:
    """For each field, those of `columns` that may hold it, best first."""
    known: dict[str, list[Any]] = {}
    for column in columns:
        known.setdefault(plain_name(column), []).append(column)
    return {field: [c for name in names for c in known.get(name, [])] for field, names in NAMES.items()}


def find_fields(record: Mapping[Any, Any]) -> dict[str, Any]:
    """The fields that `record` fills, each from its best column."""
    found = {}
    for field, columns in columns_by_field(tuple(record)).items():
        for column in columns:
            if _fills(field, column, record[column]):
                found[field] = record[column]
                break
    return found


def own_fields(picture: Mapping[Any, Any]) -> dict[str, Any]:
    """The fields in one picture's dict. `bytes` or `path`, as `datasets` has them, is the picture itself."""
    stored = {name: picture[name] for name in ("bytes", "path") if picture.get(name)}
    return find_fields(picture) | ({"image": stored} if stored else {})


def unknown_columns(columns: Iterable[Any]) -> list[str]:
    """Those of `columns` that hold none of a post's fields."""
    names = {name for usual in NAMES.values() for name in usual}
    return [str(column) for column in columns if plain_name(column) not in names]


def is_null(value: Any) -> bool:
    """`None`, or what stands for it in a table: NaN, or pandas' NA."""
    return (
        value is None
        or (isinstance(value, float | np.floating) and value != value)
        or type(value).__name__ == "NAType"
    )


def _fills(field: str, column: Any, value: Any) -> bool:
    if is_null(value):
        return False
    if field in ("image", "image_id") and isinstance(value, str):
        return bool(value.strip())
    # Under their other names these are often something else: a count of words, or the label of a whole post.
    if field in ("tokens", "tags") and column != NAMES[field][0]:
        return isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    return True
