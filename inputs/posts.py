"""What a post is, and the checks that every post passes on its way in."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from numbers import Real
from typing import Any, TypeVar

MAX_CHARACTERS = 200_000

Post = dict[str, Any]
"""`text` or `tokens`, and optionally `image`, `caption`, `regions`, `relevance` and `ner_tags`."""

VISUAL_FIELDS = ("image", "caption", "regions", "relevance")

T = TypeVar("T")


def as_post(value: Any) -> Post:
    """Check a caller's post and return a copy with every field present, `None` where not supplied."""
    if isinstance(value, str):
        value = {"text": value}
    if not isinstance(value, Mapping):
        raise ValueError(f"A post is a string or a dict with 'text' or 'tokens', not {type(value).__name__}.")
    post = {name: value.get(name) for name in ("text", "tokens", "ner_tags", *VISUAL_FIELDS)}
    if post["image"] is None and (stray := {"images", "picture", "img", "photo"} & set(value)):
        raise ValueError(f"A post's picture goes under 'image', not {min(stray)!r}.")
    for name in ("text", "caption"):
        if not isinstance(post[name], str | None):
            raise ValueError(f"A post's {name!r} is a string, not {type(post[name]).__name__}.")

    tokens = post["tokens"]
    if tokens is not None:
        if isinstance(tokens, str) or not _all_of(tokens, str):
            raise ValueError("A post's 'tokens' is a list of strings.")
        post["tokens"] = list(tokens)
    elif post["text"] is None:
        raise ValueError(f"A post needs 'text' or 'tokens'; this one has {sorted(map(str, value))}.")
    length = max(len(text_of(post)), len(post["caption"] or ""))
    if length > MAX_CHARACTERS:
        raise ValueError(f"The text has {length:,} characters; the limit is {MAX_CHARACTERS:,}. Split it.")
    if post["ner_tags"] is not None and tokens is not None and len(post["ner_tags"]) != len(tokens):
        raise ValueError(f"There are {len(tokens)} tokens but {len(post['ner_tags'])} tags.")
    return post | check_visual_fields(post)


def check_visual_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The `regions` and `relevance` among `fields`, checked and in plain types."""
    regions, relevance = fields.get("regions"), fields.get("relevance")
    if relevance is not None:
        if not isinstance(relevance, Real) or not -1 <= float(relevance) <= 1:
            raise ValueError(f"'relevance' is a number from 0 to 1, not {relevance!r}.")
        relevance = max(float(relevance), 0.0)  # A cosine may be negative.
    if regions is not None:
        if isinstance(regions, Mapping) or not _all_of(regions, Mapping):
            raise ValueError(
                "'regions' is a list of dicts such as {'box': [x0, y0, x1, y1], 'caption': ...}."
            )
        regions = [_region(region) for region in regions]
    return {"regions": regions, "relevance": relevance}


def _region(value: Mapping[str, Any]) -> dict[str, Any]:
    box, caption, image = (value.get(name) for name in ("box", "caption", "image"))
    if box is None and caption is None and image is None:
        raise ValueError(f"A region needs a 'box', an 'image' or a 'caption'; this one has {list(value)}.")
    if not isinstance(caption, str | None):
        raise ValueError(f"A region's 'caption' is a string, not {type(caption).__name__}.")
    if box is not None:
        box = box.tolist() if hasattr(box, "tolist") else box
        if not (_all_of(box, Real) and len(box) == 4 and box[0] < box[2] and box[1] < box[3]):
            raise ValueError(f"A box is [x0, y0, x1, y1] in pixels, with x0 < x1 and y0 < y1; got {box!r}.")
        box = [float(edge) for edge in box]
    return {"box": box, "caption": caption, "image": image}


def _all_of(values: Any, kind: type) -> bool:
    return isinstance(values, Iterable) and all(isinstance(value, kind) for value in values)


def unwrap(source: Any) -> Any:
    """The bytes or path inside an undecoded `datasets` image; any other source as it is."""
    return (source.get("bytes") or source.get("path")) if isinstance(source, Mapping) else source


def text_of(post: Post) -> str:
    return post["text"] if post["text"] is not None else " ".join(post["tokens"])


def without_picture(post: Post) -> Post:
    return post | dict.fromkeys(VISUAL_FIELDS)


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk
