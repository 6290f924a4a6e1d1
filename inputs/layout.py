"""The agreement between a model and its processor."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    """Which inputs a model takes, and in what shape. `MVPNConfig.layout` makes it.

    Visual inputs come in slots: slot 0 is the whole picture, and slot j is region j.
    """

    pixels: bool
    global_caption: bool
    dense_captions: bool
    relevance: bool
    max_regions: int
    crops: bool
    image_size: int
    window: int

    @property
    def slots(self) -> int:
        return 1 + self.max_regions

    @property
    def captions(self) -> bool:
        return self.global_caption or self.dense_captions

    @property
    def visual(self) -> bool:
        return self.pixels or self.captions

    def summary(self) -> str:
        """One sentence on what the model does with a picture, for logs and the model card."""
        if not self.visual:
            return "This model is text-only: it ignores pictures and captions."
        uses = {
            "pixels": self.pixels,
            "global captions": self.global_caption,
            "dense captions": self.dense_captions,
            "relevance scores": self.relevance,
        }
        used = [name for name, on in uses.items() if on]
        if used == ["global captions"]:
            return (
                "This model saw only global captions in training, so it captions each picture "
                "and uses nothing else of it."
            )
        return f"This model uses these parts of a picture, which it saw in training: {', '.join(used)}."
