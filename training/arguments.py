"""Turns a recipe into `TrainingArguments` that suit the machine and the size of the data."""

import logging
import math
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from transformers import TrainingArguments
from transformers.integrations import get_reporting_integration_callbacks

from ..modeling_mvpn.optimization import encoder_rates
from ..modeling_mvpn.precision import has_bfloat16
from .recipes import Recipe

logger = logging.getLogger("mvpn")

MAX_EPOCHS_FOR_FLOOR = 30
EVALUATIONS_FOR_FLOOR = 6


def require_known_arguments(recipe: Recipe) -> None:
    if unknown := recipe.arguments.keys() - {item.name for item in fields(TrainingArguments)}:
        raise ValueError(f"Unknown settings: {', '.join(sorted(unknown))}.")


def training_arguments(
    recipe: Recipe, output_dir: str | Path, lengths: list[int], layers: int = 12
) -> TrainingArguments:
    """The arguments for training on posts with these numbers of words, for an encoder of `layers`."""
    given = recipe.arguments
    require_known_arguments(recipe)
    accelerator = (
        None if given.get("use_cpu") else torch.accelerator.current_accelerator(check_available=True)
    )
    on_gpu = accelerator is not None and accelerator.type == "cuda"
    values: dict[str, Any] = {
        "learning_rate": encoder_rates(layers)[0],
        "save_total_limit": 2,
        "per_device_eval_batch_size": 128 if on_gpu else 16,
        "dataloader_pin_memory": on_gpu,
        "bf16": not given.get("fp16") and has_bfloat16(accelerator or torch.device("cpu")),
        # Unless told that there is no GPU, Trainer refuses bf16 and runs each process as if it were alone.
        "use_cpu": accelerator is None,
        "ddp_find_unused_parameters": False,
        "disable_tqdm": True,
        "report_to": "none",
    }
    values |= _cadence(given) | given
    if recipe.batch_words:
        fitting = max(recipe.batch_words * len(lengths) // max(sum(lengths), 1), 1)
        values["per_device_train_batch_size"] = min(values["per_device_train_batch_size"], fitting)
        values["per_device_eval_batch_size"] = min(
            values["per_device_eval_batch_size"], fitting * (4 if on_gpu else 1)
        )
    args = TrainingArguments(output_dir=str(output_dir), **values)
    _check_reporting(args)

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


def _check_reporting(args: TrainingArguments) -> None:
    """Trainer would notice a tracker's missing package only after the features are made."""
    try:
        for callback in get_reporting_integration_callbacks(args.report_to):
            callback()
    except (RuntimeError, ImportError) as error:
        raise ValueError(f"--report-to: {error}") from error


def _cadence(given: dict[str, Any]) -> dict[str, Any]:
    """Evaluations and checkpoints fall together."""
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
    }
