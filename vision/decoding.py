"""Decodes and resizes many pictures at once: on threads, or in worker processes ahead of an accelerator."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Semaphore
from typing import Any, TypeVar

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..inputs.batches import chunks
from ..inputs.devices import send
from ..inputs.posts import Source
from ..inputs.turns import pause
from .pictures import Picture, PictureError, Size, read_picture
from .workers import workers

PICTURES_WORTH_STARTING_WORKERS = 200  # That takes about a second.
PICTURES_WORTH_A_TASK = 4
NO_IMAGE = Image.new("RGB", (0, 0))

T = TypeVar("T")
Decoded = list[Picture | PictureError]
Packed = list[tuple[Picture | PictureError, list[Size]]]


@dataclass(frozen=True)
class Plan:
    """What the networks need of a picture.

    Attributes:
        side: The least side to decode at.
        views: Rules that each give, from a picture's size, a size to resize it to.
        keeps_image: Whether anything reads the picture other than through those views.
    """

    side: int
    views: tuple[Callable[[Size], Size], ...]
    keeps_image: bool


def start_decoding(sources: Sequence[Source], plan: Plan, device: torch.device) -> Callable[[], Decoded]:
    """Returns a function that gives the pictures. For an accelerator, workers begin on them at once."""

    def decode_here() -> Decoded:
        pictures, pixels = _decode(sources, plan)
        return _unpack(pictures, torch.from_numpy(pixels), device)

    pool = None if device.type == "cpu" else workers(start=len(sources) >= PICTURES_WORTH_STARTING_WORKERS)
    if pool is None or len(sources) < PICTURES_WORTH_A_TASK:
        return decode_here
    share = max(-(-len(sources) // pool.count), PICTURES_WORTH_A_TASK)
    tasks = [pool.submit(_decode, part, plan) for part in chunks(sources, share)]
    return lambda: [picture for task in tasks for picture in _unpack(*task.result(), device)]


def pixel_batch(pictures: Sequence[Picture], size: Size, device: Any = "cpu") -> Tensor:
    """Pictures stretched to `size`, as bytes: (pictures, 3, height, width), with channels last in memory."""
    unseen = [picture for picture in pictures if size not in picture.views]
    for picture, view in zip(unseen, in_threads(lambda picture: picture.resized(size), unseen), strict=True):
        picture.views[size] = send(torch.tensor(view), device)
    return torch.stack([picture.views[size] for picture in pictures]).to(device).permute(0, 3, 1, 2)


def in_threads(function: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
    """Map on as many threads as torch uses. Pillow and ONNX Runtime release the GIL while they work."""
    threads = min(torch.get_num_threads(), len(items))
    if threads <= 1:
        return [function(item) for item in _with_pauses(items)]
    free, tasks = Semaphore(threads - 1), []
    with ThreadPoolExecutor(threads) as pool:
        for item in _with_pauses(items):
            tasks.append(pool.submit(function, item))
            tasks[-1].add_done_callback(lambda _: free.release())
            free.acquire()  # With nothing queued, a pause holds up all the work that has not begun.
    return [task.result() for task in tasks]


def _with_pauses(items: Sequence[T]) -> Iterator[T]:
    for item in items:
        pause()
        yield item


def _decode(sources: Sequence[Source], plan: Plan) -> tuple[Packed, np.ndarray]:
    """The pictures with the sizes of their views, and all those views as one run of bytes.

    A device then gets them in one copy.
    """

    def attempt(source: Source) -> tuple[Picture | PictureError, dict[Size, np.ndarray]]:
        try:
            picture = read_picture(source, plan.side)
        except PictureError as error:
            return error, {}
        views = {size: picture.resized(size) for size in {rule(picture.size) for rule in plan.views}}
        if not plan.keeps_image:
            picture.image = NO_IMAGE
        return picture, views

    attempts = in_threads(attempt, sources)
    pixels = [view.reshape(-1) for _, views in attempts for view in views.values()]
    packed = [(picture, list(views)) for picture, views in attempts]
    return packed, np.concatenate([np.empty(0, np.uint8), *pixels])


def _unpack(packed: Packed, pixels: Tensor, device: torch.device) -> Decoded:
    pixels, offset = send(pixels, device), 0
    for picture, sizes in packed:
        if not isinstance(picture, PictureError):
            for width, height in sizes:
                picture.views[width, height] = pixels.as_strided(
                    (height, width, 3), (width * 3, 3, 1), offset
                )
                offset += height * width * 3
    return [picture for picture, _ in packed]
