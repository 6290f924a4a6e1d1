"""Fits what depends on the trained weights: the scores' calibration, their thresholds, `bfloat16_holds`."""

import math
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..auto import MVPNForTokenClassification, MVPNPipeline
from ..evaluation.calibration import calibrate
from ..evaluation.picture_scores import calibrate_pictures
from ..inputs.batches import chunks
from ..inputs.posts import Post
from ..inputs.rows import NO_LABEL, Row
from ..inputs.tags import Span, spans_of
from ..modeling_mvpn.precision import has_bfloat16
from ..tagging.options import TagOptions
from .cache import CachedRows, FeatureCache
from .trainer import MVPNTrainer

MAX_POSTS_TO_JUDGE = 256
MIN_ENTITIES_TO_JUDGE = 50
MAX_CHANGED_SHARE = 0.02


def fit_on_validation(
    trainer: MVPNTrainer, validation: CachedRows, posts: Sequence[Post], cache_dir: str | Path | None
) -> dict[str, Any]:
    """Set the config's values, and return the validation scores under them. `validation` are the `posts`."""
    model = trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False).eval()
    logits, labels = predict_rows(model, trainer, validation.rows, bfloat16=False)
    model.config.update(calibrate(model.classifier, logits, labels, trainer.unscored_types))
    model.config.bfloat16_holds = has_bfloat16(model.device) and _holds_in_bfloat16(
        model, trainer, posts, cache_dir
    )
    _fit_picture_scores(model, trainer, posts, cache_dir)
    return trainer.scores(logits, labels)


def _fit_picture_scores(
    model: MVPNForTokenClassification,
    trainer: MVPNTrainer,
    posts: Sequence[Post],
    cache_dir: str | Path | None,
) -> None:
    labelled = [post for post in posts if post.picture_entities is not None]
    if labelled and model.config.use_picture_entities:
        tagger = MVPNPipeline(model, trainer.processing_class, device=model.device, bfloat16=False)
        tagger.builder.store = FeatureCache(model, tagger.processor, cache_dir).builder.store
        options = TagOptions(
            in_pictures=True, threshold=0, ignore_labels=trainer.unscored_types, skip_bad_pictures=True
        )
        model.config.update(calibrate_pictures(labelled, list(tagger.tag(labelled, options))))


def _holds_in_bfloat16(
    model: MVPNForTokenClassification,
    trainer: MVPNTrainer,
    posts: Sequence[Post],
    cache_dir: str | Path | None,
) -> bool:
    """Whether a sample of the posts gets nearly the same entities with every network in bfloat16."""
    sample = [posts[index] for index in range(0, len(posts), math.ceil(len(posts) / MAX_POSTS_TO_JUDGE))]

    def entities(bfloat16: bool) -> set[tuple[int, Span]]:
        rows = FeatureCache(model, trainer.processing_class, cache_dir, bfloat16).rows(sample, "a sample")
        logits, labels = predict_rows(model, trainer, rows.rows, bfloat16)
        return {
            (post, span) for post, spans in enumerate(model.decode(logits, labels >= 0)) for span in spans
        }

    # By the gold tags, so that several processes are sure to decide alike.
    if sum(len(spans_of(list(map(str, post.tags or ())))) for post in sample) < MIN_ENTITIES_TO_JUDGE:
        return False
    exact, rough = entities(bfloat16=False), entities(bfloat16=True)
    return bool(exact) and max(len(exact - rough), len(rough - exact)) <= MAX_CHANGED_SHARE * len(exact)


@torch.no_grad()
def predict_rows(
    model: MVPNForTokenClassification,
    trainer: MVPNTrainer,
    rows: Sequence[Row],
    bfloat16: bool,
    hidden: Collection[str] = (),
) -> tuple[Tensor, Tensor]:
    """Logits (posts, words, labels) and gold label ids (posts, words), on the CPU.

    Args:
        hidden: Arguments of the model to leave out.
    """
    longest = max(1, *(len(row.word_starts) for row in rows))
    logits, labels = [], []
    for part in chunks(rows, trainer.args.per_device_eval_batch_size):
        batch = trainer.data_collator(part)
        gold = batch.pop("labels")
        batch = {name: values for name, values in batch.items() if name not in hidden}
        with torch.autocast(model.device.type, torch.bfloat16, enabled=bfloat16):
            found = model(**{name: values.to(model.device) for name, values in batch.items()}).logits
        logits.append(pad(found.cpu(), (0, 0, 0, longest - gold.shape[1])))
        labels.append(pad(gold, (0, longest - gold.shape[1]), value=NO_LABEL))
    return torch.cat(logits), torch.cat(labels)
