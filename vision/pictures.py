"""Reads a picture from any source, as a person would see it."""

import io
import math
import os
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import ExifTags, Image

from ..inputs.posts import Source

if TYPE_CHECKING:
    from torch import Tensor

MAX_PIXELS = 150_000_000
MAX_KEPT_PIXELS = 8_000_000  # A batch holds many pictures, so a larger one shrinks whatever its shape.
MAX_PIXELS_SIDE_BY_SIDE = 40_000_000  # Larger pictures are decoded one at a time.
ROWS_A_STRIP = 256
# Not every format that Pillow knows: EPS, for one, would run Ghostscript on a stranger's file.
FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "AVIF", "PPM", "HEIF")

# What makes a picture upright, by its EXIF orientation.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

Size = tuple[int, int]


class PictureError(ValueError):
    """A picture is missing, broken or too large."""

    def __init__(self, message: str, is_missing: bool = False) -> None:
        super().__init__(message)
        self.is_missing = is_missing


@dataclass(eq=False)
class Picture:
    """A decoded picture.

    Attributes:
        image: Upright and in RGB, perhaps decoded at a reduced size.
        size: The full width and height, which boxes refer to.
        views: The picture at the sizes that networks take, as bytes: (height, width, 3).
    """

    image: Image.Image
    size: Size
    views: dict[Size, "Tensor"] = field(default_factory=dict)

    def resized(self, size: Size) -> np.ndarray:
        return np.asarray(self.image.resize(size, Image.Resampling.BILINEAR))

    def fractions(self, box: Sequence[float]) -> list[float]:
        """A box in pixels as fractions of the picture, clipped to it."""
        width, height = self.size
        x0, y0 = max(box[0] / width, 0.0), max(box[1] / height, 0.0)
        x1, y1 = min(box[2] / width, 1.0), min(box[3] / height, 1.0)
        if x0 >= x1 or y0 >= y1:
            raise PictureError(f"The box {list(box)} lies outside its {self.size[0]}x{self.size[1]} picture.")
        return [x0, y0, x1, y1]

    def crop(self, box: Sequence[float]) -> "Picture":
        edges = np.array(self.fractions(box)) * (self.image.size * 2)
        image = self.image.crop((*np.floor(edges[:2]), *np.ceil(edges[2:])))
        return Picture(image, image.size)


def identity(source: Source) -> Hashable:
    """Equal for two sources that are certainly the same picture."""
    return source if isinstance(source, os.PathLike | bytes) else id(source)


@contextmanager
def open_image(source: Source) -> Iterator[Image.Image]:
    """Open a source without decoding it. Failures, also while it is open, become `PictureError`s."""
    name = f"The picture {os.fspath(source)[:300]}" if isinstance(source, os.PathLike) else "The picture"
    try:
        if isinstance(source, Image.Image):
            yield _within_limit(source, name)
        elif isinstance(source, np.ndarray):
            yield _within_limit(_from_array(source), name)
        elif isinstance(source, os.PathLike | bytes):
            file = io.BytesIO(source) if isinstance(source, bytes) else source
            with Image.open(file, formats=_readable_formats()) as image:
                yield _within_limit(image, name)
        else:
            raise PictureError(source.reason, is_missing=True)
    except PictureError:
        raise
    except FileNotFoundError:
        raise PictureError(f"{name} is missing.", is_missing=True) from None
    except Image.UnidentifiedImageError:
        raise PictureError(f"{name} is broken, or in none of these formats: {_formats_in_words()}.") from None
    except Image.DecompressionBombError:
        raise PictureError(f"{name} is past the limit of {MAX_PIXELS:,} pixels.") from None
    except MemoryError:
        raise
    except Exception as error:  # Pillow's plugins raise all kinds, such as `struct.error` and `KeyError`.
        raise PictureError(f"{name} is broken: {error}") from error


@cache
def _readable_formats() -> list[str]:
    """Those of `FORMATS` that this Pillow has. HEIF, which phones save as .heic, needs a plugin."""
    Image.init()
    try:
        from pillow_heif import register_heif_opener
    except ImportError:
        pass
    else:
        register_heif_opener()
    return [kind for kind in FORMATS if kind in Image.OPEN]


def _formats_in_words() -> str:
    readable = _readable_formats()
    return ", ".join(readable) + ("" if "HEIF" in readable else " (for HEIC photos, pip install pillow-heif)")


def _within_limit(image: Image.Image, name: str) -> Image.Image:
    if not 0 < image.width * image.height <= MAX_PIXELS:
        raise PictureError(f"{name} is {image.width}x{image.height}; the limit is {MAX_PIXELS:,} pixels.")
    return image


def read_picture(source: Source, side: int | None = None) -> Picture:
    """Decode a path, bytes, a PIL image or an array. A large one may shrink, down to `side` by `side`."""
    with open_image(source) as image:
        width, height = image.size
        is_own = image is not source  # A caller's image is left as it is.
        if side and is_own:
            image.draft("RGB", (side, side))
        decode = partial(_decode, image, is_own, keeps_size=side is None)
        is_huge = image.width * image.height > MAX_PIXELS_SIDE_BY_SIDE
        rgb, orientation = _thread_for_huge(os.getpid()).submit(decode).result() if is_huge else decode()
    if orientation in _TURNS:
        rgb = rgb.transpose(_TURNS[orientation])
    if orientation in (5, 6, 7, 8):
        width, height = height, width
    factor = min(rgb.size) // (2 * side) if side else 0
    return Picture(rgb.reduce(factor) if factor > 1 else rgb, (width, height))


def _decode(image: Image.Image, is_own: bool, keeps_size: bool) -> tuple[Image.Image, Any]:
    """The pixels in RGB, and the EXIF orientation that they still lack."""
    image.load()
    orientation = None if image.format == "TIFF" else _orientation(image)  # Pillow turns a TIFF by itself.
    rgb = _to_rgb(image) if keeps_size else _within_memory(image)
    if rgb is image:
        return image.copy(), orientation
    if is_own:
        image.close()  # Now, and not after the next picture has been decoded.
    return rgb, orientation


@cache
def _thread_for_huge(process: int) -> ThreadPoolExecutor:
    """One thread, and not a lock, since the allocator keeps each thread's freed memory apart."""
    return ThreadPoolExecutor(1, "mvpn-huge-pictures")


def _orientation(image: Image.Image) -> Any:
    """Only this tag is read. `ImageOps.exif_transpose` writes all the others back, and fails on a bad one."""
    try:
        return image.getexif().get(ExifTags.Base.Orientation)
    except Exception:
        return None


def _within_memory(image: Image.Image) -> Image.Image:
    """In RGB, and of at most about `MAX_KEPT_PIXELS`. It is converted in strips, to spare a whole copy."""
    factor = math.ceil(math.sqrt(image.width * image.height / MAX_KEPT_PIXELS))
    if factor == 1:
        return _to_rgb(image)
    small = Image.new("RGB", (math.ceil(image.width / factor), math.ceil(image.height / factor)))
    for top in range(0, small.height, ROWS_A_STRIP):
        strip = image.crop((0, top * factor, image.width, min((top + ROWS_A_STRIP) * factor, image.height)))
        small.paste(_to_rgb(strip).reduce(factor), (0, top))
    return small


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I") or image.mode == "F":  # Pillow's own conversion clips these to white.
        image = _from_array(np.asarray(image))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _from_array(array: np.ndarray) -> Image.Image:
    """Channels first or last; floats from 0 to 1, or values of 8 or 16 bits."""
    if array.ndim == 3 and array.shape[0] in (1, 3, 4) and array.shape[2] > 4:
        array = array.transpose(1, 2, 0)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.dtype != np.uint8:
        if not array.min() >= 0:
            raise ValueError("it has negative or undefined values; pass it before any normalisation")
        top = array.max()
        is_16_bit = top > 255 or (array.dtype.kind == "u" and array.itemsize == 2)
        white = 65535 if is_16_bit else 1 if top <= 1 and array.dtype.kind in "fb" else 255
        array = (array * np.float32(255 / white)).round().clip(0, 255).astype(np.uint8)
    return Image.fromarray(array)
