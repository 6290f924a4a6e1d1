"""Bluesky: the feeds and searches of its API."""

from .shape import Json, Platform, PlatformPost, PostedPicture, Surroundings, first


def _matches(item: Json, _: Surroundings) -> bool:
    is_post = str(first(item, "post.uri", "uri")).startswith("at://")
    return is_post and first(item, "post.record", "record") is not None


def _read(item: Json, _: Surroundings) -> PlatformPost:
    """A feed wraps each post, to say who reposted it."""
    view = item.get("post", item)
    author, reposter = first(view, "author.handle", "author.did"), first(item, "reason.by.handle")
    images = first(view, "embed.images", "embed.media.images") or []
    return PlatformPost(
        view["record"]["text"],
        [PostedPicture(image["fullsize"], image.get("alt")) for image in images],
        quoted=first(view, "embed.record.value.text", "embed.record.record.value.text"),
        id=view["uri"],
        author=reposter or author,
        date=first(item, "reason.indexedAt") or first(view, "record.createdAt"),
        link=author and f"https://bsky.app/profile/{author}/post/{view['uri'].rpartition('/')[2]}",
        repost_of=reposter and author,
    )


FEED = Platform(_matches, _read, ("uri", "cid", "indexedAt"))
