"""Puts a new model and its processor together from pretrained parts."""

import logging
from dataclasses import asdict, replace
from typing import Any

import torch
from transformers import AutoConfig, AutoModel, AutoModelForTokenClassification, AutoTokenizer

from ..auto import MVPNConfig, MVPNForTokenClassification, MVPNProcessor
from ..corpora.census import PictureCensus
from ..inputs.words import WordStyle
from ..vision.captioners import Captioner
from ..vision.parts import load_pretrained, naming_failures
from ..vision.regions import Detector
from ..vision.relevance import RelevanceScorer
from .recipes import DETECTIONS, SHARED, Recipe

logger = logging.getLogger("mvpn")


def narrowed(recipe: Recipe, census: PictureCensus) -> Recipe:
    """Switch off each input that the training data lacks: its layers would stay untrained."""
    recipe = replace(
        recipe,
        use_pixels=recipe.use_pixels and census.pixels > 0,
        use_global_caption=recipe.use_global_caption and census.pictures + census.captions > 0,
        use_dense_captions=recipe.use_dense_captions and census.pixels + census.dense_captions > 0,
    )
    if not (census.pictures + census.relevance and uses_pictures(recipe)):
        recipe = replace(recipe, relevance_filter="none")
    return recipe


def uses_pictures(recipe: Recipe) -> bool:
    return recipe.use_pixels or recipe.use_global_caption or recipe.use_dense_captions


def new_processor(recipe: Recipe, config: MVPNConfig, word_style: WordStyle | None = None) -> MVPNProcessor:
    with naming_failures("text encoder", recipe.text_encoder):
        tokenizer = AutoTokenizer.from_pretrained(recipe.text_encoder)
    caption_tokenizer = None
    if config.caption_config is not None:
        with naming_failures("caption encoder", recipe.caption_encoder):
            caption_tokenizer = AutoTokenizer.from_pretrained(recipe.caption_encoder)
    processor = MVPNProcessor(tokenizer, config.layout, caption_tokenizer, *vision_parts(recipe), word_style)
    for part in processor.scenes.parts_in_use().values():
        part.pin()
    return processor


def vision_parts(recipe: Recipe) -> tuple[Detector, Captioner | None, RelevanceScorer]:
    captioner = None if recipe.captioner == DETECTIONS else Captioner(recipe.captioner)
    return Detector(recipe.detector, size=recipe.detector_size), captioner, RelevanceScorer(recipe.clip)


def new_config(recipe: Recipe, labels: list[str]) -> MVPNConfig:
    has_captions = recipe.use_global_caption or recipe.use_dense_captions
    parts = {
        "text_config": ("text encoder", recipe.text_encoder),
        "vision_config": ("backbone", recipe.backbone) if recipe.use_pixels else None,
        "caption_config": ("caption encoder", recipe.caption_encoder)
        if has_captions and recipe.caption_encoder != SHARED
        else None,
    }
    values = {name: value for name, value in asdict(recipe).items() if name in MVPNConfig.__annotations__}
    for name, part in parts.items():
        if part is not None:
            with naming_failures(*part):
                values[name] = AutoConfig.from_pretrained(part[1], trust_remote_code=False)
            values[name].dtype = torch.float32
            if name == "vision_config":
                values[name].num_labels = 2  # The config need not carry ImageNet's thousand names.
    return MVPNConfig(id2label=dict(enumerate(labels)), **values)


def assemble(
    recipe: Recipe, labels: list[str], word_style: WordStyle | None = None
) -> tuple[MVPNForTokenClassification, MVPNProcessor]:
    """A model to train for `labels`, with its processor."""
    if recipe.start_from:
        model = MVPNForTokenClassification.from_pretrained(
            recipe.start_from,
            dtype=torch.float32,
            id2label=dict(enumerate(labels)),
            picture_dropout=recipe.picture_dropout,
            classifier_dropout=recipe.classifier_dropout,
            freeze_word_embeddings=recipe.freeze_word_embeddings,
            temperature=1.0,
            min_score=0.0,
        )
        processor = MVPNProcessor.from_pretrained(recipe.start_from).following(model.config)
        processor.word_style = word_style or processor.word_style
        return model, processor

    config = new_config(recipe, labels)
    model = MVPNForTokenClassification(config)
    if any("ForTokenClassification" in name for name in config.text_config.architectures or []):
        tagger = _fill(
            model.fusion.encoder, "text encoder", recipe.text_encoder, AutoModelForTokenClassification
        )
        known = [tagger.config.id2label[index] for index in range(tagger.config.num_labels)]
        kept = model.classifier.inherit(known, tagger.classifier)
        logger.info(f"The head of {recipe.text_encoder} is kept for: {', '.join(kept) or 'no label'}.")
    else:
        _fill(model.fusion.encoder, "text encoder", recipe.text_encoder)
    if model.pyramid is not None:
        _fill(model.pyramid.backbone, "backbone", recipe.backbone)
    if model.caption_encoder is not None:
        _fill(model.caption_encoder.encoder, "caption encoder", recipe.caption_encoder)
    return model, new_processor(recipe, config, word_style)


def _fill(target: Any, role: str, source: str, loader: Any = AutoModel) -> Any:
    """Give `target` the pretrained weights at `source`, and return the model that they came from."""
    with naming_failures(role, source):
        pretrained = load_pretrained(loader, source)
    weights = pretrained.base_model.state_dict()
    target.load_state_dict({name: weights[name] for name in target.state_dict()})
    return pretrained
