"""How two sets of entities differ. A Space runs this file too, so it imports nothing of MVPN."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..tagging.results import Entity

NOTABLE_SHIFT = 0.1
"""The least difference between two scores that is worth a sentence."""


@dataclass(frozen=True)
class Change:
    """What a post's pictures did to some words.

    Attributes:
        sentence: The rest of a sentence that begins with those words.
    """

    words: str
    sentence: str


def changes(found: Sequence["Entity"], text_only: Sequence["Entity"]) -> list[Change]:
    """One for each entity that was gained, lost, retyped, or scored notably otherwise, in order."""
    now, before = (
        {(e["start"], e["end"]): e for e in entities if e.get("picture") is None}
        for entities in (found, text_only)
    )
    return [
        Change(entity["word"], sentence)
        for place, entity in sorted((before | now).items())
        if (sentence := _sentence(now.get(place), before.get(place)))
    ]


def _sentence(now: "Entity | None", before: "Entity | None") -> str | None:
    if now is None:
        return before and f"is no longer an entity. With no picture it is {before['entity_group']}."
    if before is None:
        return f"is found as {now['entity_group']}. With no picture it is no entity."
    if now["entity_group"] != before["entity_group"]:
        return f"is {now['entity_group']}. With no picture it would be {before['entity_group']}."
    if abs(now["score"] - before["score"]) >= NOTABLE_SHIFT:
        trend = "more" if now["score"] > before["score"] else "less"
        scores = f"{now['score']:.0%}, against {before['score']:.0%} with no picture"
        return f"stays {now['entity_group']}, and the model is {trend} sure: {scores}."
    return None
