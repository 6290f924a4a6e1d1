"""Turns what a user gave into a `Post`, or says what is wrong with it. Every route comes through here."""

import math
import os
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from .fields import columns_by_field, find_fields, is_null, own_fields, plain_name, unknown_columns
from .posts import Attachment, Box, PictureName, Post, Region, Source, Unavailable

MAX_CHARACTERS = 200_000
MAX_PICTURES = 20
MAX_REGIONS = 1000
PICTURE_FIELDS = ("image", "image_id", "caption", "regions", "relevance", "writing")
GOLD_FIELDS = ("tags", "picture_entities")

Locate = Callable[[Any], Source]
"""A route's rule for what may stand for a picture. It is the only way for a `Source` to enter a post."""


def local_source(value: Any) -> Source:
    """A path, bytes, a PIL image, an array, a tensor or an undecoded `datasets` image."""
    if isinstance(value, Mapping):
        value = value.get("bytes") or value.get("path")
    if isinstance(value, str) and "://" in value[:16]:
        return Unavailable(f"The picture {value[:300]} is a URL, and was not downloaded.")
    if isinstance(value, str | os.PathLike):
        return Path(value)
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    if isinstance(value, Image.Image | np.ndarray):
        return value
    if hasattr(value, "numpy"):
        return np.asarray(value.numpy(force=True))
    return Unavailable(f"A picture is a path, bytes, PIL image or array, not {type(value).__name__}.")


def as_post(
    value: Any, locate: Locate = local_source, tagged: bool = False, unread: Iterable[str] = ()
) -> Post:
    """Check a string or a dict with any of the usual names. Gold tags are read only if `tagged`.

    The fields in `unread` are neither checked nor kept.
    """
    if isinstance(value, Post):
        return value
    if isinstance(value, str):
        return Post(_text(value, "text") or "")
    if not isinstance(value, Mapping):
        raise ValueError(f"A post is a string or a dict with 'text' or 'tokens', not {type(value).__name__}.")
    columns = columns_by_field(tuple(value))
    if not any(columns[name] for name in ("text", "tokens")) and not is_pictures_alone(value):
        raise ValueError(f"A post needs 'text' or 'tokens'; this one has {sorted(map(str, value))[:20]}.")
    fields = find_fields(value)
    for name in (*unread, *([] if tagged else GOLD_FIELDS)):
        fields.pop(name, None)
    return post_of_fields(fields, locate)


def is_pictures_alone(record: Mapping[Any, Any]) -> bool:
    """Whether it has pictures, and no key under which its text might stand. Some call a text a caption."""
    columns, unknown = columns_by_field(tuple(record)), set(unknown_columns(record))
    doubtful = [key for key in record if str(key) in unknown and plain_name(key) != "id"] + columns["caption"]
    may_have_text = any(isinstance(record[key], str | Mapping) for key in doubtful)
    return any(columns[name] for name in ("image", "image_id", "writing")) and not may_have_text


def keys_that_may_hold_a_picture(value: object, post: Post) -> list[str]:
    """The unread keys of the dict that `post` was made of, if it has neither a picture nor a caption."""
    if not isinstance(value, Mapping):
        return []
    columns = columns_by_field(tuple(value))
    if columns["image"] or any(picture.caption for picture in post.pictures):
        return []
    return unknown_columns(value) + columns["image_id"]


def post_of_fields(fields: Mapping[str, Any], locate: Locate = local_source) -> Post:
    """Check values that stand under the keys of `fields.NAMES`. A post without any text is an empty one."""
    text, tokens, tags = _text(fields.get("text"), "text"), fields.get("tokens"), fields.get("tags")
    if tokens is not None:
        if not is_list_of(tokens, str):
            raise ValueError("A post's 'tokens' is a list of strings.")
        tokens = tuple(tokens)
        joined = _text(" ".join(tokens), "text")
        text = joined if text is None else text
    if tags is not None:
        tags = _tags(tags, tokens)
    pictures = attachments_of_fields(fields, locate)
    names = _picture_names(fields.get("picture_entities"), len(pictures))
    return Post(text or "", tokens, tags, pictures, _context(fields.get("context")), names)


def attachments_of_fields(fields: Mapping[str, Any], locate: Locate = local_source) -> tuple[Attachment, ...]:
    """A post's pictures. Each of `PICTURE_FIELDS` is one value, or a list with a value for each picture.

    An item of `image` may also be a dict of one picture's own fields. One `relevance` holds for all pictures.
    """
    given = {name: fields[name] for name in PICTURE_FIELDS if fields.get(name) is not None}
    lists = {name: values for name, value in given.items() if (values := _per_picture(name, value))}
    count = max(map(len, lists.values()), default=0)
    if count > MAX_PICTURES:
        raise ValueError(f"The post has {count:,} pictures; the limit is {MAX_PICTURES}.")
    for name, values in lists.items():
        if _holds_for_all(name, given[name]):
            lists[name] = values * count
        elif len(values) != count:
            raise ValueError(
                f"The post has {count} pictures, so {name!r} is a list of {count}, with null where a "
                f"picture has none. It has {len(values)}."
            )
    pictures = (_attachment({name: lists[name][index] for name in lists}, locate) for index in range(count))
    return tuple(picture for picture in pictures if picture is not None)


def _holds_for_all(name: str, value: Any) -> bool:
    is_empty = isinstance(value, str | list) and not value and name in ("caption", "regions", "writing")
    return is_empty or (name == "relevance" and isinstance(value, Real))


def _per_picture(name: str, value: Any) -> list[Any]:
    # pandas holds a list as an array of one axis. A picture has at least two.
    is_list = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim == 1)
    if is_list and name == "regions":
        is_list = len(value) > 0 and not any(isinstance(item, Mapping) for item in value)
    return list(value) if is_list else [value]


def is_picture_dict(value: Mapping[Any, Any]) -> bool:
    """Whether it has any of a picture's own fields."""
    columns = columns_by_field(tuple(value))
    return bool(value.keys() & {"bytes", "path"}) or any(columns[name] for name in PICTURE_FIELDS)


def _attachment(fields: dict[str, Any], locate: Locate) -> Attachment | None:
    image = fields.get("image")
    if isinstance(image, Mapping):
        if not is_picture_dict(image):
            raise ValueError(f"A picture's dict needs 'image' or 'caption'; it has {list(image)[:20]}.")
        fields = fields | {"image": None} | own_fields(image)
    fields = {name: fields[name] for name in PICTURE_FIELDS if not is_null(fields.get(name))}
    if not fields:
        return None
    return Attachment(
        source=_source(fields.get("image"), locate),
        caption=_text(fields.get("caption"), "caption"),
        regions=_regions(fields.get("regions"), locate),
        relevance=_relevance(fields.get("relevance")),
        writing=_text(fields.get("writing"), "writing"),
        name=str(fields["image_id"]) if "image_id" in fields else None,
    )


def _source(value: Any, locate: Locate) -> Source | None:
    return None if value is None or (isinstance(value, str) and not value.strip()) else locate(value)


def _text(value: Any, name: str) -> str | None:
    if value is None:
        return None
    if not isinstance(value, str):
        raise ValueError(f"A post's {name!r} is a string, not {type(value).__name__}.")
    if len(value) > MAX_CHARACTERS:
        raise ValueError(f"The {name} has {len(value):,} characters; the limit is {MAX_CHARACTERS:,}.")
    return value


def _context(value: Any) -> str | None:
    """A thread may come as a list of texts."""
    if is_list_of(value, str | None):
        value = "\n".join(filter(None, value))
    return _text(value, "context")


def _tags(tags: Any, tokens: tuple[str, ...] | None) -> tuple[str | int, ...]:
    tags = tags.tolist() if hasattr(tags, "tolist") else tags
    if tokens is None:
        raise ValueError("A post with 'ner_tags' needs the 'tokens' that they belong to.")
    if not is_list_of(tags, str | Integral):
        raise ValueError("A post's 'ner_tags' is a list of tags such as 'B-PER', or of their numbers.")
    if len(tags) != len(tokens):
        raise ValueError(f"There are {len(tokens)} tokens but {len(tags)} tags.")
    return tuple(tags)


def _picture_names(values: Any, pictures: int) -> tuple[PictureName, ...] | None:
    if is_null(values):
        return None
    form = '{"word": "Lisbon", "label": "LOC"}'
    if not is_list_of(values, Mapping):
        raise ValueError(f"'picture_entities' is a list of dicts such as {form}, or null if not labelled.")
    names = []
    for value in values:
        word, picture = value.get("word"), value.get("picture")
        label = value.get("label") or value.get("entity_group")
        if not (isinstance(word, str) and isinstance(label, str) and word.strip() and label.strip()):
            raise ValueError(f"A name in 'picture_entities' is a dict such as {form}; got {str(value)[:80]}.")
        if not is_null(picture) and picture not in range(pictures):
            raise ValueError(
                f"{word[:60]!r} is said to be in picture {str(picture)[:20]}. The post has {pictures}, "
                "and the first is 0."
            )
        names.append(PictureName(word, label.strip(), None if is_null(picture) else int(picture)))
    return tuple(dict.fromkeys(names))


def _relevance(value: Any) -> float | None:
    if value is None:
        return None
    if not isinstance(value, Real) or value < -1 or not value <= 1:
        raise ValueError(f"'relevance' is a number from 0 to 1, not {str(value)[:60]!r}.")
    return max(float(value), 0.0)  # A cosine may be negative.


def _regions(values: Any, locate: Locate) -> tuple[Region, ...] | None:
    if values is None:
        return None
    if not is_list_of(values, Mapping):
        raise ValueError("'regions' is a list of dicts such as {'box': [x0, y0, x1, y1], 'caption': ...}.")
    if len(values) > MAX_REGIONS:
        raise ValueError(f"The picture has {len(values):,} regions; the limit is {MAX_REGIONS:,}.")
    return tuple(_region(value, locate) for value in values)


def _region(value: Mapping[str, Any], locate: Locate) -> Region:
    box, caption, image = value.get("box"), value.get("caption"), value.get("image")
    if box is None and caption is None and image is None:
        raise ValueError(f"A region needs a 'box', an 'image' or a 'caption'; it has {list(value)[:20]}.")
    return Region(None if box is None else _box(box), _text(caption, "caption"), _source(image, locate))


def _box(value: Any) -> Box:
    try:
        x0, y0, x1, y1 = [float(edge + 0) for edge in value]  # Adding 0 refuses a string.
        if x0 < x1 and y0 < y1 and math.isfinite(x1 - x0 + y1 - y0):
            return x0, y0, x1, y1
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f"A box is [x0, y0, x1, y1] in pixels, with x0 < x1 and y0 < y1; got {str(value)[:80]}.")


def is_list_of(values: Any, kind: Any) -> bool:
    is_list = type(values) is list or (
        isinstance(values, Iterable) and not isinstance(values, str | bytes | Mapping)
    )
    return is_list and all(isinstance(value, kind) for value in values)
