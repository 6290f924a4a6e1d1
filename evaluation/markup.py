"""What the error page and the demo share. A Space runs this file too, so it imports nothing of MVPN."""

import base64
import io
import os
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image

TEMPLATES = Path(__file__).with_name("templates")
# For each strong bidirectional class, the invisible character of that class.
DIRECTION_MARKS = {"L": "\u200e", "R": "\u200f", "AL": "\u061c"}


@dataclass(frozen=True)
class Mark:
    """A highlight on `text[start:end]`.

    Attributes:
        note: What the label says after the type: a score, or a kind of error.
        style: A CSS class.
    """

    start: int
    end: int
    type: str
    note: str = ""
    style: str = ""


@dataclass(frozen=True)
class Outline:
    """A box on a picture, in its pixels, with a label. `style` is a CSS class, and `hue` its colour."""

    box: Sequence[float]
    label: str
    style: str = ""
    hue: int | None = None


def templates(*folders: Path) -> Environment:
    """The shared templates and those in `folders`. Every value is escaped."""
    environment = Environment(
        loader=FileSystemLoader([*folders, TEMPLATES]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(runs=runs, direction_mark=direction_mark)
    environment.filters.update(number="{:,}".format, counted=counted)
    return environment


def runs(text: str, marks: Iterable[Mark]) -> Iterator[tuple[str, Mark | None]]:
    """The whole text in pieces, each with its mark if it has one. Marks must not overlap."""
    done = 0
    for mark in sorted(marks, key=lambda mark: mark.start):
        yield text[done : mark.start], None
        yield text[mark.start : mark.end], mark
        done = mark.end
    yield text[done:], None


def direction_mark(words: str) -> str:
    """An invisible character that runs the way `words` end.

    A label stands between its words and this character, so it takes their direction and reorders nothing.
    """
    classes = map(unicodedata.bidirectional, reversed(words))
    return next((DIRECTION_MARKS[name] for name in classes if name in DIRECTION_MARKS), "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def model_name(name_or_path: str) -> str:
    """A Hub id whole, and of a folder only its own name: pages get passed around."""
    is_folder = os.path.isabs(name_or_path) or os.path.isdir(name_or_path)
    return (Path(name_or_path).resolve().name if is_folder else name_or_path) or "Unnamed model"


def jpeg_url(image: Image.Image, side: int, quality: int) -> str:
    """An RGB picture as a data URL, at most `side` pixels wide and high."""
    small, buffer = image.copy(), io.BytesIO()
    small.thumbnail((side, side))
    small.save(buffer, "JPEG", quality=quality, optimize=True)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
