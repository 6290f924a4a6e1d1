"""Says in plain words how the entities differ with and without a post's pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..tagging.results import Entity

NOTABLE_SHIFT = 0.1
"""The least difference between two scores that is worth a sentence."""


@dataclass(frozen=True)
class Change:
    """Some words, and the rest of a sentence that begins with them."""

    words: str
    account: str


def changes(found: Sequence["Entity"], text_only: Sequence["Entity"]) -> list[Change]:
    """One for each entity that was gained, lost, retyped, or scored notably otherwise, in order."""
    now, before = ({(e["start"], e["end"]): e for e in entities} for entities in (found, text_only))
    return [
        Change(entity["word"], account)
        for place, entity in sorted((before | now).items())
        if (account := _account(now.get(place), before.get(place)))
    ]


def _account(now: "Entity | None", before: "Entity | None") -> str | None:
    if now is None:
        return before and f"is no longer an entity. From the text alone it is {before['entity_group']}."
    if before is None:
        return f"is found as {now['entity_group']}. From the text alone it is no entity."
    if now["entity_group"] != before["entity_group"]:
        return f"is {now['entity_group']}. From the text alone it would be {before['entity_group']}."
    if abs(now["score"] - before["score"]) >= NOTABLE_SHIFT:
        trend = "more" if now["score"] > before["score"] else "less"
        scores = f"{now['score']:.0%}, against {before['score']:.0%} from the text alone"
        return f"stays {now['entity_group']}, and the model is {trend} sure: {scores}."
    return None
