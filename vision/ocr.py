"""Reads the words in a picture, with RapidOCR."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from ..inputs.telemetry import switch_off_telemetry
from .decoding import in_threads
from .parts import Part
from .pictures import Picture

logger = logging.getLogger("mvpn")

THREADS_A_PICTURE = 2
MIN_SIDE = 32
MAX_SIDE = 2000  # RapidOCR fails on a thin picture that is longer.
NEEDS_PACKAGE = "Reading the words in pictures needs packages: pip install rapidocr onnxruntime"

switch_off_telemetry()  # Remote code comes without the package's `__init__`.


@dataclass
class OCR(Part):
    """RapidOCR. Its weights come with its package, so it needs no network, and there is nothing to bundle.

    Attributes:
        revision: The package's version when the model was trained.
        size: A larger picture is scaled down to about `size` squared pixels.
        threshold: The least confidence in a line.
    """

    role = "ocr"
    remedy = "Supply each picture's writing, or train with --preset lite."

    id: str = "rapidocr"
    size: int = 480
    threshold: float = 0.7

    def installed_version(self) -> str | None:
        try:
            return version(self.id)
        except PackageNotFoundError:
            return None

    def pin(self) -> None:
        self.revision = self.installed_version()
        if self.revision is None:
            raise ImportError(f"{NEEDS_PACKAGE}\n{self.remedy}")

    def fingerprint(self) -> dict[str, Any]:
        return asdict(self) | {"revision": self.installed_version()}

    def store(self, directory: Path, bundle: bool) -> dict[str, Any]:
        return asdict(self)

    def loaded(self) -> tuple[Any, ...]:
        if self._loaded is None:
            # Inside `try`, the remote-code loader does not demand the package of models that never read.
            try:
                from rapidocr import RapidOCR
            except ImportError as error:
                raise ImportError(f"{NEEDS_PACKAGE}\n{self.remedy}") from error
            if self.revision not in (None, installed := self.installed_version()):
                logger.warning(
                    f"This model was trained with {self.id} {self.revision}, and {installed} may read some "
                    f"pictures differently. For the same results: pip install {self.id}=={self.revision}"
                )
            settings = {
                "Global.log_level": "error",
                "Global.use_cls": False,  # It looks for text that is upside down.
                "Global.text_score": self.threshold,
                "Det.limit_side_len": MIN_SIDE,  # By default it enlarges small pictures.
                "EngineConfig.onnxruntime.intra_op_num_threads": min(
                    THREADS_A_PICTURE, torch.get_num_threads()
                ),
            }
            self._loaded = (RapidOCR(params=settings),)
        return self._loaded

    def __call__(self, pictures: Sequence[Picture]) -> dict[Picture, str]:
        """The lines in each distinct picture, from top to bottom."""
        (engine,) = self.loaded()

        def read(picture: Picture) -> str:
            return "\n".join(getattr(engine(self._fitted(picture.image)), "txts", None) or ())

        distinct = list(dict.fromkeys(pictures))
        at_once = max(torch.get_num_threads() // THREADS_A_PICTURE, 1)
        return dict(zip(distinct, in_threads(read, distinct, at_once), strict=True))

    def _fitted(self, image: Image.Image) -> Image.Image:
        scale = min(self.size / (image.width * image.height) ** 0.5, 1)
        width, height = (min(max(round(side * scale), MIN_SIDE), MAX_SIDE) for side in image.size)
        return image.resize((width, height), Image.Resampling.BICUBIC)
