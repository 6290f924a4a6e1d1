"""Telegram Desktop's `result.json`, of one chat or of a whole account."""

from .shape import Json, LeftOut, Platform, PlatformPost, PostedPicture, Surroundings, as_id, first


def _matches(item: Json, around: Surroundings) -> bool:
    return item.get("type") in ("message", "service") and "text" in item and "messages" in around.page


def _read(message: Json, around: Surroundings) -> PlatformPost | LeftOut:
    """Formatted text is a list of parts. A picture that was sent uncompressed is a file."""
    if message["type"] != "message":
        return LeftOut("service messages")
    parts = message["text"] if isinstance(message["text"], list) else [message["text"]]
    is_picture_file = str(message.get("mime_type")).startswith("image/") and "media_type" not in message
    picture = first(message, "file" if is_picture_file else "photo")
    return PlatformPost(
        "".join(part if isinstance(part, str) else part["text"] for part in parts),
        [PostedPicture(picture)] if picture else [],
        id=as_id(message.get("id")),
        author=message.get("from"),
        date=message.get("date"),
        repost_of=message.get("forwarded_from"),
        chat=around.page.get("name"),
    )


EXPORT = Platform(
    _matches,
    _read,
    ("type", "from", "forwarded_from", "date_unixtime", "photo", "file", "file_name", "thumbnail"),
)
