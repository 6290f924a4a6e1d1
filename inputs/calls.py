"""The forms in which a caller may hand posts to the pipeline or the processor."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from .checks import local_source
from .fetching import fetch_picture
from .fields import columns_by_field, find_fields
from .posts import Source


def split_call(inputs: Any, is_split_into_words: bool = False) -> tuple[Iterable[Any], bool]:
    """A call's items, one for each post, and whether it was a single post.

    A list, a dataset, a generator, a pandas table and a dict of columns are batches.
    """
    if hasattr(inputs, "columns"):  # Looping over a pandas table would give its column names.
        return inputs.astype(object).where(inputs.notna(), None).to_dict("records"), False
    if isinstance(inputs, Mapping):
        return (rows_of(inputs), False) if _holds_columns(inputs) else ([inputs], True)
    if isinstance(inputs, str | bytes) or not (
        isinstance(inputs, Iterable) or hasattr(inputs, "__getitem__")
    ):
        return [inputs], True
    if is_split_into_words:
        items = list(inputs)
        if all(isinstance(item, str) for item in items):
            return [{"tokens": items}], True
        return [{"tokens": item} for item in items], False
    return inputs, False


def rows_of(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A dict of columns, as a batched `dataset.map` gives it, as one dict a post."""
    table = {name: columns[name] for name in columns}
    return with_fields([{}] * len(next(iter(table.values()))), table, is_single=False)


def with_fields(items: Iterable[Any], fields: Mapping[str, Any], is_single: bool) -> list[dict[str, Any]]:
    """Add fields that came as arguments: a value for a single post, or a list with a value for each."""
    posts = [dict(item) if isinstance(item, Mapping) else {"text": item} for item in items]
    for name, values in fields.items():
        values = [values] if is_single else values
        if isinstance(values, str | bytes) or not hasattr(values, "__len__") or len(values) != len(posts):
            raise ValueError(f"For a batch of {len(posts)} posts, {name} must be a list of {len(posts)}.")
        for post, value in zip(posts, values, strict=True):
            post[name] = value
    return posts


def _holds_columns(inputs: Mapping[str, Any]) -> bool:
    columns = columns_by_field(tuple(inputs))
    fields = find_fields({name: inputs[name] for name in columns["text"] + columns["tokens"]})
    tokens = fields.get("tokens")
    is_nested = isinstance(tokens, list) and any(isinstance(item, list) for item in tokens[:1])
    return isinstance(fields.get("text"), list) or is_nested


def local_or_fetched(value: Any, allowed_hosts: Collection[str]) -> Source:
    """A direct call's rule for pictures: all that `local_source` takes, and a URL, which is fetched."""
    if isinstance(value, str) and value.lower().startswith(("http://", "https://")):
        return fetch_picture(value, allowed_hosts)
    return local_source(value)
