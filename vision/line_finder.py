"""Finds a picture's lines of text, with RapidOCR's detector."""

import math
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

STRIDE = 32
# The detector sees a picture at about a side squared pixels. A glance is at this scale, within these sides.
GLANCE_SCALE, MIN_GLANCE_SIDE, MAX_GLANCE_SIDE = 0.5, 384, 480
MAX_SIDE = 2048
MAX_ENLARGEMENT = 3
MIN_SCREEN_SCALE = 0.5
LEGIBLE_HEIGHT = 16  # Of a line's box, in the pixels that the detector sees.
FLAT_SHARE = 0.7  # A screenshot has at least this share of pixels that equal their neighbours.
FAINT = 0.1  # At a glance, letters that are too small to make a line still get this likelihood.
MARGIN = 24  # Around them, in the pixels of the glance.
# More names are read with these than with RapidOCR's own 0.5 and 1.6.
MIN_LINE_LIKELIHOOD, BOX_GROWTH = 0.35, 1.4

Corners = np.ndarray
"""A line's corners (4, 2), with a long side first."""


class Search(NamedTuple):
    """What the detector saw: the lines, and for each of its pixels the likelihood of writing."""

    lines: list[Corners]
    likelihoods: np.ndarray


class LineFinder:
    """Spends little on a photo without writing, and on any other picture what its letters need.

    Args:
        detector: RapidOCR's `TextDetector`.
        search_side: Writing is searched at the scale that gives its picture about this many pixels squared.
    """

    def __init__(self, detector: Any, search_side: int) -> None:
        self._detector, self._search_side = detector, search_side
        self._boxes = copy(detector.postprocess_op)
        self._boxes.box_thresh, self._boxes.unclip_ratio = MIN_LINE_LIKELIHOOD, BOX_GROWTH

    def __call__(self, image: Image.Image) -> list[Corners]:
        """A glance shows whether there is writing, where, and how small. A closer search finds its lines."""
        own_side = math.sqrt(image.width * image.height)
        usual = min(self._search_side / own_side, MAX_ENLARGEMENT)
        finest = max(min(MAX_SIDE / own_side, 1), usual)
        glance_side = min(max(GLANCE_SCALE * own_side, MIN_GLANCE_SIDE), MAX_GLANCE_SIDE)
        glance = min(glance_side / own_side, usual)
        if usual < 1 and _is_flat(image):  # A screenshot's letters may be too small to show at a glance.
            glance = min(max(usual, MIN_SCREEN_SCALE), finest)
        glimpsed, likelihoods = self._search(image, glance)
        if not glimpsed:
            return []
        height = np.median([sides(corners)[1] for corners in glimpsed])
        closer = min(max(usual, LEGIBLE_HEIGHT / height), finest)
        if closer < 1.2 * glance:
            return glimpsed
        area = _written_area(likelihoods, image.size)
        found = [corners + area[:2] for corners in self._search(image.crop(area), closer).lines]
        # From close up, the largest letters are missed.
        return found + [corners for corners in glimpsed if not any(_overlap(corners, one) for one in found)]

    def _search(self, image: Image.Image, scale: float) -> Search:
        width, height = (max(round(side * scale / STRIDE), 1) * STRIDE for side in image.size)
        likelihoods = self._detector.session(
            as_input(image.resize((width, height), Image.Resampling.BICUBIC))
        )
        boxes, _ = self._boxes(likelihoods, (image.height, image.width))
        return Search([_lying(np.array(corners, float)) for corners in boxes], likelihoods[0, 0])


def as_input(image: Image.Image) -> np.ndarray:
    """As RapidOCR's networks take a picture: (1, 3, height, width) from -1 to 1, with blue first."""
    planes = np.stack([np.asarray(plane) for plane in reversed(image.split())])
    return planes[None] / np.float32(127.5) - 1


def sides(corners: Corners) -> tuple[float, float]:
    """A line's length and height."""
    return max(math.dist(corners[0], corners[1]), 1), max(math.dist(corners[0], corners[3]), 1)


def _written_area(likelihoods: np.ndarray, size: tuple[int, int]) -> tuple[int, int, int, int]:
    """The box around all that may be writing, in a picture of `size`."""
    is_faint = likelihoods > FAINT
    rows, columns = np.flatnonzero(is_faint.any(1)), np.flatnonzero(is_faint.any(0))
    edges = np.array([[columns[0], rows[0]], [columns[-1], rows[-1]]]) + np.array([[-MARGIN], [MARGIN]])
    left, top, right, bottom = (edges * size // likelihoods.shape[::-1]).clip(0, size).ravel().tolist()
    return left, top, max(right, left + 1), max(bottom, top + 1)


def _lying(corners: Corners) -> Corners:
    """A box that stands on end is read from its top down."""
    length, height = sides(corners)
    return np.roll(corners, -1, axis=0) if height >= 1.5 * length else corners


def _overlap(first: Corners, second: Corners) -> bool:
    """Whether their upright extents share a third of the smaller one."""
    shared = np.minimum(first.max(0), second.max(0)) - np.maximum(first.min(0), second.min(0))
    return shared.clip(min=0).prod() > min(np.ptp(first, axis=0).prod(), np.ptp(second, axis=0).prod()) / 3


def _is_flat(image: Image.Image) -> bool:
    rows = np.asarray(image.resize((image.width, 64), Image.Resampling.NEAREST).convert("L"))
    return bool((rows[:, 1:] == rows[:, :-1]).mean() >= FLAT_SHARE)
