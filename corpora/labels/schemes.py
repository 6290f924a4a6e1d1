"""Tags of any common scheme as BIO."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

_PREFIXED = re.compile(r"(?P<mark>[BIESMLU](?=[-_])|[biesmlu](?=-))[-_](?P<type>\S.*)")
_SUFFIXED = re.compile(r"(?P<type>\S+)[-_](?P<mark>[BIESMLU])")
_BARE = re.compile(r"(?![BI]\b|[BI]_)[^\W\d_].+")


class Tag(NamedTuple):
    """A tag of any scheme.

    Attributes:
        mark: O, B or I. It is empty in the IO scheme, where a tag is only a type.
        is_last: Whether it says that its entity ends here, as E-, L-, S- and U- do.
    """

    mark: str
    type: str = ""
    is_last: bool = False


def marked_tag(text: str) -> Tag | None:
    """O, or a type with its mark before or after it. Anything else is `None`."""
    if text in ("O", "o"):
        return Tag("O")
    if found := _PREFIXED.fullmatch(text) or _SUFFIXED.fullmatch(text):
        mark, name = found["mark"].upper(), found["type"].upper() if text.islower() else found["type"]
        return Tag("B" if mark in "BSU" else "I", name, is_last=mark in "ELSU")
    return None


def is_tag(text: str) -> bool:
    """Whether `text` is O, or a type with its mark. A type alone could be any word."""
    return marked_tag(text) is not None


def type_name(text: str) -> str:
    """An accent can be stored in two ways, which must not make two types."""
    return unicodedata.normalize("NFC", text.strip())


@lru_cache(4096)
def parse_tag(tag: str, names: str | None = None) -> Tag:
    """A BIO, IOB1, BIOES, BILOU, BMES or IO tag. A number indexes the comma-separated `names`."""
    tag = type_name(tag)
    if tag.isdecimal() and names:
        if int(tag) > names.count(","):
            raise ValueError(f"The tag {tag} is past the end of --tag-names.")
        tag = names.split(",")[int(tag)].strip()
    if marked := marked_tag(tag):
        return marked
    if _BARE.fullmatch(tag):
        return Tag("", tag)
    hint = " Say what numbered tags stand for with --tag-names." if tag.isdecimal() else ""
    raise ValueError(f"{tag[:60]!r} is not a tag such as O, B-PER or I-PER.{hint}")


class TagReader:
    """Reads the tags of one file, which has to keep to one scheme."""

    def __init__(self, names: str | None) -> None:
        self._names = names
        self._marked: str | None = None
        self._bare: str | None = None
        self._has_outside = False

    def bio(self, values: Iterable[Any]) -> list[str]:
        """An I- that opens an entity stays, so that strict scoring can see it. Training repairs it."""
        tags, previous = [], Tag("O")
        for value in values:
            tag = parse_tag(str(value), self._names)
            self._note(tag, str(value))
            mark = tag.mark or ("I" if tag == previous else "B")
            tags.append("O" if mark == "O" else f"{mark}-{tag.type}")
            previous = tag
        return tags

    @property
    def has_read_tags(self) -> bool:
        return bool(self._marked or self._bare or self._has_outside)

    def finish(self) -> None:
        """Words without any O among them are no tags: they may be hashtags, or parts of speech."""
        if self._bare and not self._has_outside:
            raise ValueError(f"{self._bare!r} is not a tag such as O, B-PER or I-PER. Check --tags-column.")

    def _note(self, tag: Tag, spelling: str) -> None:
        if tag.mark == "O":
            self._has_outside = True
        elif tag.mark:
            self._marked = spelling
        else:
            self._bare = spelling
        if self._marked and self._bare:
            raise ValueError(
                f"{self._bare[:60]!r} is not a tag such as {self._marked}, which this file also has."
            )
