"""`mvpn train`: a corpus and a recipe in, a saved model out."""

import hashlib
import logging
import math
import os
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import torch
from transformers import TrainingArguments, set_seed

from ..configuration_mvpn import MVPNConfig
from ..corpora.census import count_pictures, entity_types, require_pictures
from ..corpora.corpus import Corpus
from ..hub.card import head_digest
from ..inputs.tags import bio_labels
from ..inputs.words import WordStyle
from .assembly import assemble, narrowed, uses_pictures
from .cache import CachedRows, FeatureCache
from .calibration import fit_temperature
from .files import digest
from .recipes import Recipe
from .run_folder import RunFolder
from .trainer import MVPNTrainer

logger = logging.getLogger("mvpn")

MAX_EPOCHS_FOR_FLOOR = 30
EVALUATIONS_FOR_FLOOR = 6


def train(
    corpus: Corpus,
    output_dir: str | Path,
    recipe: Recipe,
    cache_dir: str | Path | None = None,
    overwrite: bool = False,
    keep_checkpoints: bool = False,
) -> dict[str, Any]:
    """Train, save the best epoch in `output_dir`, and return its validation scores.

    An interrupted run resumes when it is called again with the same data and recipe.
    """
    folder = RunFolder(output_dir, overwrite or bool(recipe.arguments.get("resume_from_checkpoint")))
    training, validation = _splits(corpus, recipe)
    types = entity_types(training, validation)
    if not types:
        raise ValueError(f"{corpus.data} has no entities to learn.")
    census = count_pictures(training)
    if (
        MVPNConfig.from_source(recipe.start_from).layout.visual
        if recipe.start_from
        else uses_pictures(recipe)
    ):
        require_pictures(corpus, "train", census)
        if "validation" in corpus.splits:
            require_pictures(corpus, "validation", count_pictures(validation))
    recipe = narrowed(recipe, census)
    args = _arguments(recipe, folder.path, list(map(len, training["tokens"])))
    run = _run_digest(recipe, args, training, validation)
    resumed = Path(args.resume_from_checkpoint) if args.resume_from_checkpoint else folder.resume_point(run)
    logger.setLevel(logger.level if args.process_index == 0 else logging.ERROR)

    set_seed(args.seed)
    model, processor = assemble(recipe, bio_labels(types), WordStyle.learn(training["tokens"]))
    logger.info(model.config.layout.summary())
    cache = FeatureCache(model.to(args.device), processor, cache_dir)
    train_rows, validation_rows = cache.rows(training, "training"), cache.rows(validation, "validation")
    processor.scenes.unload()
    _report_pictures(train_rows, validation_rows)
    validation_rows.rows.sort(key=lambda row: len(row["input_ids"]))

    if args.process_index == 0:
        folder.begin(run, resumed)
    trainer = MVPNTrainer(
        model, args, processor, recipe.tuning(), train_dataset=train_rows, eval_dataset=validation_rows
    )
    if resumed:
        logger.info(f"Resuming from {resumed}.")
    trainer.train(resume_from_checkpoint=resumed and str(resumed))

    outputs = trainer.predict(validation_rows)
    scores = trainer.scores(outputs.predictions, outputs.label_ids)
    logits, labels = torch.as_tensor(outputs.predictions), torch.as_tensor(outputs.label_ids)
    model.config.temperature = fit_temperature(model.classifier, logits, labels)
    model.config.run = _record(corpus, recipe, args, len(training)) | {
        "validation": scores,
        "weights": head_digest(model),
    }
    if args.should_save:
        model.save_pretrained(folder.path, processor=processor)
    trainer.accelerator.wait_for_everyone()
    if args.process_index == 0:
        folder.finish(keep_checkpoints)
    if args.push_to_hub:
        trainer.push_to_hub()
    logger.info(f"Saved {folder.path}. Validation F1: {100 * scores['f1']:.2f}.")
    return scores


def _splits(corpus: Corpus, recipe: Recipe) -> tuple[Any, Any]:
    training = corpus.dataset(corpus.choose("train"))
    if "validation" in corpus.splits and len(corpus.splits) > 1:
        return training, corpus.dataset("validation")
    # Posts with one text stay together, or validation would reward learning by heart.
    groups: dict[str, list[int]] = {}
    for index, tokens in enumerate(training["tokens"]):
        groups.setdefault(digest(tokens), []).append(index)
    if len(groups) < 2 or not 0 < recipe.validation_share < 1:
        raise ValueError("Without a validation split, training needs two texts and a share between 0 and 1.")
    order = [groups[key] for key in sorted(groups)]
    count = min(math.ceil(len(order) * recipe.validation_share), len(order) - 1)
    held, kept = (
        sorted(index for group in part for index in group) for part in (order[:count], order[count:])
    )
    logger.info(f"There is no validation split, so {len(held)} of {len(training)} posts are held out.")
    return training.select(kept), training.select(held)


def _arguments(recipe: Recipe, output_dir: Path, lengths: list[int]) -> TrainingArguments:
    if unknown := recipe.arguments.keys() - {item.name for item in fields(TrainingArguments)}:
        raise ValueError(f"Unknown settings: {', '.join(sorted(unknown))}.")
    strategy = recipe.arguments.get("eval_strategy", "steps" if "eval_steps" in recipe.arguments else "epoch")
    values = {
        "eval_strategy": strategy,
        "save_strategy": "epoch" if strategy == "no" else strategy,
        "save_steps": recipe.arguments.get("eval_steps", 500),
        "logging_strategy": "steps"
        if "logging_steps" in recipe.arguments or strategy == "steps"
        else "epoch",
        "load_best_model_at_end": strategy != "no",
        "metric_for_best_model": None if strategy == "no" else "f1",
        "save_total_limit": 2,
        "per_device_eval_batch_size": 16,
        "dataloader_pin_memory": torch.cuda.is_available(),
        "ddp_find_unused_parameters": False,
        "disable_tqdm": False,
        "report_to": "none",
    }
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and not torch.accelerator.is_available():
        values["use_cpu"] = True  # Without it, Trainer would run each process as if it were alone.
    values |= recipe.arguments
    if recipe.batch_words:
        fitting = max(recipe.batch_words * len(lengths) // max(sum(lengths), 1), 1)
        for name in ("per_device_train_batch_size", "per_device_eval_batch_size"):
            values[name] = min(values[name], fitting)
    if "save_steps" in recipe.arguments and not recipe.arguments.keys() & {"save_strategy", "eval_strategy"}:
        values |= {"save_strategy": "steps", "eval_strategy": "steps"}
    if values["save_strategy"] == "steps" and "eval_strategy" not in recipe.arguments:
        values |= {"eval_strategy": "steps", "eval_steps": values.get("eval_steps", values["save_steps"])}
    if values["save_strategy"] == "no":
        values["load_best_model_at_end"] = False
    args = TrainingArguments(output_dir=str(output_dir), **values)

    batches = math.ceil(len(lengths) / (args.train_batch_size * args.world_size))
    steps = math.ceil(batches / args.gradient_accumulation_steps)
    epochs = min(math.ceil(recipe.min_steps / steps), MAX_EPOCHS_FOR_FLOOR)
    if epochs <= args.num_train_epochs:
        return args
    # Epochs are short here, so a checkpoint after each would take longer than the training.
    between = math.ceil(epochs / EVALUATIONS_FOR_FLOOR)
    values["num_train_epochs"] = math.ceil(epochs / between) * between
    if values["eval_strategy"] == values["save_strategy"] == "epoch":
        values |= dict.fromkeys(["eval_strategy", "save_strategy"], "steps")
        values |= dict.fromkeys(["eval_steps", "save_steps"], between * steps)
    logger.info(f"The training set is small, so it gets {values['num_train_epochs']} epochs.")
    return TrainingArguments(output_dir=str(output_dir), **values)


def _run_digest(recipe: Recipe, args: TrainingArguments, *datasets: Any) -> str:
    rows = hashlib.sha256()
    for dataset in datasets:
        for post in dataset.select_columns(["tokens", "ner_tags", "image_id", "caption", "relevance"]):
            rows.update(repr(post).encode())
    return digest(asdict(recipe), args.world_size, rows.hexdigest())


def _report_pictures(*splits: CachedRows) -> None:
    errors = [row["picture_error"] for split in splits for row in split.rows if row.get("picture_error")]
    if errors:
        logger.warning(f"{len(errors)} posts go without their picture. The first: {errors[0]}")


def _record(corpus: Corpus, recipe: Recipe, args: TrainingArguments, posts: int) -> dict[str, Any]:
    """What the model card says of the run. It holds no local path."""
    base = recipe.start_from or recipe.text_encoder
    names = ("num_train_epochs", "per_device_train_batch_size", "learning_rate", "weight_decay", "seed")
    settings = {name: getattr(args, name) for name in names} | recipe.tuning()
    if args.max_steps > 0:
        settings["max_steps"] = args.max_steps
        del settings["num_train_epochs"]
    return {
        "data": corpus.name,
        "posts": posts,
        "credit": recipe.data_credit,
        "license": recipe.license,
        "base_model": None if os.path.exists(base) else base,
        "settings": settings | {"picture_dropout": recipe.picture_dropout},
    }
