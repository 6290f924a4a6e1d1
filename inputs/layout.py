"""The agreement between a model and its processor."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch import Tensor

MAX_PIECES_BESIDE_WRITING = 64
# Each input that a trained model can go without, and the values of a layout that lacks it.
OPTIONAL_INPUTS: dict[str, dict[str, Any]] = {
    "pixels": {"pixels": False},
    "captions": {"global_caption": False, "dense_captions": False},
    "writing": {"writing_pieces": 0},
    "context": {"context_pieces": 0},
}


@dataclass(frozen=True)
class Layout:
    """Which inputs a model takes, and in what shape. `MVPNConfig.layout` makes it.

    Each picture has slots: slot 0 is the whole picture, and slot j is its region j.

    Attributes:
        writes_global_captions, writes_dense_captions: Whether a caption that is not supplied is computed.
        writing_pieces, context_pieces: The most pieces that are read of each; 0 if it is not read.
        min_relevance: A picture counts only if its relevance is above this.
        names_cross_lines: Whether a line break is a blank like any other.
        learnt_pictures: Whether the model learnt to tag a picture's writing, beside its post's text.
    """

    pixels: bool
    global_caption: bool
    dense_captions: bool
    relevance: bool
    max_regions: int
    crops: bool
    image_size: int
    window: int
    writes_global_captions: bool = True
    writes_dense_captions: bool = True
    writing_pieces: int = 0
    context_pieces: int = 0
    min_relevance: float = 0.0
    names_cross_lines: bool = False
    learnt_pictures: bool = False

    @property
    def slots(self) -> int:
        return 1 + self.max_regions

    @property
    def captions(self) -> bool:
        return self.global_caption or self.dense_captions

    @property
    def prompted(self) -> bool:
        """Whether the encoder gets visual prompts."""
        return self.pixels or self.captions

    @property
    def writing(self) -> bool:
        return self.writing_pieces > 0

    @property
    def pieces_beside_writing(self) -> int:
        """The most pieces of a post's text that are read while a picture's writing is tagged."""
        knows_two_segments = self.learnt_pictures or self.writing or self.context
        return max(min(MAX_PIECES_BESIDE_WRITING, self.window // 3 - 2), 0) if knows_two_segments else 0

    @property
    def context(self) -> bool:
        return self.context_pieces > 0

    @property
    def visual(self) -> bool:
        """Whether the model uses anything of a picture."""
        return self.prompted or self.writing

    @property
    def computes_global_caption(self) -> bool:
        return self.global_caption and self.writes_global_captions

    @property
    def computes_dense_captions(self) -> bool:
        return self.dense_captions and self.writes_dense_captions

    def without(self, inputs: Iterable[str]) -> "Layout":
        """The layout of posts that lack some of `OPTIONAL_INPUTS`. A picture keeps its slots."""
        layout = self
        for name in inputs:
            if name not in OPTIONAL_INPUTS:
                raise ValueError(f"A model can go without {', '.join(OPTIONAL_INPUTS)}; not {name!r}.")
            layout = replace(layout, **OPTIONAL_INPUTS[name])
        return layout

    def counts(self, relevance: float | np.float32 | Tensor) -> Any:
        """Whether a picture of this relevance reaches the model: as prompts, and with its writing."""
        return relevance > self.min_relevance

    def summary(self) -> str:
        """A sentence or two on what the model reads besides the text, for logs and the model card."""
        context = " It also reads a post's context." if self.context else ""
        if not self.visual:
            return f"This model is text-only: it uses a picture only with `in_pictures`.{context}"
        supplied = " (only where supplied)"
        uses = {
            "pixels": self.pixels,
            "global captions" + ("" if self.writes_global_captions else supplied): self.global_caption,
            "dense captions" + ("" if self.writes_dense_captions else supplied): self.dense_captions,
            "the words in it": self.writing,
            "relevance scores": self.relevance,
        }
        used = ", ".join(name for name, is_used in uses.items() if is_used)
        return f"This model uses these parts of a picture, which it saw in training: {used}.{context}"
