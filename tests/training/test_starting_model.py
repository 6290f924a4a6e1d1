"""What `--start-from` keeps of a model."""

import json
import runpy
import sys

import pytest
from support import ROOT, tiny
from support.stock_models import write_stock
from support.tiny import write_rows

import mvpn
from mvpn.training.assembly import assemble
from mvpn.training.recipes import make_recipe

QUICK = ["--num-train-epochs=12", "--per-device-train-batch-size=8", "--learning-rate=3e-3", "--bf16=false"]
QUICK += ["--head-learning-rate=1e-2"]
SENTENCES = ["{} is here", "we saw {} today", "we saw {}", "a photo of {}", "{} today", "here is {}"]


def rows(kinds):
    """Each sentence with each name, which has the type that `kinds` gives it, if any."""
    posts = [sentence.format(name).split() for sentence in SENTENCES * 3 for name in kinds]
    return [
        {"tokens": words, "ner_tags": [f"B-{kinds[word]}" if kinds.get(word) else "O" for word in words]}
        for words in posts
    ]


def types(folder, text="we saw Ana", other="we saw Cy"):
    return [[entity["entity_group"] for entity in found] for found in mvpn.load(folder)([text, other])]


@pytest.fixture(scope="module")
def first(parts, tmp_path_factory):
    """A model for which Ana is a person and Cy a place, and which keeps hashtags whole."""
    folder = tmp_path_factory.mktemp("first")
    data = write_rows(folder / "a.jsonl", rows({"Ana": "PER", "Cy": "LOC", "#Bo": "PER"}))
    flags = ["--variant=bert-crf", f"--text-encoder={parts['text_encoder']}", *QUICK]
    assert mvpn.cli.main(["train", str(data), f"--output-dir={folder / 'model'}", *flags]) == 0
    assert types(folder / "model") == [["PER"], ["LOC"]]
    return folder / "model"


@pytest.fixture
def people(tmp_path):
    """Data that marks people only."""
    return write_rows(tmp_path / "people.jsonl", rows({"Ana": "PER", "Di": "PER", "Cy": None}))


def test_the_types_that_the_data_lacks_stay_and_are_not_scored(cli, first, people, tmp_path):
    out = tmp_path / "out"
    cli("train", people, "--start-from", first, "--output-dir", out, "--validation-share=0.4", *QUICK)
    assert "The data has no LOC" in cli.captured.err and "Validation F1: 100.00" in cli.captured.err
    assert types(out) == [["PER"], ["LOC"]] and "They mark no LOC" in (out / "README.md").read_text()
    report = json.loads(cli("evaluate", out, people, "--json"))
    assert (report["f1"], report["unscored_types"]) == (1, ["LOC"])


def test_a_type_is_dropped_by_name(cli, first, people, tmp_path):
    command = ["train", people, "--start-from", first, "--output-dir", tmp_path / "out", *QUICK]
    assert "has no CITY" in cli(*command, "--drop-types=CITY", status=1)
    assert "--label-map PER=O" in cli(*command, "--drop-types=PER", status=1)
    cli(*command, "--drop-types=LOC")
    assert types(tmp_path / "out") == [["PER"], []]


def test_the_trainer_example_keeps_them_too(first, people, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["", str(first), str(people), str(tmp_path / "out")])
    runpy.run_path(ROOT / "examples/finetune_trainer.py")
    assert types(tmp_path / "out") == [["PER"], ["LOC"]] and "no LOC" in capsys.readouterr().out


@pytest.mark.parametrize(("words", "expected"), [(["Ana"], "#Bo"), (["#", "Ana"], "#")])
def test_word_splitting_changes_only_where_the_data_shows_another(cli, first, tmp_path, words, expected):
    tags = ["O"] * (len(words) - 1) + ["B-PER", "O"]
    data = write_rows(
        tmp_path / "a.jsonl", [{"tokens": [*words, f"is{n}"], "ner_tags": tags} for n in range(9)]
    )
    cli("train", data, "--start-from", first, "--output-dir", tmp_path / "out", "--max-steps=1")
    start, end = mvpn.load(tmp_path / "out").processor.word_style.split("#Bo")[0]
    assert "#Bo"[start:end] == expected


def started(stock):
    model, processor = assemble(make_recipe(variant="bert-crf", start_from=str(stock)), tiny.LABELS)
    return mvpn.MVPNPipeline(model, processor)


@pytest.mark.parametrize("labels", [["O", "PER", "LOC"], ["I-LOC", "O", "I-PER"], ["O", "i-per", "i-loc"]])
def test_a_stock_head_that_is_kept_gives_the_stock_models_entities(tmp_path, labels):
    stock, text = (
        write_stock(tmp_path, labels=labels),
        "we saw Ana today a dog is here of Bo Cy Di Di , x y z 1 2 3",
    )
    expected = [(entity["entity_group"], entity["word"]) for entity in mvpn.load(stock)(text)]
    assert any(" " in word for _, word in expected)
    assert [(entity["entity_group"], entity["word"]) for entity in started(stock)(text)] == expected


@pytest.mark.parametrize(
    ("kind", "labels"), [("modernbert", tiny.LABELS), ("bert", ["O", "S-PER", "B-PER", "E-PER"])]
)
def test_a_head_that_cannot_be_kept_is_not_said_to_be(tmp_path, caplog, kind, labels):
    with caplog.at_level("INFO", "mvpn"):
        started(write_stock(tmp_path, kind, labels))
    assert "a new one is trained" in caplog.text and "kept for" not in caplog.text
