"""Cuts a picture's lines of text out, and reads them with RapidOCR's recogniser."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import regex
from PIL import Image

from .line_finder import Corners, as_input, sides
from .pictures import Picture, Size
from .writing import Line

LINE_HEIGHT, MAX_LINE_LENGTH = 48, 100  # The second is in heights.
STRETCH = 1.25  # The recogniser tells narrow letters apart better in a wider line.
MAX_TOTAL_LENGTH = 1500  # In heights: about 5,000 letters.
SURE = 0.9  # A line that is read with less confidence is also tried upside down.

_RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
_RUN = regex.compile(r"[\p{Latin}\d]+(?:[ .,:/-][\p{Latin}\d]+)*|.", regex.DOTALL)


class Strip(NamedTuple):
    """A line, level and `LINE_HEIGHT` high, and its corners in the full pixels of its picture."""

    image: Image.Image
    corners: Corners

    def upside_down(self) -> "Strip":
        return Strip(self.image.transpose(Image.Transpose.ROTATE_180), np.roll(self.corners, 2, axis=0))


class CutPicture(NamedTuple):
    """The strips of a picture of `size`. If `is_cut`, it has more, and smaller ones."""

    strips: list[Strip]
    size: Size
    is_cut: bool


def cut_out(picture: Picture, lines: Sequence[Corners]) -> CutPicture:
    """The largest lines, up to `MAX_TOTAL_LENGTH`."""
    scale = np.divide(picture.size, picture.image.size)
    strips: list[Strip] = []
    total = 0.0
    for corners in sorted(lines, key=lambda corners: -sides(corners)[1]):
        length, height = sides(corners)
        total += min(length / height, MAX_LINE_LENGTH)
        if total > MAX_TOTAL_LENGTH:
            break
        strips.append(Strip(_straightened(picture.image, corners), corners * scale))
    return CutPicture(strips, picture.size, is_cut=len(strips) < len(lines))


class LineReader:
    """Reads a strip at its own length. Padded to a batch's, it would cost more and depend on that batch.

    Args:
        recogniser: RapidOCR's `TextRecognizer`.
    """

    def __init__(self, recogniser: Any) -> None:
        self._recogniser = recogniser

    def __call__(self, strip: Strip) -> Line:
        line = self._read(strip)
        length, height = sides(strip.corners)
        if line.confidence >= SURE or length < 2 * height:
            return line
        turned = self._read(strip.upside_down())
        return turned if turned.confidence >= SURE and len(turned.text) >= len(line.text) else line

    def _read(self, strip: Strip) -> Line:
        [steps] = self._recogniser.session(as_input(strip.image))  # (steps, letters)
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
            strip.corners.round(1).tolist(),
            ((kept + 0.5) / len(best)).round(4).tolist(),
            steps[kept, best[kept]].astype(float).round(3).tolist(),
        )


def logical_order(seen: str) -> list[int]:
    """The recogniser reads from left to right. Arabic runs the other way, but for Latin and digits."""
    if len(_RIGHT_TO_LEFT.findall(seen)) <= len(seen) / 3:
        return list(range(len(seen)))
    runs = [range(*run.span()) for run in _RUN.finditer(seen)]
    return [place for run in reversed(runs) for place in run]


def _straightened(image: Image.Image, corners: Corners) -> Image.Image:
    """It is cut out at its own size first, so that no stroke is skipped."""
    length, height = sides(corners)
    quad = corners[[0, 3, 2, 1]].ravel().tolist()
    cut = image.transform(
        (round(length), round(height)), Image.Transform.QUAD, quad, Image.Resampling.BICUBIC
    )
    width = round(STRETCH * LINE_HEIGHT * min(max(length / height, 1), MAX_LINE_LENGTH))
    return cut.resize((width, LINE_HEIGHT), Image.Resampling.BILINEAR)
