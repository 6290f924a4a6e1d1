"""The settings of `mvpn label`. Each is also a command-line flag."""

from dataclasses import dataclass

from ..corpora.options import option

KEY_VARIABLE = "MVPN_API_KEY"
PICTURE_MODES = ("pixels", "writing", "none")


@dataclass(frozen=True)
class LabelOptions:
    """What is sent to the chat model, and how."""

    limit: int | None = option(None, "label only this many posts, the first")
    pictures: str = option("pixels", "what to send of them: pixels, writing (for a text-only model) or none")
    picture_size: int = option(1024, "a picture is scaled down to about this many pixels squared")
    ocr_recogniser: str | None = option(None, "for writing in another script: a language, or an ONNX file")
    api_key_env: str | None = option(
        None, f"the variable that holds the key (default: {KEY_VARIABLE}, if set)"
    )
    concurrency: int = option(8, "the most requests at a time")
    timeout: float = option(120.0, "the seconds to wait for one answer")
    max_tokens: int = option(2000, "the most tokens of one answer")
    ask_again: bool = option(False, "pay again for the posts whose stored answer is not usable")

    def __post_init__(self) -> None:
        if self.pictures not in PICTURE_MODES:
            raise ValueError(f"--pictures is one of {', '.join(PICTURE_MODES)}; not {self.pictures!r}.")
        for name in ("limit", "picture_size", "concurrency", "timeout", "max_tokens"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise ValueError(f"--{name.replace('_', '-')} is a number above 0.")
