"""Section 4.1.2, pyramidal visual features: every stage of the backbone, pooled to 2x2 for each box."""

from collections.abc import Hashable

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig, PreTrainedModel

from .backbones import bare_backbone, folded_in_bfloat16, stage_maps
from .precision import state_of

GRID = 2
POSITIONS = GRID * GRID
VIEWS_AT_ONCE_ON_ACCELERATOR = 256
VIEWS_A_THREAD_IN_BFLOAT16 = 4


class Pyramid(nn.Module):
    """The frozen backbone and its pooling. A crop is a view of its own whose box is the whole view."""

    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__()
        self.backbone = bare_backbone(config)
        self._folded: dict[Hashable, PreTrainedModel] = {}  # By the state of the weights. It is never saved.

    def forward(self, pixel_values: Tensor, boxes: Tensor) -> Tensor:
        """Pool boxes (views, boxes, 4), given as fractions of the view, from (views, 3, height, width).

        Returns:
            (views, boxes, positions, channels), with the stages' channels side by side.
        """
        if self._can_fold(pixel_values):
            stages = stage_maps(self._folded_backbone(), pixel_values.bfloat16())
        else:
            stages = stage_maps(self.backbone, pixel_values.to(self._dtype()))
        return torch.cat([pool_boxes(maps, boxes) for maps in stages], dim=-1)

    def _can_fold(self, pixel_values: Tensor) -> bool:
        """Under autocast on a CPU, a ResNet spends half of its time on casts and norms."""
        is_bfloat16 = torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu") == torch.bfloat16
        return pixel_values.is_cpu and is_bfloat16 and self.backbone.config.model_type == "resnet"

    def _folded_backbone(self) -> PreTrainedModel:
        state = tuple(map(state_of, self.backbone.parameters()))
        if state not in self._folded:
            self._folded = {state: folded_in_bfloat16(self.backbone)}
        return self._folded[state]

    def _dtype(self) -> torch.dtype:
        """By a layer's attribute: the copies that `nn.DataParallel` makes list no parameters."""
        return next(layer for layer in self.modules() if isinstance(layer, nn.Conv2d)).weight.dtype


def views_at_once(pixel_values: Tensor) -> int:
    """On a CPU, more would push the backbone's maps out of the cache."""
    if not pixel_values.is_cpu:
        return VIEWS_AT_ONCE_ON_ACCELERATOR
    return torch.get_num_threads() * (VIEWS_A_THREAD_IN_BFLOAT16 if torch.is_autocast_enabled("cpu") else 1)


def views_in_use(pixel_values: Tensor, boxes: Tensor, box_index: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A batch's views (posts, views, ...) in one row without the padding, and `box_index` into that row."""
    posts, views, boxes_a_view, _ = boxes.shape
    is_filled = box_index >= 0  # (posts, pictures, slots)
    first_views = torch.arange(posts, device=box_index.device)[:, None, None] * views
    used, places = (first_views + box_index // boxes_a_view).where(is_filled, 0).unique(return_inverse=True)
    index = (places * boxes_a_view + box_index % boxes_a_view).where(is_filled, -1)
    return pixel_values.flatten(0, 1)[used], boxes.flatten(0, 1)[used], index


def pool_boxes(maps: Tensor, boxes: Tensor) -> Tensor:
    """The exact mean of `maps` (views, channels, height, width) over each quarter of each box."""
    views, channels, height, width = maps.shape
    rows = _coverage(boxes[..., 1], boxes[..., 3], height)  # (views, boxes, grid, height)
    columns = _coverage(boxes[..., 0], boxes[..., 2], width)  # (views, boxes, grid, width)
    weights = rows[:, :, :, None, :, None] * columns[:, :, None, :, None, :]
    weights = weights.reshape(views, -1, height * width)  # (views, boxes * positions, cells)
    cells = maps.permute(0, 2, 3, 1).reshape(views, height * width, channels)
    return (weights.to(maps.dtype) @ cells).reshape(views, -1, POSITIONS, channels)


def _coverage(start: Tensor, end: Tensor, cells: int) -> Tensor:
    """How much of each of `GRID` equal parts of [start, end] falls in each cell of a unit-long axis."""
    steps = torch.arange(GRID + 1, device=start.device) / GRID
    cuts = (start[..., None] + (end - start)[..., None] * steps)[..., None] * cells  # (..., grid + 1, 1)
    edges = torch.arange(cells, device=start.device).float()
    overlap = torch.minimum(cuts[..., 1:, :], edges + 1) - torch.maximum(cuts[..., :-1, :], edges)
    overlap = overlap.clamp(min=0)
    return overlap / overlap.sum(-1, keepdim=True).clamp(min=1e-6)
