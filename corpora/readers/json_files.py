"""JSON Lines, or one JSON list, whatever the file's name."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from ...inputs.batches import chunks
from ...inputs.fields import columns_by_field
from ...inputs.nesting import TooDeep, json_levels
from .lines import LongLineError, filled_lines, numbered_lines, suffix_of
from .rows import Item

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
MAX_DOCUMENT = 1_000_000_000  # Characters. Unlike JSON Lines, a list is held in memory.
MAX_DEPTH = 100
LINES_A_PART = 100  # Each short line would otherwise take several times its size.
# Exports and web APIs put their list of posts under one of these keys.
_WRAPPERS = (
    "data", "annotations", "posts", "feed", "tweets", "items", "records", "rows", "results", "statuses",
    "orderedItems", "messages", "ig_reels_media", "ig_stories",
)  # fmt: skip
_ASSIGNMENT = re.compile(r"\A\s*window\.YTD\.[\w.]+ *=")  # X's archive makes a script of each list.
_BLANKS = re.compile(r"\s*")


def opens_like_json(path: Path) -> bool:
    try:
        opening = "".join(line[:100] for _, line in islice(filled_lines(path), 3))
    except LongLineError:
        return False
    return bool(re.match(r'\s*(\[\s*)?\{\s*"[^"\t]*"\s*:', opening))


def is_archive_script(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return bool(_ASSIGNMENT.match(file.read(200)))


def json_items(path: Path) -> Iterator[Item]:
    if suffix_of(path) != ".js" and _has_a_value_a_line(path):
        for number, line in filled_lines(path):
            yield from _values(line.rstrip(), path, number)
        return
    values = list(_values(_whole_text(path), path, 1))
    posts = _list_of_posts(values[0].value) if len(values) == 1 else None
    if posts is None:
        yield from values
    else:
        page = values[0].value if isinstance(values[0].value, dict) else None
        yield from (Item(f"{path}, item {number}", post, page) for number, post in enumerate(posts, 1))


def posts_on_pages(items: Iterable[Item]) -> Iterator[Item]:
    """An item that itself lists posts, as a page of an API or a chat does, gives way to them."""
    for item in items:
        posts = _list_of_posts(item.value) if isinstance(item.value, dict) else None
        if posts is None:
            yield item
        else:
            yield from (Item(f"{item.where}, post {n}", post, item.value) for n, post in enumerate(posts, 1))


def _has_a_value_a_line(path: Path) -> bool:
    try:
        opening = [line.strip() for _, line in islice(filled_lines(path), 2)]
    except LongLineError:
        if suffix_of(path) != ".json":
            raise
        return False  # A list is often written on one line.
    if len(opening) < 2:
        return False
    first, second = opening
    if first[0] == "{" and len(first) > 1 and second[0] == "{" and first[-1] not in "[,":
        return True  # Even if the first is malformed, so that the message names its line.
    try:
        json.loads(first)
    except (ValueError, RecursionError):
        return False
    return True


def _whole_text(path: Path) -> str:
    parts = ["".join(lines) for lines in chunks(_lines_within_the_limit(path), LINES_A_PART)]
    return "".join([_ASSIGNMENT.sub("", first) for first in parts[:1]] + parts[1:])


def _lines_within_the_limit(path: Path) -> Iterator[str]:
    size = 0
    for _, line in numbered_lines(path, MAX_DOCUMENT):
        size += len(line)
        if size > MAX_DOCUMENT:
            raise ValueError(f"{path} is past the limit of {MAX_DOCUMENT:,} characters. Use JSON Lines.")
        yield line


def _values(text: str, path: Path, line: int) -> Iterator[Item]:
    """The values that follow one another in `text`, which starts on `line`."""
    decoder, counted, end = json.JSONDecoder(), 0, 0
    first_line = line
    while (blanks := _BLANKS.match(text, end)) and (start := blanks.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
            list(json_levels(value, MAX_DEPTH))
        except (RecursionError, TooDeep):
            raise ValueError(f"{path}:{line}: {TooDeep(MAX_DEPTH)}") from None
        except json.JSONDecodeError as error:
            place = f"{path}:{first_line + error.lineno - 1}"
            raise ValueError(
                f"{place}: This is not valid JSON ({error.msg}, column {error.colno})."
            ) from None
        yield Item(f"{path}:{line}", value)


def _list_of_posts(document: Any) -> list[Any] | None:
    """The posts that a file's only value lists, or `None` if that value is itself one post."""
    if isinstance(document, list):
        is_one_post = document and isinstance(document[0], str) and isinstance(document[-1], dict | list)
        return None if is_one_post else document  # spaCy and WikiDiverse write a post as a list.
    if not isinstance(document, dict) or isinstance(document.get("data"), dict):  # A Label Studio task.
        return None
    columns = columns_by_field(tuple(document))
    if columns["text"] or columns["tokens"]:
        return None
    if isinstance(chats := document.get("chats"), dict):  # Telegram's export of an account.
        return chats.get("list")
    return next((document[key] for key in _WRAPPERS if isinstance(document.get(key), list)), None)
