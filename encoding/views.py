"""Lays out scenes as the pixels and boxes that the model's backbone takes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..inputs.devices import send
from ..inputs.layout import Layout
from ..inputs.posts import Box
from ..vision.decoding import pixel_batch
from ..vision.pictures import Picture
from ..vision.scenes import Scene

WHOLE: tuple[float, ...] = (0.0, 0.0, 1.0, 1.0)

View = tuple[Picture, tuple[float, ...]]
"""A picture or a crop that the backbone sees, and a box to pool from it, as fractions of it."""


def backbone_inputs(scenes: Sequence[Scene], layout: Layout, device: Any = "cpu") -> dict[str, Tensor]:
    """`pixel_values`, `boxes` and `box_index` (scenes, slots), with each distinct picture or crop once."""
    crops: dict[tuple[Picture, Box], Picture] = {}
    by_scene = [_slot_views(scene, layout, crops) for scene in scenes]
    boxes: dict[Picture, dict[tuple[float, ...], int]] = {}
    for picture, box in (view for views in by_scene for view in views if view is not None):
        places = boxes.setdefault(picture, {})
        places.setdefault(box, len(places))
    if not boxes:
        return {}

    most = max(map(len, boxes.values()))
    first = {picture: number * most for number, picture in enumerate(boxes)}
    box_index = [
        [-1 if view is None else first[view[0]] + boxes[view[0]][view[1]] for view in views]
        for views in by_scene
    ]
    padded = [[*places, *[WHOLE] * (most - len(places))] for places in boxes.values()]
    return {
        "pixel_values": pixel_batch(list(boxes), (layout.image_size, layout.image_size), device),
        "boxes": send(torch.from_numpy(np.array(padded, np.float32)), device),
        "box_index": send(torch.tensor(box_index), device),
    }


def backbone_inputs_by_post(posts: Sequence[Sequence[Scene]], layout: Layout) -> dict[str, Tensor]:
    """Those inputs for each post by itself, padded and stacked, so that `nn.DataParallel` can split them."""
    by_post = [backbone_inputs(scenes, layout) for scenes in posts]
    filled = [inputs for inputs in by_post if inputs]
    if not filled:
        return {}
    views, boxes = (max(inputs["boxes"].shape[axis] for inputs in filled) for axis in range(2))
    side, pictures = layout.image_size, max(map(len, posts))
    batch = {
        "pixel_values": torch.zeros(len(posts), views, 3, side, side, dtype=torch.uint8),
        "boxes": torch.tensor(WHOLE).repeat(len(posts), views, boxes, 1),
        "box_index": torch.full((len(posts), pictures, layout.slots), -1),
    }
    for post, inputs in enumerate(by_post):
        if inputs:
            own_views, own_boxes, _ = inputs["boxes"].shape
            index = inputs["box_index"]
            widened = index // own_boxes * boxes + index % own_boxes
            batch["pixel_values"][post, :own_views] = inputs["pixel_values"]
            batch["boxes"][post, :own_views, :own_boxes] = inputs["boxes"]
            batch["box_index"][post, : len(index)] = widened.where(index >= 0, -1)
    return batch


def _slot_views(scene: Scene, layout: Layout, crops: dict[tuple[Picture, Box], Picture]) -> list[View | None]:
    picture = scene.picture
    views: list[View | None] = [None] * layout.slots
    views[0] = None if picture is None else (picture, WHOLE)
    for slot, region in enumerate(scene.regions or [], 1):
        if region.picture is not None:
            views[slot] = region.picture, WHOLE
        elif picture is not None and region.box and layout.crops:
            if (picture, region.box) not in crops:
                crops[picture, region.box] = picture.crop(region.box)
            views[slot] = crops[picture, region.box], WHOLE
        elif picture is not None and region.box:
            views[slot] = picture, tuple(picture.fractions(region.box))
    return views
