"""Tags of any common scheme as BIO."""

import re
from collections.abc import Mapping
from typing import Any

_TAG = re.compile(r"([BIESMLU])-(\S.*)|O", re.IGNORECASE)


def is_tag(text: str) -> bool:
    return bool(_TAG.fullmatch(text))


def bio_tag(tag: Any, names: str | None = None) -> str:
    """A BIO, IOB1, BIOES, BILOU or BMES tag as O, B- or I-. A number indexes the comma-separated `names`.

    An I- that opens an entity stays, so that strict scoring can see it. Training repairs it.
    """
    tag = str(tag).strip()
    if tag.isdecimal() and names:
        if int(tag) > names.count(","):
            raise ValueError(f"The tag {tag} is past the end of --tag-names.")
        tag = names.split(",")[int(tag)].strip()
    found = _TAG.fullmatch(tag.upper() if tag.islower() else tag)
    if not found:
        hint = " Say what numbered tags stand for with --tag-names." if tag.isdecimal() else ""
        raise ValueError(f"{tag[:60]!r} is not a tag such as O, B-PER or I-PER.{hint}")
    return f"{'B' if found[1] in 'BSUbsu' else 'I'}-{found[2]}" if found[1] else "O"


def rename_type(tag: str, renamed: Mapping[str, str]) -> str:
    name = renamed.get(tag[2:])
    return tag if name is None else "O" if name == "O" else tag[:2] + name
