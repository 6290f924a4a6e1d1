"""Puts a new model and its processor together from pretrained parts."""

import logging
from dataclasses import asdict
from typing import Any

import torch
from transformers import (
    AutoConfig,
    AutoImageProcessor,
    AutoModel,
    AutoModelForTokenClassification,
    AutoTokenizer,
    PreTrainedConfig,
    PreTrainedModel,
)
from transformers.initialization import no_init_weights

from ..auto import MVPNConfig, MVPNForTokenClassification, MVPNProcessor
from ..inputs.words import WordStyle
from ..loading.stock import is_token_classifier
from ..vision.captioners import Captioner
from ..vision.detector import Detector
from ..vision.ocr import OCR
from ..vision.parts import load_pretrained, naming_failures
from ..vision.relevance import RelevanceScorer
from .recipes import DETECTIONS, SHARED, Recipe
from .starting_model import StartingModel
from .stock_start import inherit_stock_head

logger = logging.getLogger("mvpn")

AGREEMENT_WITH_CONTEXT = 0.3
# The config's values that fine-tuning takes from its recipe.
RETUNED = ("picture_dropout", "context_dropout", "classifier_dropout", "freeze_word_embeddings")


def encoder_config(recipe: Recipe) -> PreTrainedConfig:
    """The config of the text encoder that is to be trained."""
    if start := StartingModel.of(recipe):
        return start.config.text_config
    source = recipe.start_from or recipe.text_encoder
    with naming_failures("text encoder", source):
        return AutoConfig.from_pretrained(source, trust_remote_code=False)


def vision_parts(recipe: Recipe) -> tuple[Detector, Captioner | None, RelevanceScorer, OCR]:
    return (
        Detector(recipe.detector, size=recipe.detector_size, keeps_shape=recipe.detector_keeps_shape),
        Captioner(recipe.captioner) if recipe.captioner and recipe.captioner != DETECTIONS else None,
        RelevanceScorer(recipe.clip, scale="standard"),
        OCR(size=recipe.ocr_size, recogniser=recipe.ocr_recogniser),
    )


def assemble(
    recipe: Recipe, labels: list[str], word_style: WordStyle | None = None
) -> tuple[MVPNForTokenClassification, MVPNProcessor]:
    """A model to train for `labels`, with its processor."""
    start = StartingModel.of(recipe)
    source = recipe.start_from or recipe.text_encoder
    if start is not None and start.config.layout.visual:
        return _resumed(recipe, start.config, source, labels, word_style)

    is_ours = start is not None and not start.is_stock
    with naming_failures("text encoder", source):
        tokenizer = (
            MVPNProcessor.from_pretrained(source).tokenizer
            if is_ours
            else AutoTokenizer.from_pretrained(source)
        )
    config = _new_config(recipe, encoder_config(recipe), labels)
    model = _new_model(config)
    _fill_text_side(model, source, is_ours)
    if model.pyramid is not None:
        _fill(model.pyramid.backbone, "backbone", recipe.backbone)
    caption_tokenizer = None
    if model.caption_encoder is not None:
        _fill(model.caption_encoder.encoder, "caption encoder", recipe.caption_encoder)
        with naming_failures("caption encoder", recipe.caption_encoder):
            caption_tokenizer = AutoTokenizer.from_pretrained(recipe.caption_encoder)

    processor = MVPNProcessor(tokenizer, config.layout, caption_tokenizer, *vision_parts(recipe), word_style)
    for part in processor.scenes.parts_in_use().values():
        part.pin()
    return model, processor


def _new_model(config: MVPNConfig) -> MVPNForTokenClassification:
    """A model whose new layers are initialised. Random values for the pretrained ones would take seconds."""
    with no_init_weights():
        model = MVPNForTokenClassification(config)
    prompt_layers = [layers for name, layers in model.fusion.named_children() if name != "encoder"]
    for layers in (*prompt_layers, model.classifier):
        layers.apply(model._init_weights)
    return model


def _resumed(
    recipe: Recipe, start: MVPNConfig, source: str, labels: list[str], word_style: WordStyle | None
) -> tuple[MVPNForTokenClassification, MVPNProcessor]:
    """A model that has picture layers keeps its parts. Context has no layers, so it can be added."""
    values = {name: getattr(recipe, name) for name in (*RETUNED, "names_cross_lines")} | {
        "agreement": _agreement(recipe)
    }
    values["use_picture_entities"] = recipe.use_picture_entities or start.use_picture_entities
    if recipe.use_context and not start.use_context:
        values |= {"use_context": True, "context_pieces": recipe.context_pieces}
    if "context_pieces" in recipe.named:
        values["context_pieces"] = recipe.context_pieces
    if "use_context" in recipe.named and not recipe.use_context:
        values["use_context"] = False
    model = MVPNForTokenClassification.from_pretrained(source, dtype=torch.float32, **values)
    model.set_labels(labels)
    processor = MVPNProcessor.from_pretrained(source).for_config(model.config)
    processor.word_style = word_style or processor.word_style
    if recipe.ocr_recogniser:
        processor.scenes.ocr = processor.scenes.ocr.with_recogniser(recipe.ocr_recogniser)
    return model, processor


def _agreement(recipe: Recipe) -> float:
    if recipe.agreement is not None:
        return recipe.agreement
    return AGREEMENT_WITH_CONTEXT if recipe.use_context else 0.0


def _new_config(recipe: Recipe, text_config: PreTrainedConfig, labels: list[str]) -> MVPNConfig:
    values = {name: value for name, value in asdict(recipe).items() if name in MVPNConfig.__annotations__}
    values |= {"text_config": text_config, "agreement": _agreement(recipe)}
    if recipe.captioner is None:
        values |= {"write_global_captions": False, "write_dense_captions": False}
    if recipe.use_pixels:
        values |= _backbone_values(recipe.backbone)
    if (recipe.use_global_caption or recipe.use_dense_captions) and recipe.caption_encoder != SHARED:
        with naming_failures("caption encoder", recipe.caption_encoder):
            values["caption_config"] = AutoConfig.from_pretrained(
                recipe.caption_encoder, trust_remote_code=False
            )
    for name in values.keys() & {"text_config", "vision_config", "caption_config"}:
        values[name].dtype = torch.float32
    return MVPNConfig(id2label=dict(enumerate(labels)), **values)


def _backbone_values(source: str) -> dict[str, Any]:
    """The backbone's config and, for a transformer, its own size of picture and normalisation."""
    with naming_failures("backbone", source):
        config = AutoConfig.from_pretrained(source, trust_remote_code=False)
        config = getattr(config, "vision_config", config)  # SigLIP and CLIP come with a text side.
        config.num_labels = 2  # The config need not carry ImageNet's thousand names.
        if not hasattr(config, "patch_size"):
            return {"vision_config": config}
        images = AutoImageProcessor.from_pretrained(source, trust_remote_code=False)
    size = images.crop_size if getattr(images, "do_center_crop", False) else images.size
    normalisation = {"pixel_mean": list(images.image_mean), "pixel_std": list(images.image_std)}
    return {"vision_config": config, "image_size": size["height"]} | normalisation


def _fill_text_side(model: MVPNForTokenClassification, source: str, is_ours: bool) -> None:
    """Load the text encoder and, from a model that tags already, the head's weights for the same labels."""
    if is_ours:
        tagger = MVPNForTokenClassification.from_pretrained(source, dtype=torch.float32)
        model.fusion.encoder.load_state_dict(tagger.fusion.encoder.state_dict())
        kept = model.classifier.inherit(tagger.config.labels, tagger.classifier.linear, tagger.classifier.crf)
    elif is_token_classifier(model.config.text_config):
        tagger = _fill(model.fusion.encoder, "text encoder", source, AutoModelForTokenClassification)
        kept = inherit_stock_head(model.classifier, tagger)
    else:
        _fill(model.fusion.encoder, "text encoder", source)
        return
    if kept:
        logger.info(f"The head of {source} is kept for: {', '.join(kept)}.")
    else:
        logger.info(
            f"The encoder of {source} is kept. Its head does not fit MVPN's, so a new one is trained."
        )


def _fill(target: PreTrainedModel, role: str, source: str, loader: type = AutoModel) -> PreTrainedModel:
    """Give `target` the pretrained weights at `source`, and return the model that they came from."""
    with naming_failures(role, source):
        pretrained = load_pretrained(loader, source)
    weights = getattr(pretrained, "vision_model", pretrained).base_model.state_dict()
    target.load_state_dict({name: weights[name] for name in target.state_dict()})
    return pretrained
