"""Recognises a platform's export, and turns its posts into rows with the usual columns."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, starmap
from pathlib import Path
from typing import Any

from ...inputs.fields import NAMES, columns_by_field, plain_name
from ..cells import written_value
from ..options import DataOptions
from ..readers.json_files import MAX_DEPTH, posts_on_pages
from ..readers.lines import located
from ..readers.rows import Item, RawPost
from ..readers.word_rows import SAMPLE
from ..roles import holds_labels
from . import bluesky, instagram, mastodon, telegram, x_api, x_archive
from .shape import Json, LeftOut, Platform, PlatformPost, Surroundings

# The first that matches is used.
PLATFORMS = {
    "x-archive": x_archive.ARCHIVE,
    "twarc-csv": x_api.TWARC_CSV,
    "snscrape": x_api.SNSCRAPE,
    "x-v2": x_api.V2,
    "x-v1": x_api.V1,
    "mastodon": mastodon.STATUSES,
    "mastodon-outbox": mastodon.OUTBOX,
    "bluesky": bluesky.FEED,
    "telegram": telegram.EXPORT,
    "instagram": instagram.EXPORT,
}
_TEXTS = (*NAMES["text"], "rawContent")
_CAMEL_CASE = re.compile("[a-z][A-Z]")  # As snscrape has its names. Others may have been retyped in capitals.
# With one of these, a row is an annotation tool's or a model's, whichever platform its post came from.
_ONLY_FOR_LABELS = {
    "ner_tags", "spans", "tokens", "picture_entities", "annotations", "annotation_id", "answer",
    "predictions", "entity_group",
}  # fmt: skip


@dataclass(frozen=True)
class ExportReader:
    """Reads one file as a platform's export. `is_table` says that its cells are text."""

    file: Path
    is_table: bool
    options: DataOptions

    def platform_of(self, sample: Sequence[Item]) -> str | None:
        """Labels, and flags that name the text, are about the rows as they are. Those are then no export."""
        if self.options.named_columns().keys() & {"text", "tokens", "tags"}:
            return None
        records = (item for item in islice(posts_on_pages(sample), SAMPLE) if isinstance(item.value, dict))
        posts = [(self._as_objects(fields), around) for _, fields, around in self._posts(records)]
        if any(_is_labelled(post) for post, _ in posts):
            return None
        return next((name for name, one in PLATFORMS.items() if any(starmap(one.matches, posts))), None)

    def rows(self, name: str, items: Iterable[Item]) -> Iterator[RawPost]:
        platform = PLATFORMS[name]
        for where, fields, around in self._posts(posts_on_pages(items)):
            try:
                with located(where):
                    post = platform.read(self._as_objects(fields), around)
            except (LookupError, TypeError, AttributeError, OverflowError) as error:
                cause = f"It lacks {error}" if isinstance(error, KeyError) else "A field holds something else"
                raise ValueError(
                    f"{where}: This is no post of the format {name}. {cause}. To read the rows as they are, "
                    "pass --text-column."
                ) from error
            if isinstance(post, LeftOut):
                yield RawPost(where, {}, left_out=post.reason, is_post=False)
            else:
                yield RawPost(
                    where, _columns(post, _kept_fields(fields, platform, self.options), self.options)
                )

    def _as_objects(self, fields: Json) -> Json:
        return _nested(fields) if self.is_table else fields

    def _posts(self, items: Iterable[Item]) -> Iterator[tuple[str, Json, Surroundings]]:
        no_page = around = Surroundings(self.file, {}, self.is_table)
        for item in items:
            if item.page is not around.page:
                around = no_page if item.page is None else Surroundings(self.file, item.page)
            if record := item.record():
                yield item.where, _parsed(record) if self.is_table else record, around


def _parsed(row: Json) -> dict[str, Any]:
    """A table's row with the lists and objects that its cells spell. A text stays text."""
    names = (name if _CAMEL_CASE.search(name) else plain_name(name) for name in row)
    return {
        name: cell if name.rpartition(".")[2] in _TEXTS else written_value(cell)
        for name, cell in zip(names, row.values(), strict=True)
    }


def _nested(row: Json) -> dict[str, Any]:
    """Columns such as `author.username` as the objects that they were flattened from, less the empty ones."""
    nested: dict[str, Any] = {}
    inner: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for name, cell in row.items():
        outer, _, rest = name.partition(".")
        if rest and cell != "" and name.count(".") < MAX_DEPTH:
            inner[outer][rest] = cell
        elif cell != "" or name in _TEXTS:
            nested[name] = cell
    return nested | {outer: _nested(fields) for outer, fields in inner.items()}


def _is_labelled(record: Json) -> bool:
    columns = columns_by_field(tuple(record))["tags"]
    return bool(record.keys() & _ONLY_FOR_LABELS) or any(holds_labels(record[name]) for name in columns)


def _kept_fields(record: Json, platform: Platform, options: DataOptions) -> dict[str, Any]:
    """Plain values, such as a count of likes or a user's own column, and any field that a flag names."""
    wrapped = (record[key] for key in ("tweet", "post", "data") if isinstance(record.get(key), dict))
    named = {plain_name(column.partition(".")[0]) for column in options.named_columns().values()}
    fields = {**record, **next(wrapped, {})}
    pictures = columns_by_field(tuple(fields))["image"]
    return {
        name: value
        for name, value in fields.items()
        if plain_name(name) in named
        or (name not in platform.replaces and value is not None and not isinstance(value, Mapping | list))
        or (name in pictures and isinstance(value, list) and value and isinstance(value[0], str))
    }


def _columns(post: PlatformPost, kept: dict[str, Any], options: DataOptions) -> dict[str, Any]:
    """A user's own column of pictures or context wins over the platform's."""
    own = columns_by_field(tuple(name for name, value in kept.items() if value != ""))
    pictures = () if options.image_column or own["image"] else [one for one in post.pictures if one.address]
    alt_texts = [picture.alt_text or None for picture in pictures]
    columns = {
        "id": post.id,
        "chat": post.chat,
        "author": post.author,
        "date": post.date,
        "link": post.link,
        "text": post.text,
        "images": [picture.address for picture in pictures] or None,
        "alt_text": alt_texts if any(alt_texts) and not own["caption"] else None,
        "context": None if own["context"] else post.quoted,
        "repost_of": post.repost_of,
    }
    columns = {name: value for name, value in columns.items() if value is not None}
    return columns | {name: value for name, value in kept.items() if name not in columns}
