"""Saving, training and exporting into a folder lose nothing that was there."""

import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import transformers as tf
from support import FORMATS
from support.tiny import picture

import mvpn
from mvpn.training.trainer import MVPNTrainer

POST = {"text": "we saw Ana", "image": picture()}
Model = mvpn.MVPNForTokenClassification


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def put(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine")
    return dict.fromkeys(names, b"mine")


def format_1(kind, folder):
    shutil.unpack_archive(FORMATS / f"1-{kind}.zip", folder)
    return folder


@pytest.fixture
def saved(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "saved")


@pytest.fixture
def train(cli, corpus, training_flags):
    def train(folder, *flags, status=0):
        cli("train", corpus, "--output-dir", folder, *training_flags, "--max-steps=1", *flags, status=status)
        return cli.captured.err

    return train


@pytest.fixture
def no_long_work(monkeypatch):
    for loader in (tf.AutoConfig, tf.TokenizersBackend):
        monkeypatch.setattr(loader, "from_pretrained", lambda *_, **__: pytest.fail("The work has begun."))


def test_a_model_replaces_all_of_another(build, trained, tmp_path):
    other = build()
    other.processor.tokenizer.add_tokens(["zebra"])
    other.save_pretrained(tmp_path / "used", max_shard_size="100KB")
    mine = put(tmp_path / "used", "notes.txt", "model-00001-of-00002.bin", "parts/detector/notes.txt")
    for name in ("used", "new"):
        Model.from_pretrained(trained).save_pretrained(tmp_path / name)
    assert contents(tmp_path / "used") == contents(tmp_path / "new") | mine


def test_old_parts_and_tokenizers_go(build, saved):
    build(variant="bert-crf").save_pretrained(saved)
    assert not [path for path in saved.iterdir() if path.is_dir()]


def test_a_new_model_does_not_inherit_a_processor(build, saved):
    build().model.save_pretrained(saved)
    assert not (saved / "tokenizer.json").exists()


def test_a_processor_saved_for_the_model_stays(trained, tmp_path):
    model, processor = Model.from_pretrained(trained), mvpn.MVPNProcessor.from_pretrained(trained)
    processor.tokenizer.add_tokens(["zebra"])
    for _ in range(2):
        processor.save_pretrained(tmp_path)
        model.classifier.linear.weight.data += 1
        model.save_pretrained(tmp_path)
        assert "zebra" in (tmp_path / "tokenizer.json").read_text()


def test_a_model_is_saved_over_itself(saved, tagger):
    mvpn.load(saved).save_pretrained(saved)
    Model.from_pretrained(saved).save_pretrained(saved, bundle=True)
    assert mvpn.load(saved, device="cpu")(POST) == tagger(POST)


def test_an_export_keeps_its_owners_files(cli, build, tmp_path):
    build(variant="bert-crf").save_pretrained(tmp_path / "model")
    mine = put(tmp_path / "out", "onnx/mine.onnx", "parts/list.txt", ".gitignore")
    cli("export", tmp_path / "model", "--output-dir", tmp_path / "out")
    assert mine.items() <= contents(tmp_path / "out").items()


@pytest.mark.parametrize("name", ["config.json", "handler.py", "parts/detector/config.json", "parts"])
def test_a_foreign_file_is_never_replaced(tagger, tmp_path, name):
    mine = put(tmp_path, name)
    with pytest.raises(FileExistsError, match="did not write"):
        tagger.save_pretrained(tmp_path)
    assert contents(tmp_path) == mine


@pytest.mark.parametrize("name", ["requirements.txt", "checkpoint-5/model.safetensors"])
def test_overwrite_spares_foreign_files(train, no_long_work, tmp_path, name):
    mine = put(tmp_path, name)
    assert "Move it away" in train(tmp_path, "--overwrite", status=1)
    assert contents(tmp_path) == mine


def test_a_manifest_reaches_nothing_outside_its_folder(tagger, saved, tmp_path):
    put(tmp_path, "outside.txt")
    values = json.loads((saved / "mvpn_files.json").read_text())
    values["files"] += ["../outside.txt", str(tmp_path / "outside.txt")]
    (saved / "mvpn_files.json").write_text(json.dumps(values))
    tagger.save_pretrained(saved)
    assert (tmp_path / "outside.txt").read_text() == "mine"


@pytest.mark.parametrize("kind", ["checkpoint", "export"])
def test_a_format_1_folder_is_recognised(train, tmp_path, kind, monkeypatch):
    monkeypatch.setattr("mvpn.training.fit.time", SimpleNamespace(monotonic=float))  # A run records its time.
    folder = format_1(kind, tmp_path / "old")
    mine = put(folder, "notes.py") | {"picture.png": (folder / "picture.png").read_bytes()}
    assert "--overwrite" in train(folder, status=1)
    for each in (folder, tmp_path / "new"):
        train(each, "--overwrite", "--variant=bert-crf")
    (folder / "expected.json").unlink()
    assert contents(folder) == contents(tmp_path / "new") | mine


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize(
    "edit", [("## Scores", "## My scores"), ("library_name", "language: en\nlibrary_name")]
)
def test_an_edited_card_stays_and_travels_with_its_weights(saved, tmp_path, old, edit):
    folder = format_1("checkpoint", tmp_path / "old") if old else saved
    card = (folder / "README.md").read_text().replace(*edit)
    (folder / "README.md").write_text(card)
    model = Model.from_pretrained(folder)
    for target in (folder, tmp_path / "copy"):
        model.save_pretrained(target)
        assert (target / "README.md").read_text() == card
    model.classifier.linear.weight.data += 1
    model.save_pretrained(tmp_path / "tuned")
    assert edit[1] not in (tmp_path / "tuned/README.md").read_text()


def test_added_ignore_rules_stay(build, saved):
    with (saved / ".gitignore").open("a") as file:
        file.write("!/figure.png\n")
    build(variant="bert-crf").save_pretrained(saved)
    rules = (saved / ".gitignore").read_text()
    assert rules.endswith("!/figure.png\n") and "parts/" not in rules


def test_resuming_replaces_no_finished_model_unasked(train, tmp_path):
    train(tmp_path, "--keep-checkpoints")
    before = contents(tmp_path)
    resume = ["--max-steps=2", "--resume-from-checkpoint"]
    assert "--overwrite" in train(tmp_path, *resume, tmp_path / "checkpoint-1", status=1)
    assert "checkpoint-7" in train(tmp_path, "--overwrite", *resume, tmp_path / "checkpoint-7", status=1)
    assert contents(tmp_path) == before
    assert "Resuming" in train(tmp_path, "--overwrite", *resume, tmp_path / "checkpoint-1")


def test_a_second_writer_is_refused(train, corpus, training_flags, tmp_path, monkeypatch):
    command = [sys.executable, "-m", "mvpn", "train", corpus, "--output-dir", tmp_path, "--overwrite"]
    second, first = [], MVPNTrainer.train

    def train_beside_another_run(*args, **options):
        second.append(subprocess.run([*command, *training_flags], capture_output=True, text=True))
        return first(*args, **options)

    monkeypatch.setattr(MVPNTrainer, "train", train_beside_another_run)
    train(tmp_path)
    assert second[0].returncode == 1 and "Another job is writing" in second[0].stderr


def test_a_read_only_folder_is_refused_before_the_work(
    cli, train, trained, no_long_work, tmp_path, monkeypatch
):
    def read_only(path, flags, *args, open=os.open, **kwargs):  # Permissions would not stop root.
        if str(path).startswith(str(tmp_path)) and flags & (os.O_WRONLY | os.O_RDWR):
            raise OSError(errno.EROFS, os.strerror(errno.EROFS))
        return open(path, flags, *args, **kwargs)

    monkeypatch.setattr(os, "open", read_only)
    assert "cannot be written: Read-only" in train(tmp_path / "out", status=1)
    assert "cannot be written" in cli("export", trained, "--output-dir", tmp_path, status=1)


@pytest.mark.parametrize("fails_at", ["weights", "optimiser"])
def test_a_full_disk_is_named_and_loses_no_model(train, saved, monkeypatch, fails_at):
    resource = pytest.importorskip("resource")
    before, limits = contents(saved), resource.getrlimit(resource.RLIMIT_FSIZE)
    owner, name = (tf.modeling_utils, "safe_save_file") if fails_at == "weights" else (torch, "save")
    write = getattr(owner, name)

    def write_without_room(*args, **kwargs):
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
        try:
            write(*args, **kwargs)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    monkeypatch.setattr(owner, name, write_without_room)
    assert "no room left" in train(
        saved, "--overwrite", "--save-strategy=no" if fails_at == "weights" else "--save-steps=1", status=1
    )
    assert before.items() <= contents(saved).items()


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize("renames", [3, 70])
def test_an_interrupted_save_is_undone(build, train, saved, tmp_path, monkeypatch, killed, renames):
    other, before, done, replace = build().model, contents(saved), [], Path.replace

    def interrupted(path, target):
        done.append(path)
        if len(done) == renames:
            shutil.copytree(saved, tmp_path / "as-killed")
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", interrupted)
        other.save_pretrained(saved)
    if killed:
        saved = tmp_path / "as-killed"
        assert not (saved / "config.json").exists()
        assert "--overwrite" in train(saved, status=1)
    assert contents(saved) == before


def test_every_saved_file_follows_the_umask(trained):
    modes = {
        path.stat().st_mode for path in trained.rglob("*") if path.is_file() and ".lock" not in path.name
    }
    assert modes == {(trained / "config.json").stat().st_mode}
