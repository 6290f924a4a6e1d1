"""X's API v1.1 and v2, and the tools that store its posts: twarc and snscrape."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from email.utils import parsedate_to_datetime
from typing import Any
from xml.sax.saxutils import unescape

from .shape import Json, LeftOut, Platform, PlatformPost, PostedPicture, Surroundings, as_id, first

_NOTICE = LeftOut("notices of the API")
_ONLY_IN_V1 = ("extended_tweet", "extended_entities", "retweeted_status", "quoted_status")
_ONLY_IN_V2 = ("edit_history_tweet_ids", "referenced_tweets", "public_metrics", "note_tweet", "__twarc")
_API_DATE = re.compile(r"\w{3} \w{3} \d\d [\d:]{8} [+-]\d{4} \d{4}")
_LAST_SHORT_LINK = re.compile(r"https://t\.co/\w+$")
_REPOSTED = re.compile(r"RT @(\w+): ")


def _tweet(item: Json, text: str, links: Iterable[tuple[str, str]], **fields: Any) -> PlatformPost:
    """X escapes three characters, and puts a short link in the place of each link and picture."""
    text, number = unescape(text), as_id(first(item, "id_str", "id"))
    for short, shown in links:
        text = text.replace(short, shown) if shown else text.replace(f" {short}", "").replace(short, "")
    link = f"https://x.com/{fields.get('author') or 'i'}/status/{number}" if str(number).isdecimal() else None
    reposted = _REPOSTED.match(text)
    return PlatformPost(text, id=number, link=link, repost_of=reposted and reposted[1], **fields)


def _retweet(post: PlatformPost, original: PlatformPost) -> PlatformPost:
    """A retweet's own text is cut, and opens with the original's author."""
    author = original.author or post.repost_of
    return post.reposting(replace(original, author=author), f"RT @{author}: " if author else "")


def _links_of(urls: Sequence[Json] | None, media: Sequence[Json] = ()) -> list[tuple[str, str]]:
    """Each short link with what people saw: the link itself or, for a picture or a video, nothing."""
    shown = {
        url["url"]: "" if "media_key" in url else url.get("expanded_url") or url["url"] for url in urls or ()
    }
    return list((shown | {one["url"]: "" for one in media if "url" in one}).items())


def _is_v1(item: Json, _: Surroundings) -> bool:
    text, whole = item.get("text"), item.get("full_text")
    has_both = isinstance(text, str) and isinstance(whole, str)
    if has_both and (text == whole or _is_cut_from(str(whole), str(text))):
        return True
    has_id_and_text = "id_str" in item and isinstance(text or whole, str)
    return has_id_and_text or any(isinstance(item.get(key), dict) for key in _ONLY_IN_V1)


def _is_cut_from(whole: str, text: str) -> bool:
    return "…" in text and whole.startswith(text.rpartition("…")[0])


def _read_v1(item: Json, _: Surroundings) -> PlatformPost | LeftOut:
    return v1_post(item) if item.keys() & {"text", "full_text"} else _NOTICE


def v1_post(item: Json) -> PlatformPost:
    whole = {**item, **(item.get("extended_tweet") or {})}
    # `entities` has only the first picture, and calls a video a photo.
    media = first(whole, "extended_entities.media", "entities.media") or []
    post = _tweet(
        item,
        first(whole, "full_text", "text") or "",
        _links_of(first(whole, "entities.urls"), media),
        pictures=[
            PostedPicture(first(one, "media_url_https", "media_url"), one.get("ext_alt_text"))
            for one in media
            if one.get("type", "photo") == "photo"
        ],
        quoted=v1_post(item["quoted_status"]).text if item.get("quoted_status") else None,
        author=first(item, "user.screen_name"),
        date=_iso_date(first(item, "created_at")),
    )
    return _retweet(post, v1_post(item["retweeted_status"])) if item.get("retweeted_status") else post


def _iso_date(date: Any) -> Any:
    """The API writes "Tue Jan 21 00:21:51 +0000 2025". A tool may have converted that."""
    return parsedate_to_datetime(date).isoformat() if _API_DATE.fullmatch(str(date)) else date


def _is_v2(item: Json, around: Surroundings) -> bool:
    is_page = any("includes" in one or first(one, "meta.result_count") for one in (item, around.page))
    post = item["data"] if isinstance(item.get("data"), dict) else item
    has_own_field = bool(post.keys() & _ONLY_IN_V2 or first(post, "attachments.media_keys"))
    return "id" in post and "text" in post and (is_page or has_own_field)


def _read_v2(item: Json, around: Surroundings) -> PlatformPost | LeftOut:
    if isinstance(item.get("data"), dict):  # A stream gives a page for each post.
        item, around = item["data"], Surroundings(around.file, item)
    return _v2_post(item, around.once(_includes)) if "text" in item else _NOTICE


def _includes(around: Surroundings) -> dict[tuple[str, str], Json]:
    """A page lists apart the pictures, users and other posts that its posts refer to."""
    keys = {"media": "media_key", "users": "id", "tweets": "id"}
    listed = around.page.get("includes") or {}
    return {(kind, one[key]): one for kind, key in keys.items() for one in listed.get(kind) or ()}


def _v2_post(item: Json, includes: dict[tuple[str, str], Json], depth: int = 2) -> PlatformPost:
    """twarc's flattened rows hold in place what a page lists apart. A retweet of a quote is two deep."""
    keys = first(item, "attachments.media_keys") or []
    media = first(item, "attachments.media") or [includes.get(("media", key), {}) for key in keys]
    author = item.get("author") or includes.get(("users", item.get("author_id", "")))
    referenced = {}
    for reference in item.get("referenced_tweets") or ():
        other = {**includes.get(("tweets", reference["id"]), {}), **reference}
        if "text" in other and depth and reference["type"] != "replied_to":
            referenced[reference["type"]] = _v2_post(other, includes, depth - 1)
    whole = item.get("note_tweet") or item
    post = _tweet(
        item,
        whole["text"] or "",
        _links_of(first(whole, "entities.urls")),
        pictures=[PostedPicture(one["url"], one.get("alt_text")) for one in media if one.get("url")],
        quoted=referenced["quoted"].text if "quoted" in referenced else None,
        author=first(author, "username"),
        date=first(item, "created_at"),
    )
    return _retweet(post, referenced["retweeted"]) if "retweeted" in referenced else post


def _is_twarc_csv(item: Json, around: Surroundings) -> bool:
    return around.is_table and _is_v2(item, around)


def _read_twarc_csv(item: Json, _: Surroundings) -> PlatformPost:
    """Here a retweet has the original's text, a line break is a backslash and an n, and links stay short."""
    text = item.get("text", "").replace("\\n", "\n")
    post = _v2_post({**item, "text": text, "referenced_tweets": None, "entities": None}, {})
    return replace(post, repost_of=item.get("retweeted_username") or post.repost_of)


def _is_snscrape(item: Json, _: Surroundings) -> bool:
    media = item["media"] if isinstance(item.get("media"), list) else []
    kinds = (str(first(one, "_type")) for one in (item, *media))
    return "renderedContent" in item or any(kind.startswith("snscrape.modules.twitter.") for kind in kinds)


def _read_snscrape(item: Json, around: Surroundings) -> PlatformPost:
    """twscrape writes the same objects, but sorts their media by kind."""
    media = item.get("media") or []
    photos = (
        media.get("photos", []) if isinstance(media, dict) else [one for one in media if "fullUrl" in one]
    )
    text, quoted = item["rawContent" if "rawContent" in item else "content"] or "", item.get("quotedTweet")
    links = {link["tcourl"]: link["url"] for link in item.get("links") or () if link.get("tcourl")}
    to_media = dict.fromkeys(_LAST_SHORT_LINK.findall(text) if photos else (), "")
    post = _tweet(
        item,
        text,
        (to_media | links).items(),
        pictures=[PostedPicture(first(one, "fullUrl", "url"), one.get("altText")) for one in photos],
        quoted=_read_snscrape(quoted, around).text if quoted and _has_text(quoted) else None,
        author=first(item, "user.username"),
        date=item.get("date"),
    )
    original = item.get("retweetedTweet")
    return _retweet(post, _read_snscrape(original, around)) if original and _has_text(original) else post


def _has_text(item: Json | None) -> bool:
    """A deleted post is only an id."""
    return first(item, "rawContent", "content") is not None


V1 = Platform(_is_v1, _read_v1, ("id_str", "full_text", "created_at", "truncated", "source"))
V2 = Platform(_is_v2, _read_v2, ("created_at",))
TWARC_CSV = Platform(_is_twarc_csv, _read_twarc_csv, ("created_at", "author.username", "retweeted_username"))
SNSCRAPE = Platform(
    _is_snscrape,
    _read_snscrape,
    ("_type", "id_str", "url", "rawContent", "renderedContent", "content", "source"),
)
