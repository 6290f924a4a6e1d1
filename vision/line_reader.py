"""Finds a picture's lines of text and reads them, with RapidOCR's two networks."""

import math
from typing import Any

import numpy as np
import regex
from PIL import Image

from ..inputs.turns import pause
from .pictures import Picture
from .writing import Line

STRIDE = 32
# The detector sees a picture at about a side squared pixels.
GLANCE_SIDE, MAX_SIDE = 480, 2048
MAX_ENLARGEMENT = 3
MIN_SCREEN_SCALE = 0.5
LEGIBLE_HEIGHT = 16  # Of a line's box, in the pixels that the detector sees.
FLAT_SHARE = 0.7  # A screenshot has at least this share of pixels that equal their neighbours.
LINE_HEIGHT, MAX_LINE_LENGTH = 48, 100  # The second is in heights.
STRETCH = 1.25  # The recogniser tells narrow letters apart better in a wider line.
MAX_TOTAL_LENGTH = 1500  # In heights: about 5,000 letters.
SURE = 0.9  # A line that is read with less confidence is also tried upside down.

_RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
_RUN = regex.compile(r"[\p{Latin}\d]+(?:[ .,:/-][\p{Latin}\d]+)*|.", regex.DOTALL)


class LineReader:
    """Spends little on a photo without writing, and on any other picture what its letters need.

    Args:
        detector, recogniser: RapidOCR's `TextDetector` and `TextRecognizer`.
        search_side: A picture with writing is searched at about this many pixels squared.
    """

    def __init__(self, detector: Any, recogniser: Any, search_side: int) -> None:
        self._detector, self._recogniser, self._search_side = detector, recogniser, search_side

    def __call__(self, picture: Picture) -> tuple[list[Line], bool]:
        """The lines, and whether some were left unread. The largest are read first."""
        image = picture.image
        lines: list[Line] = []
        total = 0.0
        for corners in sorted(self._find(image), key=lambda corners: -_sides(corners)[1]):
            length, height = _sides(corners)
            total += min(length / height, MAX_LINE_LENGTH)
            if total > MAX_TOTAL_LENGTH:
                return lines, True
            pause()
            lines.append(self._read_either_way(image, corners, np.divide(picture.size, image.size)))
        return lines, False

    def _find(self, image: Image.Image) -> list[np.ndarray]:
        """A glance shows whether there is writing, and how small. A closer search then finds its lines."""
        own_side = math.sqrt(image.width * image.height)
        usual = min(self._search_side / own_side, MAX_ENLARGEMENT)
        finest = max(min(MAX_SIDE / own_side, 1), usual)
        glance = min(GLANCE_SIDE / own_side, usual)
        if usual < 1 and _is_flat(image):  # A screenshot's letters may be too small to show at a glance.
            glance = min(max(usual, MIN_SCREEN_SCALE), finest)
        glimpsed = self._search(image, glance)
        if not glimpsed:
            return []
        height = np.median([_sides(corners)[1] for corners in glimpsed])
        closer = min(max(usual, LEGIBLE_HEIGHT / height), finest)
        if closer < 1.2 * glance:
            return glimpsed
        found = self._search(image, closer)
        # From close up, the largest letters are missed.
        return found + [corners for corners in glimpsed if not any(_overlap(corners, one) for one in found)]

    def _search(self, image: Image.Image, scale: float) -> list[np.ndarray]:
        """Each line's corners (4, 2), with a long side first."""
        pause()
        width, height = (max(round(side * scale / STRIDE), 1) * STRIDE for side in image.size)
        likelihoods = self._detector.session(
            _as_input(image.resize((width, height), Image.Resampling.BICUBIC))
        )
        boxes, _ = self._detector.postprocess_op(likelihoods, (image.height, image.width))
        return [_lying(np.array(corners, float)) for corners in boxes]

    def _read_either_way(self, image: Image.Image, corners: np.ndarray, scale: np.ndarray) -> Line:
        line = self._read(image, corners, scale)
        length, height = _sides(corners)
        if line.confidence >= SURE or length < 2 * height:
            return line
        turned = self._read(image, np.roll(corners, 2, axis=0), scale)
        return turned if turned.confidence >= SURE and len(turned.text) >= len(line.text) else line

    def _read(self, image: Image.Image, corners: np.ndarray, scale: np.ndarray) -> Line:
        """Read one line at its own length. Padded to a batch's, it would cost more and depend on it."""
        length, height = _sides(corners)
        width = round(STRETCH * LINE_HEIGHT * min(max(length / height, 1), MAX_LINE_LENGTH))
        steps = self._recogniser.session(_as_input(_straightened(image, corners, width)))[
            0
        ]  # (steps, letters)
        best = steps.argmax(1)
        # CTC: 0 is no letter, and a letter may last several steps.
        kept = np.flatnonzero((best != 0) & (best != np.concatenate([[0], best[:-1]])))
        letters = [self._recogniser.postprocess_op.character[index] for index in best[kept]]
        filled = [place for place, letter in enumerate(letters) if not letter.isspace()]
        kept_range = slice(filled[0], filled[-1] + 1) if filled else slice(0)
        kept, letters = kept[kept_range], letters[kept_range]
        kept = np.repeat(kept, list(map(len, letters)))
        text = "".join(letters)
        order = logical_order(text)
        kept = kept[order]
        return Line(
            "".join(text[place] for place in order),
            (corners * scale).round(1).tolist(),
            ((kept + 0.5) / len(best)).round(4).tolist(),
            steps[kept, best[kept]].astype(float).round(3).tolist(),
        )


def logical_order(seen: str) -> list[int]:
    """The recogniser reads from left to right. Arabic runs the other way, but for Latin and digits."""
    if len(_RIGHT_TO_LEFT.findall(seen)) <= len(seen) / 3:
        return list(range(len(seen)))
    runs = [range(*run.span()) for run in _RUN.finditer(seen)]
    return [place for run in reversed(runs) for place in run]


def _sides(corners: np.ndarray) -> tuple[float, float]:
    """A line's length and height."""
    return max(math.dist(corners[0], corners[1]), 1), max(math.dist(corners[0], corners[3]), 1)


def _lying(corners: np.ndarray) -> np.ndarray:
    """A box that stands on end is read from its top down."""
    length, height = _sides(corners)
    return np.roll(corners, -1, axis=0) if height >= 1.5 * length else corners


def _overlap(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether their upright extents share a third of the smaller one."""
    shared = np.minimum(first.max(0), second.max(0)) - np.maximum(first.min(0), second.min(0))
    return shared.clip(min=0).prod() > min(np.ptp(first, axis=0).prod(), np.ptp(second, axis=0).prod()) / 3


def _is_flat(image: Image.Image) -> bool:
    rows = np.asarray(image.resize((image.width, 64), Image.Resampling.NEAREST).convert("L"))
    return bool((rows[:, 1:] == rows[:, :-1]).mean() >= FLAT_SHARE)


def _straightened(image: Image.Image, corners: np.ndarray, width: int) -> Image.Image:
    """The line, level and `LINE_HEIGHT` high. Cut out at its own size first, so that no stroke is skipped."""
    length, height = _sides(corners)
    quad = corners[[0, 3, 2, 1]].ravel().tolist()
    cut = image.transform(
        (round(length), round(height)), Image.Transform.QUAD, quad, Image.Resampling.BICUBIC
    )
    return cut.resize((width, LINE_HEIGHT), Image.Resampling.BILINEAR)


def _as_input(image: Image.Image) -> np.ndarray:
    """(1, 3, height, width) from -1 to 1, with blue first."""
    return np.asarray(image).transpose(2, 0, 1)[None, ::-1] / np.float32(127.5) - 1
