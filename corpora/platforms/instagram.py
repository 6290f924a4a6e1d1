"""Instagram's export in JSON: its posts, reels and stories."""

from datetime import UTC, datetime

from ..pictures.files import looks_like_a_picture
from .shape import Json, Platform, PlatformPost, PostedPicture, Surroundings, first

FOLDERS_DEEP = 2  # The file lies at most this far under the export's root, from which its paths start.


def _media(item: Json) -> list[Json]:
    """A story is its own picture."""
    return item["media"] if isinstance(item.get("media"), list) else [item]


def _matches(item: Json, _: Surroundings) -> bool:
    return any(isinstance(one, dict) and one.keys() >= {"uri", "title"} for one in _media(item)) and (
        "media" in item or "creation_timestamp" in item
    )


def _read(item: Json, around: Surroundings) -> PlatformPost:
    """A post with one picture keeps its text and its time with that picture."""
    from ftfy import fix_encoding

    media = _media(item)
    title, seconds = (
        next(filter(None, (first(one, key) for one in (item, *media))), None)
        for key in ("title", "creation_timestamp")
    )
    return PlatformPost(
        fix_encoding(title or ""),
        [
            PostedPicture(_from_the_file(one["uri"], around))
            for one in media
            if looks_like_a_picture(one["uri"])
        ],
        date=seconds and datetime.fromtimestamp(seconds, UTC).isoformat(),
    )


def _from_the_file(uri: str, around: Surroundings) -> str:
    return around.local(*("../" * up + uri for up in range(FOLDERS_DEEP + 1))) or uri


EXPORT = Platform(_matches, _read, ("title", "creation_timestamp", "uri"))
