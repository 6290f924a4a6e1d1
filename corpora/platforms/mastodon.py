"""Mastodon: the statuses of its API, and the `outbox.json` of an account's archive."""

import re
from urllib.parse import urlsplit

from selectolax.lexbor import LexborHTMLParser

from .shape import Json, LeftOut, Platform, PlatformPost, PostedPicture, Surroundings, as_id, first

_DIRECT = LeftOut("direct messages")
_BOOST = LeftOut("boosts, of which the archive has only a link")
_MEDIA_FOLDER = "media_attachments/"
_PUBLIC_OR_FOLLOWERS = re.compile(r"(^|[#:])Public$|/followers$")


def _shown_text(warning: str | None, content: str | None) -> str:
    """The content warning, which is plain text, and then the content, which is HTML."""
    page = LexborHTMLParser(content or "")
    for hidden in page.css(".quote-inline, script, style"):
        hidden.decompose()
    for selector, gap in (("br, li", "\n"), ("p, div, blockquote, pre, ul, ol, h1, h2, h3, h4", "\n\n")):
        for node in page.css(selector):
            node.insert_after(gap)
    text = "\n\n".join(filter(None, [warning, page.body.text() if page.body else None]))
    return re.sub(r"\n{3,}", "\n\n", text).strip()


def _is_status(item: Json, _: Surroundings) -> bool:
    return "content" in item and isinstance(item.get("media_attachments"), list)


def _read_status(status: Json, _: Surroundings) -> PlatformPost | LeftOut:
    return _DIRECT if status.get("visibility") == "direct" else _status(status)


def _status(status: Json) -> PlatformPost:
    quoted = first(status, "quote.quoted_status")
    post = PlatformPost(
        _shown_text(status.get("spoiler_text"), status["content"]),
        [
            PostedPicture(first(one, "url", "remote_url"), one.get("description"))
            for one in status.get("media_attachments") or ()
            if one.get("type") == "image"
        ],
        quoted=_status(quoted).text if quoted else None,
        id=as_id(status.get("id")),
        author=first(status, "account.acct"),
        date=status.get("created_at"),
        link=first(status, "url", "reblog.url", "uri"),
    )
    return post.reposting(_status(status["reblog"])) if status.get("reblog") else post


def _is_activity(item: Json, _: Surroundings) -> bool:
    return item.get("type") in ("Create", "Announce") and "object" in item


def _read_activity(activity: Json, around: Surroundings) -> PlatformPost | LeftOut:
    note = activity["object"]
    if not isinstance(note, dict):
        return _BOOST
    audience = [*note.get("to", ()), *note.get("cc", ())]
    if "to" in note and not any(map(_PUBLIC_OR_FOLLOWERS.search, audience)):
        return _DIRECT
    return PlatformPost(
        _shown_text(note.get("summary"), note.get("content")),
        [
            PostedPicture(_in_the_archive(one["url"], around), one.get("name"))
            for one in note.get("attachment") or ()
            if str(one.get("mediaType")).startswith("image/")
        ],
        id=note.get("id") and note["id"].rpartition("/")[2],
        author=_handle(note),
        date=note.get("published"),
        link=note.get("url"),
    )


def _in_the_archive(url: str, around: Surroundings) -> str:
    """A server may put the name of its storage before the archive's own folder."""
    _, folder, rest = url.partition(_MEDIA_FOLDER)
    is_whole_url = bool(urlsplit(url).scheme)
    return folder + rest if folder and (not is_whole_url or around.local(folder + rest)) else url


def _handle(note: Json) -> str | None:
    found = re.fullmatch(r"https?://([^/]+)/(?:@|users/)([^/]+).*", first(note, "url", "attributedTo") or "")
    return found and f"{found[2]}@{found[1]}"


STATUSES = Platform(_is_status, _read_status, ("content", "spoiler_text", "created_at", "url", "uri"))
OUTBOX = Platform(_is_activity, _read_activity, ("type", "actor", "published"))
