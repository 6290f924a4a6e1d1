import base64
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import pytest
import torch
import transformers as tf
from support import ROOT, SUPPORT
from support.tiny import picture, read_rows, write_rows

import mvpn
from mvpn.hub.card import render_card
from mvpn.training.trainer import MVPNTrainer

PRIVATE = [
    "train.jsonl",
    "train.txt",
    "export.json",
    "errors.html",
    "images/1.jpg",
    "data/train.csv",
    "data/config.json",
    "parts/detector/notes.txt",
    "script.py",
]


def test_remote_code_alone_loads_tags_fine_tunes_and_serves(cli, hub, trained, tagger, corpus, tmp_path):
    cli("push", trained, "user/model")
    image = str(corpus / "images/test0.png")
    rows = [
        row
        | {
            "image": str(corpus / row["image"]),
            "ner_tags": [t.replace("LOC", "CITY") for t in row["ner_tags"]],
        }
        for row in read_rows(corpus / "valid.jsonl")
    ]
    rows[0]["image"] = None
    arguments = [tmp_path, ROOT / "examples", image, write_rows(tmp_path / "rows.jsonl", rows)]
    command = [sys.executable, SUPPORT / "remote_user.py", *arguments, trained, "user/model"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr[-3000:]
    assert "Ana\tPER" in done.stdout
    results = json.loads(done.stdout.splitlines()[-1])

    entities = tagger({"text": "we saw Ana", "image": image})
    logits = tagger.model(**tagger.processor(text="we saw Ana", images=image)).logits
    for source in (str(trained), "user/model"):
        assert results[source]["entities"] == [pytest.approx(entity) for entity in entities]
        assert results[source]["by_task"] == [[pytest.approx(entity) for entity in tagger("we saw Ana")]] * 2
        written = tagger({"images": [image, {"writing": "we saw Ana"}]}, in_pictures=True, threshold=0)
        assert written and results[source]["in_pictures"] == [pytest.approx(entity) for entity in written]
        assert torch.allclose(torch.tensor(results[source]["logits"]), logits, atol=1e-5)
    assert results["checkpoint"]["labels"] == ["O", "B-CITY", "I-CITY", *tagger.model.config.labels[1:]]
    assert results["checkpoint"] == results["republished"]
    assert b"model-index" not in hub.repos["user/tuned"]["README.md"]  # Those scores were another model's.
    assert [[entity["word"] for entity in found] for found in results["endpoint"]] == [["Ana"]] * 2


@pytest.mark.parametrize("kind", [MVPNTrainer, tf.Trainer])
def test_nothing_private_goes_up(hub, trained, tagger, tmp_path, kind):
    folder = shutil.copytree(trained, tmp_path / "run")
    for name in PRIVATE:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("private")
    args = tf.TrainingArguments(folder, push_to_hub=True, hub_model_id="user/model")
    trainer = kind(tagger.model, args, processing_class=tagger.processor)
    trainer.push_to_hub()
    files = hub.repos["user/model"]
    assert {
        "model.safetensors",
        "handler.py",
        "requirements.txt",
        "parts/detector/config.json",
    } <= files.keys()
    assert not [name for name in files if name in PRIVATE or name.endswith((".bin", ".pt", ".lock"))]
    for place in (tmp_path.parent, Path(mvpn.__file__).parent):
        assert not [name for name, content in files.items() if os.fsencode(place) in content]


def test_hub_parts_are_pinned_or_bundled(hub, build, parts, tmp_path):
    hub.repos["user/detr"] = {path.name: path.read_bytes() for path in Path(parts["detector"]).iterdir()}
    tagger, post = build(detector="user/detr"), {"text": "we saw Ana", "image": picture()}
    tagger.save_pretrained(tmp_path / "pinned")
    stored = json.loads((tmp_path / "pinned/processor_config.json").read_text())["parts"]["detector"]
    assert (stored["id"], stored["revision"]) == ("user/detr", hub.commit_of("user/detr"))
    tagger.save_pretrained(tmp_path / "bundled", bundle=True)
    del hub.repos["user/detr"]
    shutil.rmtree(tmp_path / "home")
    assert mvpn.load(tmp_path / "bundled")(post) == tagger(post)


def test_a_space_holds_the_demo_and_pins_its_model(cli, hub, trained):
    cli("push", trained, "user/model")
    cli("demo", "user/model", "--space", "user/page")
    files = hub.repos["user/page"]
    assert json.loads(files["model.json"]) == {"model": "user/model", "revision": hub.commit_of("user/model")}
    assert b"sdk: gradio" in files["README.md"] and b"from ." not in files["app.py"]


def test_the_card_holds_the_runs_scores_and_keeps_text_as_text(trained):
    config = mvpn.MVPNConfig.from_pretrained(trained)
    data = huggingface_hub.ModelCard.load(trained / "README.md").data
    scores = {result.metric_type: result.metric_value for result in data.eval_results}
    assert scores["f1"] == round(config.run["validation"]["f1"], 4) and data.widget
    config.run["credit"] = "<script>{{ 7 * 7 }} [a](b)"
    assert "&#60;script&#62;{{ 7 &#42; 7 }} &#91;a" in render_card(config)


def test_the_card_shows_its_examples_real_output_and_no_internals(trained):
    card = (trained / "README.md").read_text()
    text, shown = re.search(r'^tagger\("(.*)"\)\n((?:# .*\n)+)', card, re.MULTILINE).groups()
    found = mvpn.load(trained)(text)
    assert json.loads(shown.replace("# ", "")) == [e | {"score": round(e["score"], 2)} for e in found]
    assert "bfloat16_holds" not in card and card.index("<details>") < card.index("learning_rate")
    assert all((trained / file).is_file() for file in re.findall(r"\]\(\./(.*?)\)", card))


def test_the_card_names_the_language_and_keeps_the_base_model_through_fine_tuning(cli, trained, tmp_path):
    def metadata(name):
        return huggingface_hub.ModelCard.load(tmp_path / name / "README.md").data

    model = mvpn.load(trained).model
    model.config.run["base_model"] = "owner/encoder"
    model.save_pretrained(tmp_path / "start")
    for name, words in (("english", "went to the park"), ("german", "war im Park")):
        rows = [{"text": f"Ana {words} {number}", "spans": [[0, 3, "PER"]]} for number in range(4)]
        data = write_rows(tmp_path / f"{name}.jsonl", rows)
        cli(
            "train",
            data,
            "--start-from",
            tmp_path / "start",
            "--output-dir",
            tmp_path / name,
            "--max-steps=1",
        )
    model.classifier.linear.weight.data += 1
    model.save_pretrained(tmp_path / "own-loop")
    assert metadata("english").language == "en" and metadata("german").language is None
    assert metadata("english").base_model == metadata("own-loop").base_model == "owner/encoder"
    assert not metadata("own-loop").eval_results


def test_a_newer_format_is_refused(trained, tmp_path):
    values = json.loads((trained / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(values | {"format_version": 99}))
    with pytest.raises(ValueError, match=r"format 99.*Upgrade"):
        mvpn.load(tmp_path)


def test_new_labels_of_equal_number_get_a_new_head(trained, tagger):
    labels = dict(enumerate(["O", "B-PER", "I-PER", "B-ORG", "I-ORG"]))
    new = tf.AutoModel.from_pretrained(trained, id2label=labels).classifier.linear.weight
    old = tagger.model.classifier.linear.weight
    assert torch.equal(new[:3], old[[0, 3, 4]])
    assert not (new[3:, None] == old).all(2).any()


def test_the_endpoint_opens_no_path(trained, corpus):
    handler = runpy.run_path(trained / "handler.py")["EndpointHandler"](str(trained))
    path = corpus / "images/test1.png"
    encoded = "data:image/png;base64," + base64.b64encode(path.read_bytes()).decode()
    assert handler({"inputs": [{"text": "we saw Ana", "image": encoded}]})[0][0]["entity_group"] == "LOC"
    for fields in ({"image": str(path)}, {"image": {"path": str(path)}}, {"regions": [{"image": str(path)}]}):
        with pytest.raises(ValueError, match="base64"):
            handler({"inputs": {"text": "Ana"} | fields})
