"""What each of a trained model's inputs is worth on validation. It runs on the cached features."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..evaluation.ablations import without_writing
from ..evaluation.metrics import paired_bootstrap
from ..inputs.posts import Post
from ..inputs.rows import Row
from .cache import FeatureCache
from .calibration import predict_rows
from .trainer import MVPNTrainer

SMALL_GAIN = 0.02
_ARGUMENTS = {
    "pixels": ("pyramid", "pyramid_mask"),
    "captions": ("caption_vectors", "caption_mask", "caption_ids", "caption_slots"),
}


def worth_of_inputs(
    trainer: MVPNTrainer, posts: Sequence[Post], cache_dir: str | Path | None
) -> dict[str, Any]:
    """For each input that the model uses, the F1 that it adds, with a 95% interval."""
    model = trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False).eval()
    layout = model.config.layout
    if not (layout.visual or layout.context):
        return {}
    cache = FeatureCache(model, trainer.processing_class, cache_dir)
    rows = cache.rows(posts, "the validation posts").rows
    by_length = sorted(range(len(rows)), key=lambda index: len(rows[index].input_ids))

    def tags(rows: Sequence[Row], hidden: Sequence[str] = ()) -> tuple[list[list[str]], list[list[str]]]:
        in_order = [rows[index] for index in by_length]
        return trainer.tags(*predict_rows(model, trainer, in_order, model.config.bfloat16_holds, hidden))

    without = {name: tags(rows, hidden)[0] for name, hidden in _ARGUMENTS.items() if getattr(layout, name)}
    for name, change in (("writing", _without_writing), ("context", _without_context)):
        if getattr(layout, name):
            without[name] = tags(cache.rows(list(map(change, posts)), f"them without {name}").rows)[0]
    found, gold = tags(rows)
    return {name: paired_bootstrap(found, other, gold) for name, other in without.items()}


def _without_writing(post: Post) -> Post:
    return replace(post, pictures=tuple(map(without_writing, post.pictures)))


def _without_context(post: Post) -> Post:
    return replace(post, context=None)


def worth_in_words(worth: Mapping[str, Any]) -> Iterator[str]:
    if worth:
        yield "What each input adds to the text's validation F1, with its 95% interval:"
    for name, gain in worth.items():
        low, high = gain["interval"]
        yield f"  {name:<9}{100 * gain['f1']:+.2f} ({100 * low:+.2f} to {100 * high:+.2f})"
    if doubtful := [name for name, gain in worth.items() if _is_doubtful(gain)]:
        yield f"No gain is clear for {', '.join(doubtful)}. When you tag, --without saves an input's time."


def _is_doubtful(gain: Mapping[str, Any]) -> bool:
    """On few posts even a large gain's interval reaches zero, and that is no reason to go without it."""
    return gain["interval"][0] <= 0 and gain["f1"] < SMALL_GAIN
