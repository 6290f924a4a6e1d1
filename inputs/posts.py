"""What a post is, once it has been checked. `inputs.checks` makes one from what a user gave."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

Box = tuple[float, float, float, float]
"""x0, y0, x1 and y1, in pixels of the upright picture."""


@dataclass(frozen=True)
class Unavailable:
    """Stands for a picture that was named and cannot be had, such as one whose download failed."""

    reason: str


Source = Path | bytes | Image.Image | np.ndarray | Unavailable
"""Where a picture's pixels are. A string is no source, so text never opens a file or a URL by itself."""


@dataclass(frozen=True)
class Region:
    """A part of a picture: a box in it, a crop that comes as a picture of its own, or only a caption."""

    box: Box | None = None
    caption: str | None = None
    source: Source | None = None


@dataclass(frozen=True)
class Attachment:
    """One picture of a post, and what is known of it. What is `None` is computed if the model needs it.

    Attributes:
        source: The pixels. A caption, say, is an attachment without them.
        writing: The words in the picture.
        name: What a corpus and a captions file call the picture.
    """

    source: Source | None = None
    caption: str | None = None
    regions: tuple[Region, ...] | None = None
    relevance: float | None = None
    writing: str | None = None
    name: str | None = None


@dataclass(frozen=True)
class Post:
    """A text with its pictures.

    Attributes:
        text: The raw text. For a post that came as tokens only, the tokens joined by spaces.
        tokens: The text's words, if the user has cut them.
        tags: The gold tag of each token, by name or by number.
        context: Text about the post, which is read and never tagged.
    """

    text: str
    tokens: tuple[str, ...] | None = None
    tags: tuple[str | int, ...] | None = None
    pictures: tuple[Attachment, ...] = ()
    context: str | None = None

    def without_pictures(self) -> Self:
        return replace(self, pictures=())
