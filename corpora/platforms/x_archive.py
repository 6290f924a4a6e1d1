"""X's archive of an account: API v1.1 objects in `tweets.js`, with the rest in files beside it."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from xml.sax.saxutils import unescape

from ..pictures.namesakes import last_part
from ..readers.json_files import json_items
from ..readers.lines import suffix_of
from .shape import Json, Platform, PlatformPost, PostedPicture, Surroundings, first
from .x_api import V1, v1_post

# A long post is cut in `tweets.js`. Only its time and its opening words tie it to its whole text.
SECONDS_APART, OPENING_CHARACTERS = 2, 20


def _matches(item: Json, around: Surroundings) -> bool:
    is_bare = "id_str" in item and suffix_of(around.file) == ".js"  # Before 2020.
    return is_bare or first(item, "tweet.id_str") is not None


def _read(item: Json, around: Surroundings) -> PlatformPost:
    tweet = item.get("tweet", item)
    post = v1_post({"user": {"screen_name": around.once(_account)}, **tweet})
    pictures = [_in_the_archive(picture, post, around) for picture in post.pictures]
    return replace(post, text=_whole_text(post, around), pictures=pictures)


def _in_the_archive(picture: PostedPicture, post: PlatformPost, around: Surroundings) -> PostedPicture:
    name = f"{post.id}-{last_part(picture.address)}"
    return picture._replace(
        address=around.local(f"tweets_media/{name}", f"tweet_media/{name}") or picture.address
    )


def _whole_text(post: PlatformPost, around: Surroundings) -> str:
    if "…" not in post.text or not post.date:
        return post.text
    second, by_second = _second(post.date), around.once(_long_texts)
    for near in range(second - SECONDS_APART, second + SECONDS_APART + 1):
        for text in by_second.get(near, ()):
            before, opening, _ = post.text.partition(text[:OPENING_CHARACTERS])
            if opening:
                return before + text  # A reply opens with handles, which its whole text lacks.
    return post.text


def _long_texts(around: Surroundings) -> dict[int, list[str]]:
    by_second: dict[int, list[str]] = {}
    for note in _entries(around, "note-tweet.js", "noteTweet"):
        if (text := first(note, "core.text")) and "createdAt" in note:
            for link in first(note, "core.urls") or ():
                if {"shortUrl", "expandedUrl"} <= link.keys():
                    text = text.replace(link["shortUrl"], link["expandedUrl"])
            by_second.setdefault(_second(note["createdAt"]), []).append(unescape(text))
    return by_second


def _account(around: Surroundings) -> str | None:
    return next((account.get("username") for account in _entries(around, "account.js", "account")), None)


def _entries(around: Surroundings, name: str, key: str) -> Iterator[Json]:
    if around.local(name):
        yield from (item.record()[key] for item in json_items(around.file.parent / name))


def _second(date: str) -> int:
    return int(datetime.fromisoformat(date).timestamp())


ARCHIVE = Platform(_matches, _read, V1.replaces)
