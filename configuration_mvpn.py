"""The configuration of an MVPN model. Every ablation of the paper is a set of these values."""

import os
from typing import Any, ClassVar

from transformers import AutoConfig, PreTrainedConfig
from transformers.configuration_utils import SubConfigSpec

from .inputs.layout import Layout
from .inputs.tags import bio_labels, check_labels, types_of
from .vision.pixels import IMAGENET_MEAN, IMAGENET_STD

FORMAT_VERSION = 4  # Earlier formats lack some of the values below, and get their defaults.

# Encoders whose attention layers hand extra keyword arguments to a registered attention function.
# Others (DeBERTa, DistilBERT, ...) would run, and silently ignore the prompts.
ENCODERS = ("bert", "camembert", "electra", "modernbert", "roberta", "xlm-roberta")
BACKBONES = ("resnet", "siglip_vision_model", "clip_vision_model", "dinov2", "vit")
MIN_WINDOW = 16

CHOICES = {
    "region_pooling": ("roi", "crop"),
    "relevance_filter": ("soft", "hard", "none"),
}
UNFITTED = {
    "temperature": 1.0,
    "min_score": 0.0,
    "picture_calibration": None,
    "picture_min_score": None,
    "bfloat16_holds": False,
}
UNCALIBRATED_PICTURE_MIN_SCORE = (
    0.6  # A model that was never calibrated is too sure of slogans and fragments.
)
TASK = "token-classification"
ALIAS = "ner"


class Pipelines(dict[str, Any]):
    """A config's `custom_pipelines`: one task, which also answers to its alias.

    transformers looks the task up here before it resolves aliases, and would give "ner" its stock pipeline.
    A second key is no cure, because `pipeline(model=...)` infers the task only where there is just one.

    Attributes:
        installed: Set once the installed classes are registered. They then win over a repository's config,
            model and processor, and a pipeline of another release would not fit those.
    """

    installed: ClassVar[dict[str, str]] = {}

    def __contains__(self, task: object) -> bool:
        return super().__contains__(TASK if task == ALIAS else task)

    def __getitem__(self, task: str) -> Any:
        # A copy, because transformers writes classes into the entry, and the config must stay JSON.
        return dict(super().__getitem__(TASK if task == ALIAS else task)) | self.installed


def pipelines() -> Pipelines:
    return Pipelines(
        {TASK: {"impl": "pipeline_mvpn.MVPNPipeline", "pt": ["AutoModelForTokenClassification"]}}
    )


class MVPNConfig(PreTrainedConfig):
    """Settings of `MVPNForTokenClassification`.

    Args:
        text_config: The text encoder.
        vision_config: The frozen backbone, a ResNet or a vision transformer. Needed with `use_pixels`.
        caption_config: The frozen caption encoder. With `None`, captions go through the text encoder.
        use_pixels, use_global_caption, use_dense_captions: The inputs that the model has layers for.
            Training switches off those that its data lacks. With all off, the model is a BERT-CRF.
        write_global_captions, write_dense_captions: Whether a caption that is not supplied is computed.
            Training switches these off where the computed ones would be unlike those that it saw.
        use_writing, use_context: Whether the encoder reads the words in the pictures, and a post's context.
        use_echoes: Whether a word is also tagged by its vector where the writing or context repeats it.
        writing_pieces, context_pieces: The most pieces that it reads of each, up to a third of the window.
        max_regions: The most regions that a picture contributes (the paper's m).
        region_pooling: "crop" runs the backbone on each region; "roi" pools regions from one pass.
        image_size: The side of the square that the backbone sees.
        pixel_mean, pixel_std: The backbone's normalisation, by channel.
        relevance_filter: "soft" scales the visual features by the relevance, "hard" keeps them where it
            passes `relevance_threshold`, and "none" leaves them.
        relevance_threshold: The relevance that a picture must exceed to pass the hard filter.
        default_relevance: The relevance of a caption with no picture to score. Training sets the usual one.
        use_gate: Without the gate, each layer gets the mean of the backbone's stages.
        picture_dropout: The share of training posts that lose all that comes from their pictures.
        context_dropout: The share of training posts that lose their context.
        agreement: Above 0, training reads each post twice, the second time without its context, and adds
            the divergence of the two readings' tags to the loss with this weight.
        classifier_dropout: Dropout before the classifier.
        freeze_word_embeddings: Keep the encoder's word embeddings as pretrained.
        window: The most pieces in one pass of the encoder. Longer texts run in overlapping windows.
        names_cross_lines: Whether a name may go on after a line break. Training sets it if one of its does.
        use_picture_entities: Whether it learnt the names in pictures. Any model can be asked for them.
        temperature: Divides the CRF's scores before span probabilities are taken.
        min_score: Entities with a lower probability are left out.
        picture_calibration: The weights that make a score of the two probabilities of a name in a picture.
        picture_min_score: The least score of such a name. With `None` it is `min_score`, or 0.6 if that is 0.
        bfloat16_holds: Whether training found that these weights give the same tags in bfloat16.
        run: The record of the training run, for the model card.
        onnx: "fp32" or "int8" in an ONNX export.
        format_version: The checkpoint format. An older one is read, and saved as the present one.

    Example:
        config = mvpn.MVPNConfig.from_pretrained("runs/my-model")
        config.labels, config.min_score, config.use_context
    """

    model_type = "mvpn"
    keys_to_ignore_at_inference = ["gates", "slot_attention"]
    sub_configs_defaults = {
        "text_config": SubConfigSpec(AutoConfig, "bert"),
        "vision_config": SubConfigSpec(AutoConfig, "resnet", optional=True),
        "caption_config": SubConfigSpec(AutoConfig, "bert", optional=True),
    }

    format_version: int = FORMAT_VERSION
    text_config: Any = None
    vision_config: Any = None
    caption_config: Any = None
    use_pixels: bool = True
    use_global_caption: bool = True
    use_dense_captions: bool = True
    write_global_captions: bool = True
    write_dense_captions: bool = True
    use_writing: bool = False
    use_context: bool = False
    use_echoes: bool = False
    writing_pieces: int = 64
    context_pieces: int = 128
    max_regions: int = 3
    region_pooling: str = "roi"
    image_size: int = 224
    pixel_mean: list[float] | tuple[float, ...] = IMAGENET_MEAN
    pixel_std: list[float] | tuple[float, ...] = IMAGENET_STD
    relevance_filter: str = "soft"
    relevance_threshold: float = 0.2
    default_relevance: float = 1.0
    use_gate: bool = True
    picture_dropout: float = 0.0
    context_dropout: float = 0.0
    agreement: float = 0.0
    classifier_dropout: float = 0.1
    freeze_word_embeddings: bool = False
    window: int = 512
    names_cross_lines: bool = False
    use_picture_entities: bool = False
    temperature: float = 1.0
    min_score: float = 0.0
    picture_calibration: list[float] | None = None
    picture_min_score: float | None = None
    bfloat16_holds: bool = False
    run: dict[str, Any] | None = None
    onnx: str | None = None

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version > FORMAT_VERSION:
            raise ValueError(
                f"This model has checkpoint format {self.format_version}, and this code reads formats up to "
                f"{FORMAT_VERSION}. Upgrade mvpn."
            )
        self.format_version = FORMAT_VERSION
        if self.use_pixels and self.vision_config is None:
            self.vision_config = {"model_type": "resnet"}
        if not self.id2label:
            self.set_labels(bio_labels(["LOC", "MISC", "ORG", "PER"]))
        super().__post_init__(**kwargs)
        self.custom_pipelines = pipelines()
        self.set_labels(self.labels)
        self.check()
        text = self.text_config
        self.window = min(self.window, text.max_position_embeddings)  # The model may narrow it further.
        for part in (text, self.vision_config, self.caption_config):
            if part is not None:
                part.name_or_path = ""  # It may be a local path, and configs get published.

    def check(self) -> None:
        """Refuse values that would give a silently wrong model."""
        if self.layout.prompted and self.text_config.model_type not in ENCODERS:
            raise ValueError(
                f"A {self.text_config.model_type} encoder would ignore the visual prompts. "
                f"Use one of these types: {', '.join(ENCODERS)}."
            )
        if self.use_pixels and getattr(self.vision_config, "model_type", None) not in BACKBONES:
            raise ValueError(f"With use_pixels, the backbone's type must be one of {', '.join(BACKBONES)}.")
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} is {getattr(self, name)!r}; choose from {', '.join(choices)}.")
        if self.max_regions < 0 or self.window < 8 or self.temperature <= 0:
            raise ValueError("max_regions must be at least 0, window at least 8, and temperature positive.")
        if (self.use_writing or self.use_context) and self.window < MIN_WINDOW:
            raise ValueError(f"To read writing or context, window must be at least {MIN_WINDOW}.")
        if min(self.writing_pieces, self.context_pieces) < 1:
            raise ValueError("writing_pieces and context_pieces must be at least 1.")
        for name in ("min_score", "picture_min_score"):
            if not 0 <= (getattr(self, name) or 0) < 1:
                raise ValueError(
                    f"{name} is a probability: at least 0 and below 1, not {getattr(self, name)}."
                )
        check_labels(self.labels)

    @property
    def labels(self) -> list[str]:
        return [self.id2label[index] for index in sorted(self.id2label, key=int)]

    @property
    def entity_types(self) -> list[str]:
        return types_of(self.labels)

    def set_labels(self, labels: list[str]) -> None:
        self.id2label: dict[int, str] = dict(enumerate(labels))
        self.label2id = {label: index for index, label in enumerate(labels)}

    @property
    def has_fit(self) -> bool:
        return any(getattr(self, name) != value for name, value in UNFITTED.items())

    def forget_fit(self) -> None:
        """Drop all that was fitted to the weights on validation posts. It does not hold once they change."""
        self.update(UNFITTED)

    @property
    def least_picture_score(self) -> float:
        if self.picture_min_score is not None:
            return self.picture_min_score
        return self.min_score or UNCALIBRATED_PICTURE_MIN_SCORE

    @property
    def layout(self) -> Layout:
        """What the processor has to make for this model."""
        most = self.window // 3 - 2  # For a further segment, less its separators.
        return Layout(
            pixels=self.use_pixels,
            global_caption=self.use_global_caption,
            dense_captions=self.use_dense_captions and self.max_regions > 0,
            relevance=self.relevance_filter != "none",
            max_regions=self.max_regions if self.use_pixels or self.use_dense_captions else 0,
            crops=self.region_pooling == "crop",
            image_size=self.image_size,
            window=self.window,
            writes_global_captions=self.write_global_captions,
            writes_dense_captions=self.write_dense_captions,
            writing_pieces=min(self.writing_pieces, most) if self.use_writing else 0,
            context_pieces=min(self.context_pieces, most) if self.use_context else 0,
            min_relevance=self.relevance_threshold if self.relevance_filter == "hard" else 0.0,
            names_cross_lines=self.names_cross_lines,
            learnt_pictures=self.use_picture_entities,
        )

    @classmethod
    def from_source(cls, source: str, **hub_options: Any) -> "MVPNConfig":
        """Like `from_pretrained`, but another kind of model, or none, is an error."""
        if not os.path.exists(source) and (source.count("/") != 1 or source.startswith((".", "/"))):
            raise FileNotFoundError(f"{source} is neither a folder nor a Hub id of the form owner/name.")
        values, _ = cls.get_config_dict(source, **hub_options)
        if values.get("model_type") != cls.model_type:
            raise ValueError(f"{source} holds no MVPN model. `mvpn train` makes one.")
        return cls.from_dict(values)

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = None) -> None:
        """Do nothing: transformers' own code export cannot follow sub-packages (see `hub.code`)."""
