import pytest
import torch
from safetensors.torch import load_file
from support import tiny

from mvpn.training.arguments import training_arguments
from mvpn.training.recipes import make_recipe


@pytest.mark.parametrize(
    ("given", "evaluation", "saving"),
    [
        ({}, "epoch", "epoch"),
        ({"logging_steps": 7}, "epoch", "epoch"),
        ({"eval_steps": 7}, 7, 7),
        ({"save_steps": 7}, 7, 7),
        ({"eval_steps": 7, "save_steps": 14}, 7, 14),
        ({"save_strategy": "steps"}, 500, 500),
        ({"eval_strategy": "steps", "save_steps": 7}, 7, 7),
        ({"eval_strategy": "no"}, "no", "epoch"),
        ({"eval_strategy": "no", "save_steps": 7}, "no", 7),
        ({"save_strategy": "no"}, "epoch", "no"),
        ({"save_strategy": "no", "eval_steps": 7}, 7, "no"),
    ],
)
def test_evaluations_and_checkpoints_fall_together(tmp_path, given, evaluation, saving):
    args = training_arguments(make_recipe(**given), tmp_path, [10] * 5000)
    assert (args.eval_steps if args.eval_strategy == "steps" else args.eval_strategy) == evaluation
    assert (args.save_steps if args.save_strategy == "steps" else args.save_strategy) == saving


def test_small_sets_and_long_texts_adapt_only_what_is_not_named(tmp_path):
    args = training_arguments(make_recipe(), tmp_path, [300] * 40)
    assert (args.per_device_train_batch_size, args.num_train_epochs) == (2, 18)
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


def test_a_tracker_without_its_package_is_refused_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.integrations.integration_utils.is_tensorboard_available", lambda: False)
    with pytest.raises(ValueError, match=r"--report-to: .*tensorboard"):
        training_arguments(make_recipe(report_to="tensorboard"), tmp_path, [10] * 5000)


def test_the_rate_follows_the_encoders_depth_unless_it_is_named(tmp_path):
    assert training_arguments(make_recipe("large"), tmp_path, [10] * 5000, layers=24).learning_rate == 5e-5
    assert training_arguments(make_recipe("paper"), tmp_path, [10] * 5000, layers=24).learning_rate == 3e-5
