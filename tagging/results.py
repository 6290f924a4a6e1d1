"""What is known of a post after tagging, as the plain data that users get."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, TypedDict, get_type_hints

from torch import Tensor

from ..inputs.spans import CharSpan, in_characters
from ..inputs.tags import Span
from ..inputs.words import Offsets
from ..vision.scenes import Scene
from .picture_names import FoundName


class TextEntity(TypedDict):
    """`word` is `text[start:end]`, and `score` the probability of exactly this span and type."""

    entity_group: str
    score: float
    word: str
    start: int
    end: int


class Entity(TextEntity, total=False):
    """An entity with the keys that come with `in_pictures`, and with a list of names.

    Attributes:
        picture: An index into the post's pictures, whose writing `start` and `end` then index, or `None`.
        box: x0, y0, x1 and y1, in pixels of the upright picture. The text and supplied writing give none.
        name: The name in the list, or `None` for an entity that the model found.
    """

    picture: int | None
    box: list[int] | None
    name: str | None


def entity_fields(in_pictures: bool, has_list: bool = False) -> dict[str, Any]:
    """Every output takes its columns from here."""
    is_wanted = {"picture": in_pictures, "box": in_pictures, "name": has_list}
    return {name: kind for name, kind in get_type_hints(Entity).items() if is_wanted.get(name, True)}


@dataclass
class Tagged:
    """A post's result.

    Attributes:
        words: Where each word lies in `text`.
        spans: The entities, over words, with their scores.
        scenes: What the model was given of each picture.
        in_pictures: Whether the pictures' writing was tagged too.
        picture_names: The names that were found there.
        listed: With a list of names: those of `spans` that it gave, each with its name there.
        text_only: With `explain`: the result without the pictures.
        read_in_part: With `explain`: those of "context", "writing" and "captions" that were cut.
        gates: With `explain`: (layers, pictures, slots, stages).
        slot_attention: With `explain`: (words, pictures, slots).
        lacks_evidence: The model is an export that cannot say where its attention went.
    """

    text: str
    words: Offsets
    spans: dict[Span, float]
    scenes: list[Scene]
    in_pictures: bool = False
    picture_names: list[FoundName] = field(default_factory=list)
    text_only: "Tagged | None" = None
    gates: Tensor | None = None
    slot_attention: Tensor | None = None
    lacks_evidence: bool = False
    listed: dict[Span, str] | None = None
    read_in_part: Sequence[str] = ()

    @property
    def picture_error(self) -> str | None:
        """Why the post went without one or more of its pictures."""
        return " ".join(dict.fromkeys(str(scene.error) for scene in self.scenes if scene.error)) or None

    def char_spans(self) -> list[CharSpan]:
        return in_characters(self.spans, self.words)

    def entities(self) -> list[Entity]:
        """Those of the text, and then those of each picture."""
        entities = [
            Entity(entity_group=name, score=score, word=self.text[start:end], start=start, end=end)
            for (name, start, end), score in zip(self.char_spans(), self.spans.values(), strict=True)
        ]
        for entity in entities if self.in_pictures else ():
            entity["picture"] = entity["box"] = None
        entities += [
            Entity(
                entity_group=name.type,
                score=name.score,
                word=name.word,
                start=name.start,
                end=name.end,
                picture=name.picture,
                box=name.box,
            )
            for name in self.picture_names
        ]
        if self.listed is not None:
            names = [*map(self.listed.get, self.spans), *(name.listed_as for name in self.picture_names)]
            for entity, listed_as in zip(entities, names, strict=True):
                entity["name"] = listed_as
        return entities

    def result(self) -> list[Entity] | dict[str, Any]:
        """What a caller gets: the entities or, with `explain`, the evidence too."""
        return self.entities() if self.text_only is None else self._explanation(self.text_only)

    def _explanation(self, text_only: "Tagged") -> dict[str, Any]:
        """The entities with the evidence. The first picture's also stands at the top level."""
        pictures = [self._picture(index, scene) for index, scene in enumerate(self.scenes)]
        first = pictures[0] if pictures else self._picture(0, Scene(self.text))
        pairs = zip_longest(self.entities(), self.spans)
        return {
            "entities": [{**entity, **self._attention(span)} for entity, span in pairs],
            "entities_without_picture": text_only.entities(),
            **{name: value for name, value in first.items() if name != "error"},
            "pictures": pictures,
            "read_in_part": list(self.read_in_part),
        }

    def _picture(self, index: int, scene: Scene) -> dict[str, Any]:
        described = scene.description()
        regions = described["regions"] or []
        gates = None
        if self.gates is not None:
            has_choice, is_seen = self.gates.shape[3] > 1, self.gates[:, index : index + 1].any()
            gates = self.gates[:, index, : 1 + len(regions)].tolist() if has_choice and is_seen else None
        if self.in_pictures:
            described["writing_is_cut"] = scene.reading is not None and scene.reading.is_cut
        return described | {"regions": regions, "gates": gates, "error": scene.error and str(scene.error)}

    def _attention(self, span: Span | None) -> dict[str, Any]:
        """A name in a picture has no span of the text, and so no such evidence."""
        if span is None or self.lacks_evidence:  # Zeros would claim that the pictures drew no attention.
            return dict.fromkeys(["attention", "attended_region", "attended_picture"])
        by_picture = []
        for index, scene in enumerate(self.scenes):
            shares = [0.0] * len(scene.areas())
            if self.slot_attention is not None:
                shares = self.slot_attention[span.start : span.end, index, : len(shares)].mean(0).tolist()
            by_picture.append({"picture": shares[0], "regions": shares[1:]})
        first: dict[str, Any] = by_picture[0] if by_picture else {"picture": 0.0, "regions": []}
        return {
            "attention": first | {"pictures": by_picture},
            "attended_region": _largest(first["regions"]),
            "attended_picture": _largest([_total(shares) for shares in by_picture]),
        }


def _total(shares: dict[str, Any]) -> float:
    return shares["picture"] + sum(shares["regions"])


def _largest(shares: list[float]) -> int | None:
    return shares.index(max(shares)) if any(shares) else None
