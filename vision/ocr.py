"""Reads the words in a picture, with RapidOCR."""

import logging
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import PackageNotFoundError, version
from itertools import islice
from pathlib import Path
from typing import Any, Self

import torch
from PIL import Image

from ..inputs.batches import chunks
from ..inputs.posts import Source
from ..inputs.telemetry import switch_off_telemetry
from .decoding import in_threads
from .heap import note_picture
from .line_finder import LineFinder
from .line_reader import CutPicture, LineReader, cut_out
from .parts import BUNDLE_FOLDER, Part, file_digest
from .pictures import Picture, read_picture
from .reading_order import in_reading_order
from .writing import Writing

logger = logging.getLogger("mvpn")

SEARCH_SIDE = 720
DECODED_SIDE = 1024
PICTURES_A_THREAD = 8  # So many pictures' lines wait in memory.
MIN_PLAIN_SIDE = 32
MAX_PLAIN_SIDE = 2000  # RapidOCR fails on a thin picture that is longer.
# RapidOCR downloads these on first use. Each also reads English.
LANGUAGES = ("arabic", "cyrillic", "devanagari", "el", "eslav", "korean", "latin", "ta", "te", "th")
RECOGNISER_FILE = "recogniser.onnx"
NEEDS_PACKAGE = "Reading the words in pictures needs packages: pip install rapidocr onnxruntime"

switch_off_telemetry()  # Remote code comes without the package's `__init__`.


@dataclass
class OCR(Part):
    """RapidOCR. Its default weights come with its package, so it needs no network.

    Attributes:
        revision: The package's version when the model was trained.
        size: Writing is searched as if its picture had `size` squared pixels, or more for small letters.
        threshold: The least confidence in a line.
        recogniser: For another script: one of `LANGUAGES`, or the path of an ONNX file.
        bundled: Whether that file travels with the model.
        plain_size: A model of format 2 or 3 learnt its text beside RapidOCR's own reading of a picture that
            was scaled down to this size. It goes on getting that.
    """

    role = "ocr"
    remedy = "Supply each picture's writing, or train with --preset lite."

    id: str = "rapidocr"
    size: int = SEARCH_SIDE
    threshold: float = 0.7
    recogniser: str | None = None
    plain_size: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.recogniser is None or self.recogniser in LANGUAGES or self.bundled:
            return
        if not (self.recogniser.endswith(".onnx") and Path(self.recogniser).is_file()):
            raise ValueError(
                f"The recogniser {self.recogniser!r} is neither an .onnx file nor one of "
                f"{', '.join(LANGUAGES)}."
            )

    def with_recogniser(self, recogniser: str) -> Self:
        return replace(self, recogniser=recogniser, bundled=False)

    @classmethod
    def from_stored(cls, values: dict[str, Any]) -> Self:
        if "plain_size" not in values:
            values = values | {"plain_size": values["size"], "size": SEARCH_SIDE}
        return cls(**values)

    @property
    def decoded_side(self) -> int:
        return self.plain_size or 0  # `read` decodes for itself.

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
        file = self._recogniser_file()
        return asdict(self) | {
            "revision": self.installed_version(),
            "recogniser": file_digest(file) if file else self.recogniser,
            "bundled": False,
        }

    def store(self, directory: Path, bundle: bool) -> dict[str, Any]:
        """A recogniser's file is always bundled: its path means nothing elsewhere."""
        if (file := self._recogniser_file()) is None:
            return asdict(self)
        folder = directory / BUNDLE_FOLDER / self.role
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / RECOGNISER_FILE)
        return asdict(self) | {"recogniser": RECOGNISER_FILE, "bundled": True}

    def _recogniser_file(self) -> Path | None:
        if self.bundled:
            return Path(self.bundled_folder(f"{BUNDLE_FOLDER}/{self.role}"), RECOGNISER_FILE)
        return Path(self.recogniser) if self.recogniser and self.recogniser.endswith(".onnx") else None

    def loaded(self) -> tuple[Any, ...]:
        """RapidOCR's engine, and a `LineFinder` and a `LineReader` on the same two networks."""
        if self._loaded is None:
            # Inside `try`, the remote-code loader does not demand the package of models that never read.
            try:
                import rapidocr
            except ImportError as error:
                raise ImportError(f"{NEEDS_PACKAGE}\n{self.remedy}") from error
            if self.revision not in (None, installed := self.installed_version()):
                logger.warning(
                    f"This model was trained with {self.id} {self.revision}, and {installed} may read some "
                    f"pictures differently. For the same results: pip install {self.id}=={self.revision}"
                )
            settings = {
                "Global.log_level": "critical",
                "Global.use_cls": False,  # It looks for text that is upside down.
                "Global.text_score": self.threshold,
                "Det.limit_side_len": MIN_PLAIN_SIDE,  # By default it enlarges small pictures.
                "EngineConfig.onnxruntime.intra_op_num_threads": 1,
            }
            try:
                engine = rapidocr.RapidOCR(params=settings | self._recogniser_settings(rapidocr))
                finder = LineFinder(engine._load_det_model(), self.size)
                self._loaded = engine, finder, LineReader(engine._load_rec_model())
            except Exception as error:  # ONNX Runtime's errors, and RapidOCR's, have no narrower base.
                raise OSError(f"Cannot load the recogniser {self.recogniser or self.id}: {error}") from error
        return self._loaded

    def _recogniser_settings(self, rapidocr: Any) -> dict[str, Any]:
        if file := self._recogniser_file():
            return {"Rec.model_path": str(file)}
        if self.recogniser is None:
            return {}
        return {
            "Rec.lang_type": rapidocr.LangRec(self.recogniser),
            "Rec.ocr_version": rapidocr.OCRVersion.PPOCRV5,
            "Rec.model_type": rapidocr.ModelType.MOBILE,
        }

    def read(self, sources: Sequence[Source]) -> list[Writing]:
        """Each picture's writing. It is decoded here, since letters need more pixels than the networks do."""
        parts = chunks(sources, PICTURES_A_THREAD * torch.get_num_threads())
        return [writing for part in parts for writing in self._read_together(part)]

    def _read_together(self, sources: Sequence[Source]) -> Iterator[Writing]:
        """A thread takes a picture, and later a line: neither network is any faster on several threads."""
        _, find_lines, read_line = self.loaded()

        def cut_one(source: Source) -> CutPicture:
            picture = read_picture(source, DECODED_SIDE)
            return cut_out(picture, find_lines(picture.image))

        pictures = in_threads(cut_one, sources)
        lines = iter(in_threads(read_line, [strip for picture in pictures for strip in picture.strips]))
        for strips, size, is_cut in pictures:
            sure = [
                line for line in islice(lines, len(strips)) if line.text and line.confidence >= self.threshold
            ]
            note_picture()
            yield replace(in_reading_order(sure), is_cut=is_cut, size=size)

    def read_plainly(self, pictures: Sequence[Picture]) -> list[str]:
        """Each picture's lines from top to bottom, at `plain_size`."""
        engine, *_ = self.loaded()

        def read_one(picture: Picture) -> str:
            image = picture.image
            scale = min(self.decoded_side / (image.width * image.height) ** 0.5, 1)
            width, height = (
                min(max(round(side * scale), MIN_PLAIN_SIDE), MAX_PLAIN_SIDE) for side in image.size
            )
            found = engine(image.resize((width, height), Image.Resampling.BICUBIC))
            return "\n".join(getattr(found, "txts", None) or ())

        return in_threads(read_one, pictures)
