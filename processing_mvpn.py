"""`MVPNProcessor`: posts in, the model's tensors out."""

import copy
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, Self

import torch
from transformers import BatchFeature, PreTrainedTokenizerBase, ProcessorMixin

from .configuration_mvpn import MVPNConfig
from .encoding.builder import RowBuilder
from .encoding.features import FeatureMaker
from .hub.code import PROCESSOR_AUTO_MAP
from .hub.files import digest
from .hub.location import Location
from .hub.processor_files import ProcessorFiles
from .inputs.calls import rows_of, split_call, with_fields
from .inputs.checks import as_post
from .inputs.layout import Layout
from .inputs.pieces import PieceEncoder
from .inputs.rows import Batch, Row, collate_rows
from .inputs.words import PLAIN_STYLE, WordStyle
from .modeling_mvpn import MVPNForTokenClassification
from .vision.captioners import Captioner
from .vision.detector import Detector
from .vision.ocr import OCR
from .vision.reader import SceneReader
from .vision.relevance import RelevanceScorer

FIELDS = ("tokens", "image", "caption", "regions", "relevance", "writing", "context")


class MVPNProcessor(ProcessorMixin):
    """Turns posts into the model's inputs. It holds the tokenizers and the vision parts.

    Args:
        tokenizer: The text encoder's.
        layout: `config.layout` of the model. Only the inputs that it names are computed.
        caption_tokenizer: The caption encoder's, if the model has a separate one.
        detector, captioner, clip, ocr: The vision parts, which load on first use. Without a captioner,
            captions are composed from the detector's objects.
        word_style: How raw text is split into words.

    Example:
        processor = mvpn.MVPNProcessor.from_pretrained("runs/my-model")
        processor.layout.summary()  # What the model reads besides the text.
    """

    builder_class = RowBuilder

    def __init__(
        self,
        tokenizer: PreTrainedTokenizerBase,
        layout: Layout,
        caption_tokenizer: PreTrainedTokenizerBase | None = None,
        detector: Detector | None = None,
        captioner: Captioner | None = None,
        clip: RelevanceScorer | None = None,
        ocr: OCR | None = None,
        word_style: WordStyle | None = None,
    ) -> None:
        super().__init__(tokenizer)
        self.caption_tokenizer = caption_tokenizer
        self.scenes = SceneReader(layout, detector, captioner, clip, ocr or OCR())
        self.word_style = word_style or PLAIN_STYLE

    @classmethod
    def get_attributes(cls) -> list[str]:
        return ["tokenizer"]

    @property
    def layout(self) -> Layout:
        return self.scenes.layout

    @property
    def model_input_names(self) -> list[str]:
        return ["input_ids", "attention_mask", "segment_ids", "word_starts", "word_echoes", "word_mask"]

    def to(self, device: Any, dtype: torch.dtype | None = None) -> Self:
        """Choose where the vision parts run.

        Args:
            device: Such as "cpu" or "cuda:1".
            dtype: The type of their weights. By default it stays as it is.

        Returns:
            This processor.

        Example:
            processor.to(model.device)
        """
        self.scenes.place(torch.device(device), dtype)
        return self

    def for_config(self, config: MVPNConfig) -> Self:
        """This processor, set to make exactly what a model with `config` takes."""
        other = copy.copy(self)
        other.scenes = replace(self.scenes, layout=config.layout)
        return other

    def row_builder(
        self, model: MVPNForTokenClassification | None = None, labels: Sequence[str] | None = None
    ) -> RowBuilder:
        """The builder behind every route. Given a model, it follows it, and does its frozen work too."""
        text, captions = PieceEncoder(self.tokenizer), PieceEncoder(self.caption_tokenizer or self.tokenizer)
        reader = self.scenes if model is None else self.for_config(model.config).scenes
        features = None if model is None else FeatureMaker(model, captions)
        return self.builder_class(
            reader,
            features,
            text_encoder=text,
            caption_encoder=captions,
            word_style=self.word_style,
            labels=labels,
        )

    def __call__(
        self, text: Any = None, images: Any = None, return_tensors: str = "pt", **fields: Any
    ) -> BatchFeature:
        """Make the model's inputs for one post or, given a list, for a batch.

        Args:
            text: A string or a post's dict, or a list of them.
            images: The post's picture or list of pictures. For a batch, a list of those, with `None` for
                a post that has none.
            return_tensors: Only "pt".
            fields: `tokens`, `caption`, `regions`, `relevance`, `writing` or `context`; for a batch, a list
                of each.

        Returns:
            The arguments of the model's `forward`. `word_mask` is also what `model.decode` needs.

        Example:
            inputs = processor(text=["Mickey is home", "Hello Lisbon"], images=["dog.jpg", None])
        """
        if return_tensors != "pt":
            raise ValueError('MVPNProcessor makes PyTorch tensors only: return_tensors="pt".')
        if unknown := fields.keys() - set(FIELDS):
            raise TypeError(f"MVPNProcessor got unexpected arguments: {', '.join(sorted(unknown))}.")
        given = {name: value for name, value in ({"image": images} | fields).items() if value is not None}
        if text is None and "tokens" in given:
            items, is_single = split_call(given.pop("tokens"), is_split_into_words=True)
        else:
            items, is_single = split_call({} if text is None else text)
        return BatchFeature(_collate(self.row_builder(), with_fields(items, given, is_single)))

    def precompute(
        self, batch: Mapping[str, Sequence[Any]], model: MVPNForTokenClassification
    ) -> dict[str, list[Any]]:
        """Do all the frozen work on a batch of a dataset, so that no epoch repeats it.

        Args:
            batch: Columns: `tokens`, `ner_tags`, and any other fields of a post.
            model: The model that is to be trained.

        Returns:
            The columns that `collator` takes.

        Example:
            from datasets import Dataset

            post = {"tokens": ["Mickey", "is", "home"], "ner_tags": ["B-PER", "O", "O"], "image": "dog.jpg"}
            dataset = Dataset.from_list([post])
            rows = dataset.map(processor.precompute, batched=True, fn_kwargs={"model": model})
        """
        posts = [as_post(item, tagged=True) for item in rows_of(batch)]
        blocks, blank = self.row_builder(model, model.config.labels).stream(posts), model.blank_features()
        rows = [post.row.to_columns(blank) for block in blocks for post in block]
        names = dict.fromkeys(name for row in rows for name in row)
        return {name: [row.get(name) for row in rows] for name in names}

    def collator(self, config: MVPNConfig) -> Callable[[Sequence[Any]], Batch]:
        """Make a `data_collator` for a Trainer, or a `collate_fn` for a DataLoader.

        Args:
            config: The model's. It gives the label set, and the inputs to make.

        Returns:
            A function that makes a batch of tagged posts, or of rows from `precompute` or `FeatureCache`.

        Example:
            collate = processor.collator(model.config)
            loss = model(**collate([{"tokens": ["Hello", "Lisbon"], "ner_tags": ["O", "B-LOC"]}])).loss
        """
        return partial(_collate, self.for_config(config).row_builder(labels=config.labels))

    def to_dict(self) -> dict[str, Any]:
        return {
            "processor_class": type(self).__name__,
            "auto_map": PROCESSOR_AUTO_MAP,
            "layout": asdict(self.layout),
            "word_style": asdict(self.word_style),
            "has_caption_tokenizer": self.caption_tokenizer is not None,
            "parts": {role: asdict(part) for role, part in self.scenes.parts_to_save().items()},
        }

    def fingerprint(self) -> str:
        """A digest of all that the model's inputs depend on."""
        tokenizers = filter(None, [self.tokenizer, self.caption_tokenizer])
        return digest(
            asdict(self.layout),
            asdict(self.word_style),
            [PieceEncoder(tokenizer).fingerprint() for tokenizer in tokenizers],
            [part.fingerprint() for part in self.scenes.parts_in_use().values()],
        )

    def save_pretrained(
        self,
        save_directory: str | os.PathLike[str],
        push_to_hub: bool = False,
        bundle: bool = False,
        **_: Any,
    ) -> list[str]:
        """Save the processor with its remote code, in place of any processor in the folder.

        Args:
            save_directory: The folder.
            push_to_hub: Refused. The model's `push_to_hub` uploads the processor too.
            bundle: Also save the weights of the vision parts, for offline use.

        Returns:
            A list with the path of `processor_config.json`.

        Example:
            processor.save_pretrained("runs/copy", bundle=True)
        """
        if push_to_hub:
            raise ValueError("Use model.push_to_hub(repo_id, processor=processor).")
        files = ProcessorFiles(
            self.to_dict(), self.tokenizer, self.caption_tokenizer, self.scenes.parts_to_save()
        )
        return files.save_pretrained(save_directory, bundle)

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | os.PathLike[str], **kwargs: Any) -> Self:
        """Load a model's processor. Its vision parts load on first use.

        Args:
            pretrained_model_name_or_path: A folder or a Hub id.
            kwargs: `revision`, `token`, `cache_dir` and the like.

        Returns:
            The processor.

        Example:
            processor = mvpn.MVPNProcessor.from_pretrained("runs/my-model")
        """
        files = ProcessorFiles.read(Location.of(pretrained_model_name_or_path, **kwargs))
        return cls(
            files.tokenizer,
            Layout(**files.settings["layout"]),
            files.caption_tokenizer,
            word_style=WordStyle(**files.settings["word_style"]),
            **files.parts,
        )

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = None) -> None:
        """Do nothing: `save_pretrained` always writes the code."""


def _collate(builder: RowBuilder, items: Sequence[Any]) -> Batch:
    if not items:
        raise ValueError("There are no posts in this batch.")
    if isinstance(items[0], Mapping) and "input_ids" in items[0]:
        items = list(map(Row.from_columns, items))
    if hasattr(items[0], "input_ids"):
        return collate_rows(items, builder.text_encoder.tokenizer.pad_token_id)
    return builder.batch([as_post(item, tagged=builder.labels is not None) for item in items])
