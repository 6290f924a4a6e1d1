"""Runs the commands of docs/labelling.md, with tiny parts."""

import csv
import json
import re
from pathlib import Path

import pytest
from support import ROOT, manual, tiny
from support.chat_server import chat_server, completion, names
from support.stock_models import write_stock

import mvpn
from mvpn.labelling.entity_types import read_types

PAGE = (ROOT / "docs/labelling.md").read_text(encoding="utf-8")
BEFORE, BY_CHAT_MODEL, BY_HAND = re.split(r"\n## By .*\n", PAGE)
SUBMITTED, SKIPPED = 40, 2


def correct_some(tasks, gold):
    """What Label Studio exports once the first tasks are corrected and the next are skipped."""
    for number, (task, row) in enumerate(zip(tasks, gold, strict=True)):
        name = next(word for word, tag in zip(row["tokens"], row["ner_tags"], strict=True) if tag != "O")
        start = task["data"]["text"].index(name)
        value = {"start": start, "end": start + len(name), "text": name, "labels": [row["kind"]]}
        result = [{"from_name": "label", "to_name": "text", "type": "labels", "value": value}]
        annotation = {"result": result if number < SUBMITTED else [], "was_cancelled": number >= SUBMITTED}
        annotations = [annotation] if number < SUBMITTED + SKIPPED else []
        yield {
            "id": number + 1,
            "data": task["data"],
            "annotations": annotations,
            "predictions": [number + 1],
        }


def commands(text):
    return manual.commands("".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)))


@pytest.fixture
def gold(tmp_path, monkeypatch):
    monkeypatch.chdir(tiny.write_corpus(tmp_path / "posts", [("train", 48)]))
    gold = tiny.read_rows(Path("train.jsonl"))
    with open("posts.csv", "w", encoding="utf-8", newline="") as file:
        rows = [[n, f"🐶 {' '.join(row['tokens'])}", row["image"]] for n, row in enumerate(gold)]
        csv.writer(file).writerows([["id", "text", "image"], *rows])
    return gold


def test_two_commands_make_a_model_from_a_chat_models_labels(cli, training_flags, gold):
    def respond(request):
        return completion(names([(word, "PER") for word in request.text.split() if word.istitle()]))

    with chat_server(respond) as server:
        for _, *arguments in commands(BY_CHAT_MODEL.replace("http://localhost:8000/v1", server.url)):
            cli(*arguments, *(training_flags if arguments[0] == "train" else []))
    assert len(server.requests) <= len(gold) == len(tiny.read_rows(Path("labelled.jsonl")))
    assert [entity["word"] for entity in mvpn.load("runs/from-chat")("🐶 we saw Ana")] == ["Ana"]
    Path("types.csv").write_text(re.search(r"```csv\n(.*?)```", BY_CHAT_MODEL, re.DOTALL)[1])
    assert [kind.name for kind in read_types("types.csv")] == ["PER", "DRUG"]


def test_the_loop_from_unlabelled_posts_to_a_table(cli, training_flags, gold, tmp_path):
    stock = write_stock(tmp_path / "stock", labels=["O", "B-PER", "I-PER"], bias=[0.0, 1.0, 0.0])
    quick = [flag for flag in training_flags if not flag.startswith("--text-encoder")] + [
        "--num-train-epochs=16"
    ]

    outputs = []
    for words in commands(BEFORE + BY_HAND):
        _, *arguments = (stock if word == "dslim/bert-base-NER" else word for word in words)
        if "export.json" in arguments and not Path("export.json").exists():
            tasks = json.loads(Path("tasks.json").read_text(encoding="utf-8"))
            Path("export.json").write_text(json.dumps(list(correct_some(tasks, gold))))
        outputs.append(cli(*arguments, *(quick if arguments[0] == "train" else [])) + cli.captured.err)

    unlabelled, pre_annotation, export, training, summary = outputs
    assert "48 posts, no labels" in unlabelled and "found 48" in unlabelled
    config = re.search(r"```xml\n(.*?)```", PAGE, re.DOTALL)[1]
    assert re.sub(r' *<Label value="(LOC|MISC|ORG)"/>\n', "", config) in pre_annotation
    assert f"{SUBMITTED} posts" in export and "2 skipped, 6 not annotated" in export
    assert "kept for: O, B-PER, I-PER" in training and mvpn.load("model").model.config.use_pixels
    assert re.search(r"^  LOC  \w+ \(\d+\)", summary, re.MULTILINE)
    with open("entities.csv", encoding="utf-8-sig", newline="") as file:
        found = {(row["id"], row["entity_group"]) for row in csv.DictReader(file)}
    # Only the pictures tell the kinds apart.
    assert len(found & {(str(n), row["kind"]) for n, row in enumerate(gold)}) > 0.85 * len(found) > 40
