"""Presets and variants. Each is a set of values of `Recipe`, whose fields are flags of `mvpn train`."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

from ..corpora.options import option

SHARED = "shared"
DETECTIONS = "detections"
_ADAPTERS = {
    "num_train_epochs": "min_steps",
    "max_steps": "min_steps",
    "per_device_train_batch_size": "batch_words",
}


@dataclass(frozen=True)
class Recipe:
    """The defaults are the `base` preset. Fields that `MVPNConfig` also has go to the model's config."""

    text_encoder: str = option("FacebookAI/roberta-base", "a Hub id or folder; an NER model keeps its head")
    backbone: str = option("microsoft/resnet-50", "the frozen ResNet")
    caption_encoder: str = option(
        "sentence-transformers/all-MiniLM-L6-v2", f"a frozen encoder, or '{SHARED}' for the text encoder"
    )
    detector: str = option("facebook/detr-resnet-50", "finds the regions")
    detector_size: int = option(896, "the detector sees about this many pixels squared")
    captioner: str = option("Salesforce/blip-image-captioning-base", f"a captioning model, or '{DETECTIONS}'")
    clip: str = option("laion/CLIP-ViT-B-32-laion2B-s34B-b79K", "the open_clip model that scores relevance")
    start_from: str | None = option(None, "an MVPN model to fine-tune; its parts and config are kept")

    use_pixels: bool = option(True, "use the ResNet pyramid")
    use_global_caption: bool = option(True, "use a caption of the whole picture")
    use_dense_captions: bool = option(True, "use a caption of each region")
    use_gate: bool = option(True, "weigh the ResNet stages for each layer")
    max_regions: int = option(3, "the most regions of a picture")
    region_pooling: str = option("roi", "roi (one ResNet pass) or crop (one pass a region)")
    relevance_filter: str = option("soft", "soft, hard or none")
    relevance_threshold: float = option(0.2, "the hard filter's threshold")
    picture_dropout: float = option(0.2, "the share of training posts that lose their picture")
    classifier_dropout: float = option(0.1, "dropout before the classifier")
    freeze_word_embeddings: bool = option(True, "keep the word embeddings as pretrained")
    window: int = option(512, "the most pieces in one pass of the encoder")

    prompt_learning_rate: float = option(3e-4, "the rate of the visual layers")
    head_learning_rate: float = option(1e-3, "the rate of the classifier's linear layer")
    crf_learning_rate: float = option(5e-2, "the rate of the CRF")
    layer_decay: float = option(0.85, "each encoder layer's rate, relative to the layer above")
    min_steps: int = option(240, "small sets get more epochs, up to 30, to reach this many steps")
    batch_words: int = option(600, "long texts get smaller batches, of about this many words")
    validation_share: float = option(0.1, "the share held out where there is no validation split")
    data_credit: str | None = option(None, "the data's authors and terms, for the model card")
    license: str | None = option(None, "the model's licence id, for the model card")

    # Values for `transformers.TrainingArguments`.
    arguments: dict[str, Any] = field(
        default_factory=lambda: {
            "num_train_epochs": 4,
            "per_device_train_batch_size": 16,
            "learning_rate": 1e-4,
            "weight_decay": 0.01,
            "warmup_steps": 0.1,
        }
    )

    def tuning(self) -> dict[str, float]:
        """The arguments of `model.parameter_groups` that `TrainingArguments` lacks."""
        names = ("prompt_learning_rate", "head_learning_rate", "crf_learning_rate", "layer_decay")
        return {name: getattr(self, name) for name in names}

    def changed(self, **values: Any) -> "Recipe":
        """A copy with other values, of the recipe's own fields or of `TrainingArguments`."""
        own = {item.name for item in fields(self)} & values.keys()
        arguments = {name: value for name, value in values.items() if name not in own}
        # A length or a batch size that is named is kept to.
        fixed = {adapter: 0 for name, adapter in _ADAPTERS.items() if name in arguments}
        changes: dict[str, Any] = fixed | {name: values[name] for name in own}
        return replace(self, arguments=self.arguments | arguments, **changes)


PRESETS: dict[str, dict[str, Any]] = {
    "base": {},
    "lite": {"detector_size": 320, "captioner": DETECTIONS, "relevance_filter": "none"},
    "paper": {
        "text_encoder": "google-bert/bert-base-cased",
        "caption_encoder": SHARED,
        "region_pooling": "crop",
        "picture_dropout": 0.0,
        "classifier_dropout": 0.5,
        "freeze_word_embeddings": False,
        "layer_decay": 1.0,
        "num_train_epochs": 30,
        "per_device_train_batch_size": 32,
        "learning_rate": 3e-5,
    },
}

_NO_CAPTIONS = {"use_global_caption": False, "use_dense_captions": False}
VARIANTS: dict[str, dict[str, Any]] = {
    "full": {},
    "gcap": {"use_dense_captions": False},
    "hard": {"relevance_filter": "hard"},
    "no-filter": {"relevance_filter": "none"},
    "no-mgvc": _NO_CAPTIONS,
    "bert-crf": _NO_CAPTIONS | {"use_pixels": False, "relevance_filter": "none"},
}


def variant_name(name: str) -> str:
    """The paper's names, such as "MVPN-Gcap" and "w/o filter", work too."""
    name = name.lower().removeprefix("mvpn-").replace("w/o ", "no-").replace("wo-", "no-").replace("_", "-")
    return "full" if name == "mvpn" else name


def make_recipe(preset: str = "base", variant: str = "full", **values: Any) -> Recipe:
    """A preset, then a variant, then any other values."""
    for kind, name, known in (("preset", preset, PRESETS), ("variant", variant_name(variant), VARIANTS)):
        if name not in known:
            raise ValueError(f"There is no {kind} {name!r}. Choose from {', '.join(known)}.")
    chosen = VARIANTS[variant_name(variant)] | values
    if values.get("start_from") and (fixed := chosen.keys() & FIXED_BY_A_MODEL):
        raise ValueError(f"A model from --start-from keeps its own {', '.join(sorted(fixed))}.")
    return Recipe().changed(**PRESETS[preset]).changed(**chosen)


FIXED_BY_A_MODEL = {
    *("text_encoder", "backbone", "caption_encoder", "detector", "detector_size", "captioner", "clip"),
    *("use_pixels", "use_global_caption", "use_dense_captions", "use_gate", "max_regions", "region_pooling"),
    *("relevance_filter", "relevance_threshold", "window"),
}
