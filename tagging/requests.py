"""The JSON that the endpoint handler and the server take. No path or URL can come out of it."""

import base64
import string
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

from ..inputs.checks import PICTURE_FIELDS, as_post, keys_that_may_hold_a_picture
from ..inputs.fields import find_fields, unknown_columns
from ..inputs.nesting import json_levels
from ..inputs.posts import Post, Source, Unavailable
from .options import TagOptions

MAX_POSTS = 256
MAX_PICTURE_BYTES = 30_000_000
MAX_REQUEST_BYTES = 100_000_000
MAX_REQUEST_CHARACTERS = 1_000_000
MAX_VALUES = 1_000_000
MAX_DEPTH = 32
MAX_KEYS = MAX_KEY_CHARACTERS = 256
PARAMETERS = ("explain", "in_pictures", "threshold", "ignore_labels")
FORM = (
    'A request is {"inputs": "text"}, {"inputs": {"text": ..., "image": BASE64}} or {"inputs": [POST, ...]}.'
)


class TooLarge(ValueError):
    """A request as a whole is past a limit."""

    def __init__(self, count: int, what: str, limit: int) -> None:
        super().__init__(f"The request has {count:,} {what}; the limit is {limit:,}.")


@dataclass(frozen=True)
class Request:
    """A checked request.

    Attributes:
        posts: A post with a picture that is not base64 is `Unavailable`, and says why.
        parameters: Values of `TagOptions`, in place of the pipeline's own.
        unread: The keys of posts without a picture, one of which may have been meant to hold it.
    """

    posts: list[Post | Unavailable]
    is_single: bool
    parameters: Mapping[str, Any]
    unread: tuple[str, ...] = ()


def read_request(data: object) -> Request:
    """Check `{"inputs": POST}` or `{"inputs": [POST, ...]}`, with any `"parameters"`."""
    _check_size(data)
    if not isinstance(data, dict) or "inputs" not in data:
        raise ValueError(FORM)
    if misplaced := data.keys() & PARAMETERS:
        raise ValueError(f"{min(misplaced)!r} belongs in 'parameters'.")
    parameters = _parameters(data.get("parameters"))
    inputs = _with_outer_fields(data)
    is_single = not isinstance(inputs, list)
    items = [inputs] if is_single else inputs
    _at_most(len(items), "posts", MAX_POSTS)
    posts = [_post(item, "" if is_single else f"inputs[{index}]: ") for index, item in enumerate(items)]
    _at_most(sum(map(characters_of, posts)), "characters of text", MAX_REQUEST_CHARACTERS)
    unread = chain.from_iterable(map(keys_that_may_hold_a_picture, items, posts))
    return Request(
        [_fault(post) or post for post in posts], is_single, parameters, tuple(dict.fromkeys(unread))
    )


def base64_source(value: object) -> bytes | Unavailable:
    """A request's rule for pictures. Its type leaves no way to a file or a URL."""
    if isinstance(value, str):
        if len(value) > MAX_PICTURE_BYTES * 4 // 3:
            return Unavailable(f"A picture must be a base64 string of at most {MAX_PICTURE_BYTES:,} bytes.")
        encoded = value.partition(",")[2] if value.startswith("data:") else value
        try:
            return base64.b64decode(
                encoded.encode().translate(None, string.whitespace.encode()), validate=True
            )
        except ValueError:
            pass
    return Unavailable("A picture must be a base64 string. This endpoint opens no paths or URLs.")


def _at_most(count: int, what: str, limit: int) -> None:
    if count > limit:
        raise TooLarge(count, what, limit)


def _check_size(data: object) -> None:
    """Bound all of the JSON, whichever of its fields are read later."""
    values = size = 0
    for level in json_levels(data, MAX_DEPTH):
        for value in level:
            if isinstance(value, dict):
                _at_most(len(value), "keys in one object", MAX_KEYS)
                for key in value:
                    _at_most(len(str(key)), "characters in one key", MAX_KEY_CHARACTERS)
            if isinstance(value, dict | list):
                values += len(value)
                _at_most(values, "values", MAX_VALUES)
            elif isinstance(value, str):
                size += len(value)
            elif isinstance(value, int | float) and abs(value) > sys.float_info.max:
                raise ValueError("The request has a number that is infinite, or too large to compute with.")
        _at_most(size, "bytes", MAX_REQUEST_BYTES)


def _parameters(given: object) -> dict[str, Any]:
    if given is None:
        return {}
    if not isinstance(given, dict):
        raise ValueError(f"'parameters' is an object, not {type(given).__name__}.")
    values = {name: value for name, value in given.items() if value is not None}
    if unknown := values.keys() - {*PARAMETERS, "aggregation_strategy"}:
        raise ValueError(f"There is no parameter {min(unknown)!r}. There are {', '.join(PARAMETERS)}.")
    TagOptions().changed(**values)  # A wrong value is refused before the request waits for the model.
    return values


def _with_outer_fields(data: dict[str, Any]) -> Any:
    """The inputs. A picture or a context that stands beside `inputs` belongs to its one post."""
    inputs = data["inputs"]
    beside = {
        name: value for name, value in find_fields(data).items() if name in (*PICTURE_FIELDS, "context")
    }
    post = {"text": inputs} if isinstance(inputs, str) else inputs
    if not isinstance(post, dict):
        if beside:
            raise ValueError(f"It is unclear which post {min(beside)!r} belongs to. Put it in its post.")
        return inputs
    if twice := beside.keys() & find_fields(post).keys():
        raise ValueError(f"{min(twice)!r} is given twice: in the post, and beside 'inputs'.")
    strays = {
        key: data[key] for key in unknown_columns(data) if key not in ("inputs", "parameters", "options")
    }
    return strays | post | beside


def _post(item: object, place: str) -> Post:
    try:
        return as_post(item, base64_source)
    except ValueError as error:
        raise ValueError(f"{place}{error}") from None


def _fault(post: Post) -> Unavailable | None:
    return next((source for source in _sources(post) if isinstance(source, Unavailable)), None)


def _sources(post: Post) -> Iterator[Source | None]:
    for picture in post.pictures:
        yield picture.source
        yield from (region.source for region in picture.regions or ())


def characters_of(post: Post) -> int:
    texts = [post.text, post.context]
    for picture in post.pictures:
        texts += [picture.caption, picture.writing, *(region.caption for region in picture.regions or ())]
    return sum(len(text) for text in texts if text)
