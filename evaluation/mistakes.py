"""Sorts a post's errors into four kinds, and says which of them its pictures mended or caused."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from ..inputs.spans import CharSpan


class Kind(StrEnum):
    """The kinds of mistake."""

    MISSED = "missed"
    SPURIOUS = "spurious"
    WRONG_TYPE = "wrong type"
    WRONG_BOUNDARY = "wrong boundary"

    @property
    def slug(self) -> str:
        return self.replace(" ", "-")


@dataclass(frozen=True)
class Mistake:
    """A gold entity that was not found exactly, or a found one that touches no gold entity.

    Attributes:
        span: That entity.
        found: All that the model found there.
    """

    kind: Kind
    span: CharSpan
    found: tuple[CharSpan, ...]

    @property
    def place(self) -> tuple[int, int]:
        return self.span.start, self.span.end

    @property
    def types(self) -> list[str]:
        """The gold type, if there is one, and then those found. None stands twice."""
        return list(dict.fromkeys(span.type for span in (self.span, *self.found)))


def find_mistakes(gold: Sequence[CharSpan], found: Sequence[CharSpan]) -> list[Mistake]:
    """One mistake for each gold entity that is not among `found`, and one for each spurious entity."""
    right = set(gold) & set(found)
    lost, wrong = ([span for span in spans if span not in right] for spans in (gold, found))
    mistakes = []
    for wanted in lost:
        touching = tuple(span for span in wrong if span.start < wanted.end and wanted.start < span.end)
        mistakes.append(Mistake(_kind(wanted, touching), wanted, touching))
    explained = {span for mistake in mistakes for span in mistake.found}
    mistakes += [Mistake(Kind.SPURIOUS, span, (span,)) for span in wrong if span not in explained]
    return sorted(mistakes, key=lambda mistake: mistake.place)


def _kind(wanted: CharSpan, touching: tuple[CharSpan, ...]) -> Kind:
    if not touching:
        return Kind.MISSED
    has_same_edges = (touching[0].start, touching[0].end) == (wanted.start, wanted.end)
    return Kind.WRONG_TYPE if has_same_edges else Kind.WRONG_BOUNDARY


def only_in(these: Sequence[Mistake], others: Sequence[Mistake]) -> list[Mistake]:
    """Those of `these` at whose place `others` has no mistake. One error in another's stead is no change."""
    places = {mistake.place for mistake in others}
    return [mistake for mistake in these if mistake.place not in places]


@dataclass
class Confusion:
    """What became of each gold entity, and what was spurious.

    Attributes:
        exact: Entities with the right edges, by gold type and found type.
        other: The other mistakes, by kind and by the type of their `span`.
    """

    exact: Counter[tuple[str, str]] = field(default_factory=Counter)
    other: Counter[tuple[Kind, str]] = field(default_factory=Counter)

    def add(self, gold: Sequence[CharSpan], mistakes: Sequence[Mistake]) -> None:
        lost = {mistake.span for mistake in mistakes}
        self.exact.update((span.type, span.type) for span in gold if span not in lost)
        for mistake in mistakes:
            if mistake.kind is Kind.WRONG_TYPE:
                self.exact[mistake.span.type, mistake.found[0].type] += 1
            else:
                self.other[mistake.kind, mistake.span.type] += 1
