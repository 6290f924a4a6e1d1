"""The writing in a picture: its lines in reading order, and where each letter stands."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

Point = tuple[float, float]


@dataclass(frozen=True)
class Line:
    """A run of letters that OCR read in one piece.

    Attributes:
        corners: In pixels of the upright picture: top left, top right, bottom right and bottom left, as one
            who reads the line sees them.
        places: The middle of each letter, as a share of the line's length.
        confidences: The recogniser's probability for each letter.
    """

    text: str
    corners: Sequence[Point]
    places: Sequence[float]
    confidences: Sequence[float]

    @property
    def confidence(self) -> float:
        return sum(self.confidences) / max(len(self.confidences), 1)

    def outline(self, start: int, end: int) -> np.ndarray:
        """The corners (4, 2) of `text[start:end]`."""
        letter = np.ptp(self.places) / (len(self.text) - 1) if len(self.text) > 1 else 1
        places = self.places[start:end]
        first, last = max(min(places) - letter / 2, 0), min(max(places) + letter / 2, 1)
        top_left, top_right, bottom_right, bottom_left = np.array(self.corners)
        edges = ((top_left, top_right), (bottom_left, bottom_right))
        return np.array([left + share * (right - left) for left, right in edges for share in (first, last)])


@dataclass(frozen=True)
class Writing:
    """What OCR read in a picture.

    Attributes:
        text: The lines, with an empty line between two blocks.
        starts: Where each of `lines` begins in `text`.
        is_cut: The picture has more text than OCR's bound, and its smallest lines were left unread.
        size: The upright picture's width and height. Supplied writing has neither that nor lines.
    """

    text: str
    lines: Sequence[Line] = ()
    starts: Sequence[int] = ()
    is_cut: bool = False
    size: tuple[int, int] | None = None

    def box(self, start: int, end: int) -> list[int] | None:
        """The extent of `text[start:end]`, such as a word or a name."""
        outlines = [line.outline(first, last) for line, first, last in self._parts(start, end)]
        if not outlines:
            return None
        corners = np.concatenate(outlines)
        edges = np.concatenate([np.floor(corners.min(0)), np.ceil(corners.max(0))])
        return edges.clip(0, np.tile(self.size or (np.inf, np.inf), 2)).astype(int).tolist()

    def confidence(self, start: int, end: int) -> float:
        """How likely it is that each letter of `text[start:end]` was read rightly."""
        return math.prod(
            line.confidences[place]
            for line, first, last in self._parts(start, end)
            for place in range(first, last)
            if line.text[place].isalnum()
        )

    def _parts(self, start: int, end: int) -> Iterator[tuple[Line, int, int]]:
        """Each line that `text[start:end]` touches, with the offsets within that line."""
        for line, offset in zip(self.lines, self.starts, strict=True):
            first, last = max(start - offset, 0), min(end - offset, len(line.text))
            if first < last:
                yield line, first, last

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        return replace(cls(**values), lines=[Line(**line) for line in values["lines"]])
