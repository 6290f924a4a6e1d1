"""The record of a run, which the config keeps and the model card shows. It holds no path and no post."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from transformers import TrainingArguments

from ..auto import MVPNForTokenClassification, MVPNPipeline, MVPNProcessor
from ..corpora.corpus import Corpus
from ..corpora.examples import Example, labellers_of
from ..hub.card import EXAMPLE_TEXT
from .data import RunData
from .recipes import Recipe
from .starting_model import StartingModel

# These are a tenth of the words of English tweets, and rare in other languages.
ENGLISH_WORDS = {"the", "and", "of", "to", "with", "for", "you", "this", "that", "at", "it", "my"}
MIN_ENGLISH_SHARE = 0.04


def run_record(
    corpora: Sequence[Corpus],
    recipe: Recipe,
    args: TrainingArguments,
    posts: RunData,
    start: StartingModel | None,
) -> dict[str, Any]:
    names = ("num_train_epochs", "per_device_train_batch_size", "learning_rate", "weight_decay", "seed")
    settings = {name: getattr(args, name) for name in names} | recipe.tuning()
    settings |= {
        "picture_dropout": recipe.picture_dropout,
        "model_labelled_posts": sum(post.is_predicted for post in posts.training) or None,
    }
    if args.max_steps > 0:
        settings |= {"max_steps": args.max_steps, "num_train_epochs": None}
    return {
        "data": corpora[0].name,
        "posts": len(posts.training),
        "labelled_by": labellers_of(posts.training),
        "agreement_with": labellers_of(posts.validation),
        "credit": recipe.data_credit,
        "license": recipe.license,
        "language": recipe.language or ("en" if _is_english(posts.training) else None),
        "base_model": _base_model(recipe, start),
        "settings": {name: value for name, value in settings.items() if value is not None},
    }


def example_output(model: MVPNForTokenClassification, processor: MVPNProcessor) -> list[dict[str, Any]]:
    """What the trained model finds in the card's example."""
    found = MVPNPipeline(model, processor, device=model.device, bfloat16=False)(EXAMPLE_TEXT)
    return [entity | {"score": round(entity["score"], 2)} for entity in found]


def _base_model(recipe: Recipe, start: StartingModel | None) -> str | None:
    """A Hub id. A model in a folder hands on its own base."""
    source = recipe.start_from or recipe.text_encoder
    if not os.path.exists(source):
        return source
    return (start.config.run or {}).get("base_model") if start else None


def _is_english(posts: Iterable[Example]) -> bool:
    words = [word.lower() in ENGLISH_WORDS for post in posts for word in post.tokens or ()]
    return sum(words) > MIN_ENGLISH_SHARE * len(words)
