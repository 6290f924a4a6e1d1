"""What a post is, once it has been checked. `inputs.checks` makes one from what a user gave."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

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


class PictureName(NamedTuple):
    """A gold name that is written in a picture of a post: in that one, if `picture` says which."""

    word: str
    type: str
    picture: int | None = None


@dataclass(frozen=True)
class Post:
    """A text with its pictures.

    Attributes:
        text: The raw text. For a post that came as tokens only, the tokens joined by spaces.
        tokens: The text's words, if the user has cut them.
        tags: The gold tag of each token, by name or by number.
        context: Text about the post, which is read and never tagged.
        picture_entities: The gold names in its pictures, or `None` if those are not labelled.
    """

    text: str
    tokens: tuple[str, ...] | None = None
    tags: tuple[str | int, ...] | None = None
    pictures: tuple[Attachment, ...] = ()
    context: str | None = None
    picture_entities: tuple[PictureName, ...] | None = None

    def names_in(self, picture: int) -> list[PictureName]:
        """The gold names that may be written in one of its pictures."""
        return [name for name in self.picture_entities or () if name.picture in (None, picture)]

    def without_picture_entities(self) -> Self:
        return replace(self, picture_entities=None)

    def without_pictures(self) -> Self:
        return replace(self, pictures=())
