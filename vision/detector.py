"""Finds a picture's most salient objects with a detector of the DETR family."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModelForObjectDetection, PreTrainedModel

from ..inputs.batches import chunks
from ..inputs.posts import Box
from ..inputs.turns import pause
from .decoding import pixel_batch
from .parts import Part, load_pretrained
from .pictures import Picture, Size
from .pixels import normalise, square

# These share DETR's preprocessing and its softmax with a last "no object" class.
DETECTORS = ("detr", "table-transformer", "yolos")
STRIDE = 32
MAX_ASPECT = 3
PIXELS_AT_ONCE = {"cpu": 410_000}
PIXELS_AT_ONCE_ON_ACCELERATOR = 26_000_000


class Detection(NamedTuple):
    """An object that was found, and where."""

    name: str
    box: Box


class DetectorNetwork(nn.Module):
    """Normalised pixels in; each query's class scores and its box, as fractional centre and size, out."""

    def __init__(self, model: PreTrainedModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixel_values: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.model(pixel_values=pixel_values)
        return outputs.logits, outputs.pred_boxes

    def save_pretrained(self, folder: Any) -> None:
        self.model.save_pretrained(folder)


@dataclass
class Detector(Part):
    """The part that finds regions.

    Attributes:
        size: Pictures are scaled to about `size` squared pixels.
        threshold: The least probability of an object.
        keeps_shape: Otherwise pictures are stretched to a square, so that all of them batch together.
    """

    role = "detector"
    remedy = "Name another with --detector, or supply each post's regions and captions."

    size: int = 320
    threshold: float = 0.6
    keeps_shape: bool = True

    def load(self, source: str, revision: str | None) -> tuple[Any, ...]:
        config = AutoConfig.from_pretrained(
            source, revision=revision, trust_remote_code=False, **self.hub_options
        )
        if config.model_type not in DETECTORS:
            raise ValueError(f"its type is {config.model_type}, and not one of {', '.join(DETECTORS)}.")
        model = load_pretrained(AutoModelForObjectDetection, source, revision, **self.hub_options)
        return DetectorNetwork(model), model.config

    @property
    def shape(self) -> Callable[[Size], Size]:
        """The rule that gives, from a picture's size, the size that the detector sees."""
        return partial(_similar_shape if self.keeps_shape else square, self.size)

    @torch.no_grad()
    def __call__(self, pictures: Sequence[Picture]) -> dict[Picture, list[Detection]]:
        """The objects in each distinct picture, most salient first."""
        by_shape: dict[Size, list[Picture]] = {}
        for picture in dict.fromkeys(pictures):
            by_shape.setdefault(self.shape(picture.size), []).append(picture)
        found: dict[Picture, list[Detection]] = {}
        most_pixels = PIXELS_AT_ONCE.get(self.device.type, PIXELS_AT_ONCE_ON_ACCELERATOR)
        for shape, group in by_shape.items():
            network, config = self.loaded()
            for batch in chunks(group, max(1, most_pixels // math.prod(shape))):
                pause()
                logits, boxes = network(normalise(pixel_batch(batch, shape, self.device)).to(self.dtype))
                found.update(zip(batch, self._rank(logits, boxes, batch, config.id2label), strict=True))
        return found

    def _rank(
        self, logits: Tensor, boxes: Tensor, pictures: Sequence[Picture], names: dict[int, str]
    ) -> list[list[Detection]]:
        """Salience: a sure and large object comes before a doubtful or small one."""
        best = logits.float().softmax(2)[..., :-1].max(2)
        scores, classes = best.values.numpy(force=True), best.indices.numpy(force=True)  # (pictures, queries)
        centres, sides = np.split(boxes.float().numpy(force=True).astype(float), 2, axis=2)
        corners = np.concatenate([centres - sides / 2, centres + sides / 2], axis=2).clip(0, 1)
        corners = (corners * [[picture.size * 2] for picture in pictures]).round(1)  # (pictures, queries, 4)
        areas = (corners[..., 2:] - corners[..., :2]).prod(2)
        salience = np.where(scores >= self.threshold, scores * np.sqrt(areas), 0)

        rows, queries = np.nonzero(salience > 0)
        order = np.argsort(-salience[rows, queries], kind="stable")
        rows, queries = rows[order], queries[order]
        kept = zip(
            rows.tolist(), classes[rows, queries].tolist(), corners[rows, queries].tolist(), strict=True
        )
        found: list[list[Detection]] = [[] for _ in pictures]
        for row, label, box in kept:
            found[row].append(Detection(names[label], tuple(box)))
        return found


def _similar_shape(side: int, size: Size) -> Size:
    """About `side` squared pixels in the picture's shape. Few such sizes exist, so they batch well."""
    aspect = min(max(size[0] / size[1], 1 / MAX_ASPECT), MAX_ASPECT)
    short = max(round(side / math.sqrt(max(aspect, 1 / aspect)) / STRIDE), 2)
    long = max(round((side / STRIDE) ** 2 / short), short)
    return (long * STRIDE, short * STRIDE) if aspect >= 1 else (short * STRIDE, long * STRIDE)
