"""A processor as it is stored: its settings, its tokenizers and its vision parts."""

import json
import os
import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from transformers import PreTrainedTokenizerBase, TokenizersBackend
from transformers.models.auto.tokenization_auto import tokenizer_class_from_name
from transformers.utils import PROCESSOR_NAME, cached_file

from ..configuration_mvpn import MVPNConfig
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
    """What is saved of a processor. A model can carry these along without the processor's class.

    Attributes:
        settings: The values of `processor_config.json`. Those of the parts are filled in on saving.
        parts: The vision parts by role.
    """

    settings: dict[str, Any]
    tokenizer: PreTrainedTokenizerBase
    caption_tokenizer: PreTrainedTokenizerBase | None
    parts: dict[str, Any]

    @classmethod
    def read(cls, source: Location) -> Self:
        """Load the settings and tokenizers. The parts load on first use, with the same Hub options."""
        file = cached_file(source.place, PROCESSOR_NAME, subfolder=source.subfolder, **source.options)
        settings = json.loads(Path(file).read_text(encoding="utf-8"))
        parts = {role: PARTS[role].from_stored(values) for role, values in settings["parts"].items()}
        for part in parts.values():
            part.belong_to(source.place, source.subfolder, source.options)

        caption_tokenizer = (
            _tokenizer(source, CAPTION_TOKENIZER) if settings["has_caption_tokenizer"] else None
        )
        return cls(settings, _tokenizer(source), caption_tokenizer, parts)

    def for_config(self, config: MVPNConfig) -> Self:
        """These files, set to make what a model with `config` takes."""
        return replace(self, settings=self.settings | {"layout": asdict(config.layout)})

    def save_pretrained(self, directory: str | os.PathLike[str], bundle: bool = False) -> list[str]:
        """Replace the folder's processor and remote code. With `bundle`, the parts' weights go along."""
        with ModelFolder(directory).writing() as draft:
            _save_tokenizer(self.tokenizer, draft.path)
            if self.caption_tokenizer is not None:
                _save_tokenizer(self.caption_tokenizer, draft.path / CAPTION_TOKENIZER)
            settings = self.settings | {
                "has_caption_tokenizer": self.caption_tokenizer is not None,
                "parts": {role: part.store(draft.path, bundle) for role, part in self.parts.items()},
            }
            (draft.path / PROCESSOR_NAME).write_text(json.dumps(settings, indent=2) + "\n", encoding="utf-8")
            write_code(draft.path)
        return [os.path.join(directory, PROCESSOR_NAME)]


def _save_tokenizer(tokenizer: PreTrainedTokenizerBase, folder: Path) -> None:
    tokenizer.save_pretrained(folder)
    # BERTweet's tokenizer saves its merges without their counts, and on loading drops each line's last field.
    if (merges := folder / "bpe.codes").exists():
        text = merges.read_text(encoding="utf-8")
        merges.write_text(re.sub(r"(?m)^\S+ \S+$", r"\g<0> 1", text), encoding="utf-8")


def _tokenizer(source: Location, folder: str = "") -> PreTrainedTokenizerBase:
    """Not through `AutoTokenizer`, which would read the model's config and ask to run its code."""
    subfolder = f"{source.subfolder}/{folder}".strip("/")
    settings = replace(source, subfolder=subfolder).values("tokenizer_config.json")
    is_in_python = settings.get("backend") in ("custom", "sentencepiece")
    kind = tokenizer_class_from_name(settings["tokenizer_class"]) if is_in_python else TokenizersBackend
    return kind.from_pretrained(source.place, subfolder=subfolder, **source.options)
