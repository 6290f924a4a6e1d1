"""`mvpn predict --explain`: the result of `tagger(post, explain=True)` as a few lines to read."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..evaluation.changes import changes

Found = Mapping[str, Any]


def summarise(explained: Mapping[str, Any], names: Sequence[str] = ()) -> str:
    """The entities, what the pictures changed, and what the model had of each. `names` are the pictures'."""
    entities, pictures = explained["entities"], explained["pictures"]
    width = max((len(_quoted(entity["word"])) for entity in entities), default=0)
    lines = ["Entities" if entities else "No entities."]
    lines += [f"  {_quoted(entity['word']):<{width}}  {_type_and_score(entity)}" for entity in entities]
    lines += [f"The model read only the start of the {name}." for name in explained["read_in_part"]]
    if not pictures:
        return "\n".join([*lines, "", "No picture was used."])

    subject = "picture" if len(pictures) == 1 else "pictures"
    changed = changes(entities, explained["entities_without_picture"])
    has_own = any(entity.get("picture") is not None for entity in entities)
    same = f"With no picture, the entities{' in the text' if has_own else ''} are the same."
    lines += ["", f"What the {subject} changed" if changed else same]
    lines += [f"  {_quoted(change.words)} {change.sentence}" for change in changed]
    for index, picture in enumerate(pictures):
        name = f": {names[index]}" if len(names) == len(pictures) else ""
        lines += ["", f"Picture {index + 1}{name}"]
        lines += [f"  {title:<10} {value}" for title, value in _evidence(picture)]
    return "\n".join(lines)


def _evidence(picture: Found) -> Iterator[tuple[str, str]]:
    if picture["error"]:
        yield "problem", picture["error"]
    if picture["caption"]:
        yield "caption", _quoted(picture["caption"])
    for number, region in enumerate(picture["regions"], 1):
        caption = [_quoted(region["caption"])] if region["caption"] else []
        box = [f"at {[round(edge) for edge in region['box']]}"] if region["box"] else []
        yield f"region {number}", " ".join(caption + box)
    if picture["writing"] is not None:
        yield "writing", _quoted(picture["writing"]) if picture["writing"].strip() else "none found"
    if picture["relevance"] is not None:
        yield "relevance", f"{picture['relevance']:.2f}"


def _type_and_score(entity: Found) -> str:
    place = "" if entity.get("picture") is None else f" in picture {entity['picture'] + 1}"
    place += f" at {entity['box']}" if entity.get("box") else ""
    return f"{entity['entity_group']} ({entity['score']:.2f}){place}"


def _quoted(text: str) -> str:
    return f'"{" ".join(text.split())}"'
