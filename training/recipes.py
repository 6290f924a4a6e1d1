"""Presets and variants. Each is a set of values of `Recipe`, whose fields are flags of `mvpn train`."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

from ..corpora.options import option

SHARED = "shared"
DETECTIONS = "detections"
USUAL_REGIONS = 3
_ABOUT_REGIONS = {"detector", "detector_size", "detector_keeps_shape", "region_pooling"}
_ADAPTING_RULES = {
    "num_train_epochs": "min_steps",
    "max_steps": "min_steps",
    "per_device_train_batch_size": "batch_words",
}


@dataclass(frozen=True)
class Recipe:
    """The defaults are the `base` preset. Fields that `MVPNConfig` also has go to the model's config."""

    text_encoder: str = option("FacebookAI/roberta-base", "a Hub id or folder; an NER model keeps its head")
    backbone: str = option("microsoft/resnet-50", "a frozen ResNet or vision transformer")
    caption_encoder: str = option(
        "sentence-transformers/all-MiniLM-L6-v2", f"a frozen encoder, or '{SHARED}' for the text encoder"
    )
    detector: str = option("facebook/detr-resnet-50", "finds the regions")
    detector_size: int = option(224, "the detector sees about this many pixels squared")
    detector_keeps_shape: bool = option(False, "show the detector a picture's own shape, and not a square")
    captioner: str | None = option(
        None, f"a captioning or chat model, or '{DETECTIONS}' (default: only supplied captions are used)"
    )
    clip: str = option("laion/CLIP-ViT-B-32-laion2B-s34B-b79K", "the open_clip model that scores relevance")
    ocr_size: int = option(720, "OCR searches a picture at about this many pixels squared")
    ocr_recogniser: str | None = option(None, "for another script: a language of RapidOCR's, or an ONNX file")
    start_from: str | None = option(None, "a model to fine-tune; a text-only one gains the picture layers")
    drop_types: str | None = option(None, "types of the --start-from model to drop; it keeps the others")

    use_pixels: bool = option(True, "use the backbone's pyramid")
    use_global_caption: bool = option(True, "use a caption of the whole picture")
    use_dense_captions: bool = option(True, "use a caption of each region")
    use_writing: bool = option(True, "read the words in the pictures")
    use_context: bool = option(True, "read a post's context")
    use_picture_entities: bool = option(True, "learn the names in the pictures, where the data lists them")
    use_echoes: bool = option(True, "also read a word where the writing or the context repeats it")
    use_gate: bool = option(True, "weigh the backbone's stages for each layer")
    writing_pieces: int = option(64, "the most pieces that are read of the words in a post's pictures")
    context_pieces: int = option(128, "the most pieces that are read of a context")
    max_regions: int = option(
        0,
        f"the most regions of a picture; {USUAL_REGIONS} with a detector, a captioner or regions in the data",
    )
    region_pooling: str = option("roi", "roi (one pass of the backbone) or crop (one pass a region)")
    relevance_filter: str = option("none", "soft, hard or none")
    relevance_threshold: float = option(0.2, "the hard filter's threshold")
    picture_dropout: float = option(0.2, "the share of training posts that lose their pictures")
    context_dropout: float = option(0.15, "the share of training posts that lose their context")
    agreement: float | None = option(
        None, "the weight of two readings' agreement (default: 0.3 with context)"
    )
    classifier_dropout: float = option(0.1, "dropout before the classifier")
    freeze_word_embeddings: bool = option(True, "keep the word embeddings as pretrained")
    window: int = option(512, "the most pieces in one pass of the encoder")

    prompt_learning_rate: float = option(3e-4, "the rate of the visual layers")
    head_learning_rate: float = option(1e-3, "the rate of the classifier's linear layer")
    crf_learning_rate: float = option(5e-2, "the rate of the CRF")
    layer_decay: float | None = option(None, "a layer's rate relative to the one above (default: by depth)")
    early_stopping: int = option(0, "stop after this many validations in a row without a new best")
    min_steps: int = option(360, "small sets get more epochs, up to 30, to reach this many steps")
    batch_words: int = option(600, "long texts get smaller batches, of about this many words")
    validation_share: float = option(0.1, "the share held out where there is no validation split")
    data_credit: str | None = option(None, "the data's authors and terms, for the model card")
    language: str | None = option(None, "the data's language code, for the model card (default: en if it is)")
    license: str | None = option(None, "the model's licence id, for the model card")

    # Training sets these from its data.
    write_global_captions: bool = True
    write_dense_captions: bool = True
    names_cross_lines: bool = False
    # Which of the fields that a model from `start_from` has its own values of were named.
    named: tuple[str, ...] = ()

    # Values for `transformers.TrainingArguments`. Without a `learning_rate`, it follows the encoder's depth.
    arguments: dict[str, Any] = field(
        default_factory=lambda: {
            "num_train_epochs": 4,
            "per_device_train_batch_size": 16,
            "weight_decay": 0.01,
            "warmup_steps": 0.1,
        }
    )

    @property
    def uses_pictures(self) -> bool:
        return self.use_pixels or self.use_global_caption or self.use_dense_captions or self.use_writing

    def tuning(self) -> dict[str, Any]:
        """The arguments of `model.parameter_groups` that `TrainingArguments` lacks."""
        names = ("prompt_learning_rate", "head_learning_rate", "crf_learning_rate", "layer_decay")
        return {name: getattr(self, name) for name in names}

    def changed(self, **values: Any) -> "Recipe":
        """A copy with other values, of the recipe's own fields or of `TrainingArguments`."""
        own = {item.name for item in fields(self)} & values.keys()
        arguments = {name: value for name, value in values.items() if name not in own}
        # Epochs, steps or a batch size that the user names switch off the rule that would adapt them.
        fixed = {rule: 0 for name, rule in _ADAPTING_RULES.items() if name in arguments}
        changes: dict[str, Any] = fixed | {name: values[name] for name in own}
        return replace(self, arguments=self.arguments | arguments, **changes)


_NO_CAPTIONS = {"use_global_caption": False, "use_dense_captions": False}
PRESETS: dict[str, dict[str, Any]] = {
    "lite": {"use_writing": False},
    "base": {},
    "large": {"text_encoder": "FacebookAI/roberta-large", "agreement": 1.0} | _NO_CAPTIONS,
    "paper": {
        "text_encoder": "google-bert/bert-base-cased",
        "caption_encoder": SHARED,
        "detector_size": 896,
        "detector_keeps_shape": True,
        "captioner": "Salesforce/blip-image-captioning-base",
        "use_writing": False,
        "max_regions": USUAL_REGIONS,
        "region_pooling": "crop",
        "relevance_filter": "soft",
        "picture_dropout": 0.0,
        "classifier_dropout": 0.5,
        "freeze_word_embeddings": False,
        "layer_decay": 1.0,
        "num_train_epochs": 30,
        "per_device_train_batch_size": 32,
        "learning_rate": 3e-5,
    },
}

VARIANTS: dict[str, dict[str, Any]] = {
    "full": {},
    "gcap": {"use_dense_captions": False},
    "hard": {"relevance_filter": "hard"},
    "no-filter": {"relevance_filter": "none"},
    "no-mgvc": _NO_CAPTIONS,
    "bert-crf": _NO_CAPTIONS | {"use_pixels": False, "use_writing": False, "relevance_filter": "none"},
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
    named = tuple(sorted(chosen.keys() & {*FIXED_BY_A_MODEL, "use_context", "context_pieces"}))
    return Recipe(named=named).changed(**PRESETS[preset]).changed(**_implied_by(chosen) | chosen)


def _implied_by(chosen: dict[str, Any]) -> dict[str, Any]:
    """A part that the user names is wanted, although the preset goes without it."""
    implied: dict[str, Any] = {}
    if chosen.get("captioner"):
        implied |= dict.fromkeys(_NO_CAPTIONS, True)
    if chosen.get("captioner") or chosen.keys() & _ABOUT_REGIONS:
        implied["max_regions"] = USUAL_REGIONS
    return implied


FIXED_BY_A_MODEL = {
    *("text_encoder", "backbone", "caption_encoder", "detector", "detector_size", "captioner", "clip"),
    *("use_pixels", "use_global_caption", "use_dense_captions", "use_gate", "max_regions", "region_pooling"),
    *(
        "relevance_filter",
        "relevance_threshold",
        "window",
        "detector_keeps_shape",
        "ocr_size",
        "use_writing",
        "writing_pieces",
        "use_echoes",
    ),
}
