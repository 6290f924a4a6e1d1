"""Turns a recipe into `TrainingArguments` that suit the machine and the size of the data."""

import logging
import math
import os
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from transformers import TrainingArguments

from .recipes import Recipe

logger = logging.getLogger("mvpn")

MAX_EPOCHS_FOR_FLOOR = 30
EVALUATIONS_FOR_FLOOR = 6


def training_arguments(recipe: Recipe, output_dir: str | Path, lengths: list[int]) -> TrainingArguments:
    """The arguments for training on posts with these numbers of words."""
    given = recipe.arguments
    if unknown := given.keys() - {item.name for item in fields(TrainingArguments)}:
        raise ValueError(f"Unknown settings: {', '.join(sorted(unknown))}.")
    values: dict[str, Any] = {
        "save_total_limit": 2,
        "per_device_eval_batch_size": 16,
        "dataloader_pin_memory": torch.cuda.is_available(),
        "ddp_find_unused_parameters": False,
        "disable_tqdm": False,
        "report_to": "none",
    }
    # Unless it is told that there is no GPU, Trainer refuses bf16 and runs each process as if it were alone.
    if given.get("bf16") or int(os.environ.get("WORLD_SIZE", 1)) > 1:
        values["use_cpu"] = not torch.accelerator.is_available()
    values |= _cadence(given) | given
    if recipe.batch_words:
        fitting = max(recipe.batch_words * len(lengths) // max(sum(lengths), 1), 1)
        for name in ("per_device_train_batch_size", "per_device_eval_batch_size"):
            values[name] = min(values[name], fitting)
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


def _cadence(given: dict[str, Any]) -> dict[str, Any]:
    """Evaluations and checkpoints fall together, so that the best checkpoint can be kept."""
    intervals = [given[name] for name in ("eval_steps", "save_steps") if name in given]
    saving = given.get("save_strategy")
    usual = saving if saving in ("steps", "epoch") else "steps" if intervals else "epoch"
    evaluation = given.get("eval_strategy", usual)
    saving = saving or (usual if evaluation == "no" else evaluation)
    interval = intervals[0] if intervals else given.get("logging_steps", 500)
    return {
        "eval_strategy": evaluation,
        "save_strategy": saving,
        "logging_strategy": "steps" if "logging_steps" in given or evaluation == "steps" else "epoch",
        **dict.fromkeys(["eval_steps", "save_steps", "logging_steps"], interval),
        "load_best_model_at_end": "no" not in (evaluation, saving),
        "metric_for_best_model": None if evaluation == "no" else "f1",
    }
