"""The one shape that every platform's posts are mapped onto, and what a mapping has to work with."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

Json = Mapping[str, Any]
T = TypeVar("T")


class PostedPicture(NamedTuple):
    """A picture's URL, or its path from the export's file, with its alt text."""

    address: str
    alt_text: str | None = None


@dataclass(frozen=True)
class PlatformPost:
    """A post as people saw it.

    Attributes:
        text: Whole, and without markup, escapes or mojibake.
        quoted: The text of the post that it quotes.
        date: In ISO 8601.
        repost_of: For a repost, the original's author.
        chat: The chat or channel that it was sent to.
    """

    text: str
    pictures: Sequence[PostedPicture] = ()
    quoted: str | None = None
    id: str | None = None
    author: str | None = None
    date: str | None = None
    link: str | None = None
    repost_of: str | None = None
    chat: str | None = None

    def reposting(self, original: "PlatformPost", prefix: str = "") -> Self:
        """This post's id, author, date and link, with the content of `original`."""
        return replace(
            self,
            text=prefix + original.text,
            pictures=original.pictures or self.pictures,
            quoted=original.quoted,
            repost_of=original.author,
        )


class LeftOut(NamedTuple):
    """Stands for an item that is no post to tag, and says what it is."""

    reason: str


@dataclass
class Surroundings:
    """What lies around a post: its file, and the object that lists it, such as a page of an API."""

    file: Path
    page: Json
    is_table: bool = False
    _known: dict[object, Any] = field(default_factory=dict)

    def once(self, look_up: Callable[["Surroundings"], T]) -> T:
        """The result of `look_up`, which runs only for the first post that needs it."""
        if look_up not in self._known:
            self._known[look_up] = look_up(self)
        return self._known[look_up]

    def local(self, *paths: str) -> str | None:
        """The first of these paths from the file's folder that is a file."""
        return next((path for path in paths if (self.file.parent / path).is_file()), None)


class Platform(NamedTuple):
    """A layout of posts.

    Attributes:
        matches: Whether an item shows that its file has this layout.
        read: Maps an item.
        replaces: The item's plain fields that the mapped post stands for, and that need not come along.
    """

    matches: Callable[[Json, Surroundings], bool]
    read: Callable[[Json, Surroundings], PlatformPost | LeftOut]
    replaces: tuple[str, ...]


def first(item: Any, *paths: str) -> Any:
    """The value at the first of these dotted paths that has one."""
    for path in paths:
        value = item
        for key in path.split("."):
            value = value.get(key) if isinstance(value, Mapping) else None
        if value is not None and value != "":
            return value
    return None


def as_id(value: Any) -> str | None:
    """As text, since a float would round it."""
    return None if value is None else str(value)
