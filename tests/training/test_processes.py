"""Jobs that are killed and resumed, and jobs on two processes."""

import json
import shutil
import signal
import socket
import subprocess
import sys

import torch
from safetensors.torch import load_file
from support import SUPPORT
from support.tiny import read_rows, write_rows

import mvpn
from mvpn.vision.detector import Detector


def kill(target, call, *arguments):
    command = [sys.executable, SUPPORT / "killed_run.py", target, *map(str, (call, *arguments))]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == -signal.SIGKILL, done.stderr[-2000:]


def kill_in_renames(folder, *arguments):
    """Kills a save into `folder` while some of its new files are in place, and not yet their list."""
    kill("mvpn.hub.swap:_move", f"1,mvpn_files.json,{folder / '.mvpn-draft/new'},{folder}", *arguments)
    assert (folder / ".mvpn-draft/journal.json").exists()


def many_posts(path, corpus):
    rows = [{"id": n, "text": "we saw Ana" + " today" * (n % 3)} for n in range(400)]
    return write_rows(
        path, [row | {"image": str(corpus / f"images/test{row['id'] % 5}.png")} for row in rows]
    )


def test_bulk_tagging_resumes(cli, trained, corpus, tmp_path):
    command = ["predict", trained, "--input", many_posts(tmp_path / "in.jsonl", corpus), "--output"]
    kill("mvpn.bulk.partial:Chunks.write", 3, *command, tmp_path / "out.jsonl")
    assert not (tmp_path / "out.jsonl").exists()
    cli(*command, tmp_path / "out.jsonl")
    assert "256 of 400" in cli.captured.err
    cli(*command, tmp_path / "whole.jsonl")
    assert (tmp_path / "out.jsonl").read_text() == (tmp_path / "whole.jsonl").read_text()
    assert [row["id"] for row in read_rows(tmp_path / "out.jsonl")] == list(range(400))


def test_cache_filling_and_training_resume(cli, trained, corpus, training_flags, tmp_path, monkeypatch):
    out = tmp_path / "out"
    command = ["train", corpus, "--output-dir", out, "--cache-dir", tmp_path / "cache", *training_flags]
    command.append("--save-strategy=epoch")
    kill("mvpn.encoding.scene_maker:SceneMaker.finish", 3, *command)
    seen, detect = [], Detector.__call__
    monkeypatch.setattr(
        Detector, "__call__", lambda self, pictures: seen.extend(pictures) or detect(self, pictures)
    )
    cli(*command, "--output-dir", tmp_path / "other", "--max-steps=1")
    assert len(seen) == 60 - 32

    kill(
        "mvpn.training.trainer:MVPNTrainer._save_rng_state", 3, *command
    )  # While a checkpoint is half written.
    assert "other settings" in cli(*command, "--seed=7", status=1)
    cli(*command)
    assert "checkpoint-12." in cli.captured.err
    resumed, whole = (load_file(folder / "model.safetensors") for folder in (out, trained))
    assert all(torch.allclose(resumed[name], whole[name], atol=1e-5) for name in whole)


def test_two_processes_train_and_tag(cli, trained, corpus, training_flags, tmp_path):
    rows = read_rows(corpus / "train.jsonl")[:24]
    rows = [row | {"image": str(corpus / row["image"]) if n % 2 else None} for n, row in enumerate(rows)]
    sizes = ["--per-device-train-batch-size=1", "--num-train-epochs=1", f"--cache-dir={tmp_path / 'cache'}"]
    train = ["train", write_rows(tmp_path / "train.jsonl", rows), "--output-dir", tmp_path / "model"]
    predict = ["predict", trained, "--input", many_posts(tmp_path / "in.jsonl", corpus), "--output"]
    commands = json.dumps(
        [[*train, *training_flags, *sizes], [*predict, tmp_path / "two.jsonl"]], default=str
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    done = subprocess.run(
        [sys.executable, *launch, SUPPORT / "two_processes.py", tmp_path, commands],
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr[-3000:]

    (first_saw, first), (second_saw, second) = (torch.load(tmp_path / f"rank{rank}.pt") for rank in range(2))
    assert first_saw != second_saw and len(first_saw) <= 12
    assert all(torch.equal(first[name], second[name]) for name in first)
    assert (tmp_path / "model/model.safetensors").exists()
    cli(*predict, tmp_path / "one.jsonl")
    assert read_rows(tmp_path / "two.jsonl") == read_rows(tmp_path / "one.jsonl")


def test_a_kill_during_a_checkpoints_renames_does_not_block_resuming(cli, corpus, training_flags, tmp_path):
    command = ["train", corpus, "--output-dir", tmp_path, *training_flags, "--max-steps=2", "--save-steps=1"]
    kill_in_renames(tmp_path / "checkpoint-2", *command)
    cli(*command)
    assert "checkpoint-1." in cli.captured.err and mvpn.load(tmp_path)


def test_a_kill_while_a_model_replaces_its_own_start_loses_nothing(cli, trained, tagger, corpus, tmp_path):
    model = shutil.copytree(trained, tmp_path / "model")
    command = ["train", corpus, "--start-from", model, "--output-dir", model, "--overwrite", "--max-steps=1"]
    kill_in_renames(model, *command)
    assert mvpn.load(shutil.copytree(model, tmp_path / "copy"))("we saw Ana") == tagger("we saw Ana")
    cli(*command)
    assert mvpn.load(model).model.config.run["settings"]["max_steps"] == 1
