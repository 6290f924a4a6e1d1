"""A scene is one picture of a post while it is read and described."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..inputs.posts import Box, Source
from ..inputs.rows import Features
from .pictures import Picture, PictureError
from .writing import Writing


@dataclass(eq=False)
class SceneRegion:
    """A region of a scene. `picture` is its decoded `source`, if it came as a crop."""

    box: Box | None = None
    caption: str | None = None
    source: Source | None = None
    picture: Picture | None = None


@dataclass(eq=False)
class Scene:
    """What is still `None` after `SceneReader.describe` is absent, or of no use to the model.

    Attributes:
        text: The post's text, which relevance is scored against.
        writing: The words in the picture, as the model reads them beside the text.
        reading: Those words with their lines and boxes, as they are tagged.
        is_tagged: Whether the names in the picture are wanted.
        picture: The decoded `source`, for as long as the networks need it.
        error: Why the scene goes without its picture, or without one of its regions.
        features: Its frozen features, or the file that holds them.
    """

    text: str
    source: Source | None = None
    caption: str | None = None
    regions: list[SceneRegion] | None = None
    relevance: float | None = None
    writing: str | None = None
    reading: Writing | None = None
    is_tagged: bool = False
    picture: Picture | None = None
    error: PictureError | None = None
    features: Features | Path | None = None

    def areas(self) -> list["Scene | SceneRegion"]:
        """The whole picture, and then each region. Each has one slot."""
        return [self, *(self.regions or [])]

    def close(self) -> None:
        """Free the pixels."""
        for area in self.areas():
            area.source = area.picture = None

    def description(self) -> dict[str, Any]:
        """The caption, regions, relevance and writing, as plain data."""
        regions = [{"box": r.box and list(r.box), "caption": r.caption} for r in self.regions or []]
        return {
            "caption": self.caption,
            "regions": None if self.regions is None else regions,
            "relevance": self.relevance,
            "writing": self.reading.text if self.is_tagged and self.reading else self.writing,
        }
