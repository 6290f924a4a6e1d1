import pytest
import tiny
import torch
from safetensors.torch import load_file

from mvpn.training.arguments import training_arguments
from mvpn.training.recipes import make_recipe


@pytest.mark.parametrize(
    ("given", "evaluation", "saving", "keeps_best"),
    [
        ({}, "epoch", "epoch", True),
        ({"logging_steps": 7}, "epoch", "epoch", True),
        ({"eval_steps": 7}, 7, 7, True),
        ({"save_steps": 7}, 7, 7, True),
        ({"eval_steps": 7, "save_steps": 14}, 7, 14, True),
        ({"save_strategy": "steps"}, 500, 500, True),
        ({"eval_strategy": "steps", "save_steps": 7}, 7, 7, True),
        ({"eval_strategy": "no"}, "no", "epoch", False),
        ({"eval_strategy": "no", "save_steps": 7}, "no", 7, False),
        ({"save_strategy": "no"}, "epoch", "no", False),
        ({"save_strategy": "no", "eval_steps": 7}, 7, "no", False),
    ],
)
def test_evaluations_and_checkpoints_fall_together(tmp_path, given, evaluation, saving, keeps_best):
    args = training_arguments(make_recipe(**given), tmp_path, [10] * 5000)
    assert (args.eval_steps if args.eval_strategy == "steps" else args.eval_strategy) == evaluation
    assert (args.save_steps if args.save_strategy == "steps" else args.save_strategy) == saving
    assert args.load_best_model_at_end == keeps_best


def test_small_sets_and_long_texts_adapt_only_what_is_not_named(tmp_path):
    args = training_arguments(make_recipe(), tmp_path, [300] * 40)
    assert (args.per_device_train_batch_size, args.num_train_epochs) == (2, 12)
    args = training_arguments(
        make_recipe(num_train_epochs=2, per_device_train_batch_size=8), tmp_path, [300] * 40
    )
    assert (args.per_device_train_batch_size, args.num_train_epochs) == (8, 2)


def test_bf16_trains_without_a_gpu_and_saves_fp32(cli, parts, corpus, tmp_path):
    cli(
        "train",
        corpus,
        "--preset=lite",
        "--output-dir",
        tmp_path,
        "--max-steps=2",
        "--bf16",
        *tiny.flags(parts),
    )
    weights = [w for w in load_file(tmp_path / "model.safetensors").values() if w.is_floating_point()]
    assert all(w.dtype == torch.float32 and w.isfinite().all() for w in weights)
