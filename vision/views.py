"""Lays out completed posts as the pixels and boxes that the model's backbone takes."""

from collections.abc import Sequence

import torch

from ..inputs.layout import Layout
from ..inputs.posts import Post
from .pictures import Picture, pixel_batch

WHOLE: tuple[float, ...] = (0.0, 0.0, 1.0, 1.0)


def backbone_inputs(posts: Sequence[Post], layout: Layout) -> dict[str, torch.Tensor]:
    """`pixel_values`, `boxes` and `box_index`, with one view for each distinct picture or crop."""
    views: dict[Picture, list[tuple[float, ...]]] = {}
    crops: dict[tuple[Picture, tuple[float, ...]], Picture] = {}
    placed = []
    for row, post in enumerate(posts):
        picture = post["image"]
        for slot, holder in enumerate([post, *(post["regions"] or [])]):
            view, box = holder["image"], WHOLE
            if view is None and picture is not None and holder["box"]:
                if layout.crops:
                    key = (picture, tuple(holder["box"]))
                    view = crops[key] = crops.get(key) or picture.crop(holder["box"])
                else:
                    view, box = picture, tuple(picture.fractions(holder["box"]))
            if view is not None:
                boxes = views.setdefault(view, [])
                if box not in boxes:
                    boxes.append(box)
                placed.append((row, slot, view, boxes.index(box)))
    if not views:
        return {}

    most = max(map(len, views.values()))
    numbers = {view: number for number, view in enumerate(views)}
    box_index = [[-1] * layout.slots for _ in posts]
    for row, slot, view, place in placed:
        box_index[row][slot] = numbers[view] * most + place
    return {
        "pixel_values": pixel_batch(list(views), (layout.image_size, layout.image_size)),
        "boxes": torch.tensor([boxes + [WHOLE] * (most - len(boxes)) for boxes in views.values()]),
        "box_index": torch.tensor(box_index),
    }
