"""BIO tags and the entity spans that they stand for."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple


class Span(NamedTuple):
    """An entity over words `start` to `end`, end exclusive."""

    type: str
    start: int
    end: int


def bio_labels(types: Iterable[str]) -> list[str]:
    return ["O", *(f"{prefix}-{name}" for name in sorted(set(types)) for prefix in "BI")]


def types_of(tags: Iterable[str]) -> list[str]:
    """The entity types that tags or labels name, sorted."""
    return sorted({tag[2:] for tag in tags} - {""})


def check_labels(labels: Sequence[str]) -> None:
    known = set(labels)
    for label in labels:
        if label != "O" and not (label[:2] in ("B-", "I-") and f"B-{label[2:]}" in known):
            raise ValueError(
                f"{label!r} does not fit a BIO label set. Pass id2label with O, and B-TYPE and I-TYPE "
                "for each entity type."
            )
    if "O" not in known or len(known) < len(labels):
        raise ValueError(f"A label set needs O, and each label once; got {list(labels)}.")


def may_follow(previous: str, tag: str) -> bool:
    """Whether BIO allows `tag` after `previous`. The start of a text counts as O."""
    return not tag.startswith("I-") or previous[2:] == tag[2:]


def repair(tags: Sequence[str]) -> list[str]:
    """Turn each I- that opens an entity into B-, as CoNLL scoring reads it."""
    return [
        tag if may_follow(previous, tag) else f"B-{tag[2:]}"
        for previous, tag in zip(["O", *tags], tags, strict=False)
    ]


def spans_of(tags: Sequence[str]) -> list[Span]:
    spans = []
    for index, tag in enumerate(repair(tags)):
        if tag.startswith("B-"):
            spans.append(Span(tag[2:], index, index + 1))
        elif tag.startswith("I-"):
            spans[-1] = Span(tag[2:], spans[-1].start, index + 1)
    return spans


def without_overlaps(best_first: Iterable[Span]) -> list[Span]:
    """The spans that share no word with a better one, in the order of the text."""
    kept, taken = [], set[int]()
    for span in best_first:
        if taken.isdisjoint(words := range(span.start, span.end)):
            taken.update(words)
            kept.append(span)
    return sorted(kept, key=lambda span: span.start)


def tags_of(spans: Iterable[Span], length: int) -> list[str]:
    tags = ["O"] * length
    for name, start, end in spans:
        tags[start:end] = [f"B-{name}"] + [f"I-{name}"] * (end - start - 1)
    return tags


@lru_cache(maxsize=8)
def _ids_by_tag(labels: tuple[str, ...]) -> dict[str | int, int]:
    """Remembered, because with hundreds of labels it costs far more than looking up a post's tags."""
    ids: dict[str | int, int] = {label: index for index, label in enumerate(labels)}
    return ids | {index: index for index in range(len(labels))}


def label_ids(tags: Sequence[str | int], labels: Sequence[str]) -> list[int]:
    """The ids of repaired gold tags. Integer tags, as in a `ClassLabel` column, index `labels`."""
    ids = _ids_by_tag(tuple(labels))
    try:
        return [ids[tag] for tag in repair([labels[ids[tag]] for tag in tags])]
    except KeyError as error:
        raise ValueError(
            f"The tag {error} is not among the model's labels ({', '.join(labels)}). "
            "Load the model with id2label set to your labels."
        ) from None
