"""Pixels as the detector and the backbone take them."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..inputs.devices import send
from .pictures import Size

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def square(side: int, size: Size) -> Size:
    return side, side


def normalise(
    pixels: Tensor, mean: Sequence[float] = IMAGENET_MEAN, std: Sequence[float] = IMAGENET_STD
) -> Tensor:
    """Bytes (pictures, 3, height, width) as the floats that a network takes."""
    # As whole rows of pixels: an axis of only three channels would keep a CPU from using vector instructions.
    rows = pixels.permute(0, 2, 3, 1).flatten(2).float()  # (pictures, height, width * 3)
    shift, scale = send(torch.tensor([mean, std]), rows.device).repeat(1, pixels.shape[3]) * 255
    return (rows - shift).div_(scale).unflatten(2, (-1, 3)).permute(0, 3, 1, 2)
