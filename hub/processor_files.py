"""A processor as it is stored: its settings, its tokenizers and its vision parts."""

import json
import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from transformers import TokenizersBackend
from transformers.utils import PROCESSOR_NAME, cached_file

from ..vision.captioners import Captioner
from ..vision.detector import Detector
from ..vision.ocr import OCR
from ..vision.parts import Part
from ..vision.relevance import RelevanceScorer
from .code import write_code
from .folder import ModelFolder
from .location import Location

PARTS: dict[str, type[Part]] = {kind.role: kind for kind in (Detector, Captioner, RelevanceScorer, OCR)}
CAPTION_TOKENIZER = "caption_tokenizer"


@dataclass
class ProcessorFiles:
    """
    Attributes:
        settings: The values of `processor_config.json`. Those of the parts are filled in on saving.
        parts: The vision parts by role.
    """

    settings: dict[str, Any]
    tokenizer: Any
    caption_tokenizer: Any
    parts: dict[str, Any]

    @classmethod
    def read(cls, source: Location) -> Self:
        """Load the settings and tokenizers. The parts load on first use, with the same Hub options."""
        file = cached_file(source.place, PROCESSOR_NAME, subfolder=source.subfolder, **source.options)
        settings = json.loads(Path(file).read_text(encoding="utf-8"))
        parts = {role: PARTS[role](**values) for role, values in settings["parts"].items()}
        for part in parts.values():
            part.belong_to(source.place, source.subfolder, source.options)

        def tokenizer(folder: str = "") -> Any:
            subfolder = f"{source.subfolder}/{folder}".strip("/")
            return TokenizersBackend.from_pretrained(source.place, subfolder=subfolder, **source.options)

        caption_tokenizer = tokenizer(CAPTION_TOKENIZER) if settings["has_caption_tokenizer"] else None
        return cls(settings, tokenizer(), caption_tokenizer, parts)

    def for_config(self, config: Any) -> Self:
        """These files, set to make what a model with `config` takes."""
        return replace(self, settings=self.settings | {"layout": asdict(config.layout)})

    def save_pretrained(self, directory: str | os.PathLike[str], bundle: bool = False) -> list[str]:
        """Replace the folder's processor and remote code. With `bundle`, the parts' weights go along."""
        with ModelFolder(directory).writing() as draft:
            self.tokenizer.save_pretrained(draft.path)
            if self.caption_tokenizer is not None:
                self.caption_tokenizer.save_pretrained(draft.path / CAPTION_TOKENIZER)
            settings = self.settings | {
                "has_caption_tokenizer": self.caption_tokenizer is not None,
                "parts": {role: part.store(draft.path, bundle) for role, part in self.parts.items()},
            }
            (draft.path / PROCESSOR_NAME).write_text(json.dumps(settings, indent=2) + "\n", encoding="utf-8")
            write_code(draft.path)
        return [os.path.join(directory, PROCESSOR_NAME)]
