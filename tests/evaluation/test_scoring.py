import json
import re
import shutil
from itertools import permutations
from pathlib import Path

import pytest
import torch
import yaml
from support import ROOT, tiny
from support.tiny import LABELS, read_rows, write_rows

import mvpn
from mvpn.corpora.examples import Example
from mvpn.evaluation.calibration import calibrate, reliability
from mvpn.evaluation.metrics import difference_of_runs, entity_scores, paired_bootstrap
from mvpn.evaluation.report import format_report
from mvpn.evaluation.scoring import evaluate
from mvpn.inputs.checks import as_post
from mvpn.inputs.tags import tags_of
from mvpn.modeling_mvpn.classifier import Classifier


def test_conll_and_strict_scores():
    gold = [["B-A", "I-A", "O", "I-B_x-y"], ["B-A", "O"], []]
    found = [["B-A", "I-A", "O", "B-B_x-y"], ["B-A", "I-A"], []]
    scores, strict = entity_scores(found, gold), entity_scores(found, gold, strict=True)
    assert (scores["f1"], scores["entities"]) == (pytest.approx(2 / 3), 3)
    assert {name: row["f1"] for name, row in scores["types"].items()} == {"A": 0.5, "B_x-y": 1}
    assert (strict["precision"], strict["recall"]) == (pytest.approx(1 / 3), 0.5)
    assert entity_scores([["B-A", "I-A"]], [["I-A", "I-A"]], strict=True)["f1"] == 1  # IOB1


def test_paired_bootstrap():
    gold, half = [["B-A"]] * 100, [["B-A"], ["B-B"]] * 50
    gain = paired_bootstrap(gold, half, gold)
    assert gain["f1"] == 0.5 and gain["interval"] == pytest.approx([0.4, 0.6], abs=0.02)
    assert paired_bootstrap(half, half, gold) == {"f1": 0, "interval": [0, 0]}


def test_calibration_undoes_overconfidence():
    torch.manual_seed(0)
    classifier = Classifier(4, LABELS, 0.0).requires_grad_(False)
    for weight in classifier.crf.parameters():
        weight.zero_()
    logits = 2 * torch.randn(3000, 1, 5) - 100 * torch.tensor([0, 0, 1, 0, 1])
    labels = torch.distributions.Categorical(logits=logits).sample()
    fitted = calibrate(classifier, 3 * logits, labels)
    assert fitted["temperature"] == pytest.approx(3, rel=0.15)

    gold = [[LABELS[tag]] for (tag,) in labels.tolist()]
    found = [tags_of(spans, 1) for spans in classifier.decode(logits, labels >= 0)]
    assert fitted["min_score"] == pytest.approx(entity_scores(found, gold)["f1"] / 2, abs=1e-3)
    assert calibrate(classifier, logits[:9], labels[:9]) == {"temperature": 1, "min_score": 0}
    assert reliability([0.95, 0.95, 0.25, 0.25], [True, False, False, False])["ece"] == pytest.approx(0.35)


def test_min_score_is_saved_and_leaves_out_unlikely_entities(build, tmp_path):
    tagger, text = build(), "we saw Ana and Bo and Cy"
    tagger.model.classifier.linear.bias.data[LABELS.index("O")] -= 20
    everything = tagger(text)
    tagger.model.config.min_score = best = max(entity["score"] for entity in everything) - 1e-4
    tagger.save_pretrained(tmp_path)
    likely = [pytest.approx(entity) for entity in everything if entity["score"] >= best]
    assert mvpn.load(tmp_path, device="cpu")(text) == likely and len(likely) < len(everything)
    tagger.model.set_labels(["O", "B-PET", "I-PET"])
    assert tagger.model.config.min_score == 0


def test_evaluate_compares_groups_and_shows_errors(cli, trained, corpus, tmp_path):
    rows = [row | {"image": str(corpus / row["image"])} for row in read_rows(corpus / "test.jsonl")]
    rows[0] |= {"tokens": ["<script>", "Ana"], "ner_tags": ["B-LOC", "O"], "caption": "<b>"}
    data, page = write_rows(tmp_path / "a.jsonl", rows), tmp_path / "errors.html"
    report = json.loads(cli("evaluate", trained, data, "--json", "--group-by=kind", "--errors", page))
    assert report["groups"]["LOC"]["exact"] == 1 > report["groups"]["PER"]["exact"]
    assert report["shuffled_pictures"]["f1"] < report["f1"] and report["no_pictures"]["gain"]["f1"] > 0
    html = page.read_text()
    assert "1 of 12 posts" in html and "data:image/jpeg" in html and "&lt;script&gt;" in html
    assert "<script>" not in html and "<b>" not in html
    assert "true pictures gain" in cli("evaluate", trained, data)


def test_unknown_types_are_an_error_that_offers_a_map(cli, trained, corpus):
    assert "--label-map GPE=LOC" in cli("evaluate", trained, corpus, "--label-map=LOC=GPE", status=1)


def test_every_word_of_a_long_text_is_scored(cli, build, tmp_path):
    tagger = build(variant="bert-crf")
    tagger.model.classifier.linear.bias.data[LABELS.index("B-PER")] += 100
    tagger.save_pretrained(tmp_path / "model")
    row = {"tokens": ["we", "saw", "Ana"] * 400, "ner_tags": ["O", "O", "B-PER"] * 400}
    report = json.loads(
        cli("evaluate", tmp_path / "model", write_rows(tmp_path / "a.jsonl", [row]), "--json")
    )
    assert (report["entities"], report["recall"], report["precision"]) == (400, 1, pytest.approx(1 / 3))


def test_gold_spans_inside_words_do_not_cut_the_words_that_the_model_tags(cli, trained, corpus, tmp_path):
    post = {"image": str(corpus / "images/test0.png"), "label": [[7, 10, "PER"]]}
    for text, f1 in (("we saw Ana today", 1), ("we saw Anatoday", 0)):
        data = write_rows(tmp_path / "a.jsonl", [post | {"text": text}])
        assert json.loads(cli("evaluate", trained, data, "--json", "--no-compare"))["f1"] == f1


def test_each_inputs_worth_is_the_score_without_it(build, tmp_path):
    tagger = build("base", picture_dropout=0.0)
    fields = {
        "image": tiny.picture(),
        "caption": "a dog",
        "regions": [],
        "writing": "Bo is here",
        "context": "Cy",
    }
    texts = [" ".join(words) for words in permutations(["we", "saw", "Ana", "today"])]

    def found(**changes):
        return [
            set(result.spans)
            for result in tagger.tag((as_post({"text": t} | fields | changes) for t in texts), tagger.options)
        ]

    gold = found()
    posts = [as_post({"text": text, "tokens": text.split()} | fields) for text in texts]
    dataset = [
        Example(**vars(post) | {"tags": tags_of(spans, 4)}) for post, spans in zip(posts, gold, strict=True)
    ]
    report = evaluate(tagger, dataset)
    absent = {
        "pixels": {"image": None},
        "captions": {"caption": ""},
        "writing": {"writing": ""},
        "context": {"context": None},
    }
    for name, change in absent.items():
        expected = entity_scores(
            *([tags_of(spans, 4) for spans in side] for side in (found(**change), gold))
        )["f1"]
        assert report[f"no_{name}"]["f1"] == expected and report[f"no_{name}"]["gain"]["f1"] == pytest.approx(
            1 - expected
        )
        assert f"no {name}" in format_report(report)
    assert len({report[f"no_{name}"]["f1"] for name in absent}) > 2


def test_an_interval_between_variants_covers_how_their_seeds_differ():
    right, wrong = [(2, 2)] * 50, [(0, 2)] * 50
    assert difference_of_runs([right, right], [wrong]) == {"f1": 1, "interval": [1, 1]}
    assert difference_of_runs([right, wrong], [wrong]) == {"f1": 0.5, "interval": [0, 1]}
    mixed = right + wrong
    assert difference_of_runs([mixed], [mixed]) == {"f1": 0, "interval": [0, 0]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"corpora": {"a": {"data": "posts", "also": "./more.jsonl"}}}, "more.jsonl is no file"),
        ({"corpora": {"a": {"data": "posts", "images": "empty"}}}, "neither that picture nor a caption"),
        ({"corpora": {"a": "posts", "b": "./gone"}, "cross_domain": [["a", "b"]]}, "gone is no file"),
        ({"settings": {"text_encoder": "./encoder"}}, "text encoder ./encoder is no folder"),
        ({"settings": {"epochs": 3}}, "Unknown settings: epochs"),
    ],
)
def test_a_dry_run_finds_what_would_stop_a_grid(cli, tmp_path, monkeypatch, change, message):
    monkeypatch.chdir(tmp_path)
    tiny.write_corpus(tmp_path / "posts", [("train", 2), ("test", 2)])
    for path in Path("posts").glob("*.jsonl"):
        path.write_text(path.read_text().replace("images/", ""))
    Path("empty").mkdir()
    Path("grid.yaml").write_text(yaml.safe_dump({"corpora": {"a": "posts"}} | change))
    assert message in cli("experiment", "grid.yaml", "--output-dir=out", "--dry-run", "--only=a/*", status=1)


def test_the_papers_grid_runs_and_resumes(cli, heavy_parts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = tiny.write_corpus(tmp_path / "source", [("train", 2), ("valid", 2), ("test", 2)])
    for name in ("twitter2015", "twitter2017", "wikidiverse"):
        shutil.copytree(source / "images", f"data/{name}_images")
        Path("data", name).mkdir()
        for split in ("train", "valid", "test"):
            other = "OTHER" if name == "twitter2015" else "MISC"
            text = f"IMGID:{split}0\nAna\tB-PER\n\nIMGID:{split}1\nBo\tB-{other}\n"
            if name == "wikidiverse":
                text = json.dumps([["Ana is", "", "news", [["Ana", "People", 0, 3, "nil"]]]])
            Path("data", name, f"{split}.{'json' if name == 'wikidiverse' else 'txt'}").write_text(text)
    grid = yaml.safe_load((ROOT / "examples/paper.yaml").read_text())
    grid |= {"seeds": [1, 2], "settings": heavy_parts | {"caption_encoder": "shared", "max_steps": 1}}
    Path("grid.yaml").write_text(yaml.safe_dump(grid, sort_keys=False))

    plan = ["experiment", "grid.yaml", "--output-dir=out", "--dry-run"]
    assert cli(*plan).endswith("\n36 to train\n") and not Path("out").exists()
    cli("experiment", "grid.yaml", "--output-dir=out", "--only=twitter2017/full/*")
    listed = cli(*plan)
    assert (
        "done     twitter2017/full/seed-2" in listed and "has 2 train, 2 validation, 2 test posts" in listed
    )
    tables = cli("experiment", "grid.yaml", "--output-dir=out", "--only=*/seed-1")
    assert cli.captured.err.count("with seed 1.") == 17
    assert Path("out/results.md").read_text() in tables
    assert "| full | 2 |" in tables and "±" in tables and "wikidiverse: ablations" in tables
    assert re.search(r"^\| hard \|.* \([+-][\d.]+ to [+-][\d.]+\) \|$", tables, re.MULTILINE)
    assert "trained on twitter2015, scored on twitter2017" in tables
    Path("grid.yaml").write_text(yaml.safe_dump(grid | {"preset": "base"}))
    for only in ("*", "wikidiverse/hard/seed-2"):  # The second is a new run, but its tables hold the old.
        assert "other settings" in cli(
            "experiment", "grid.yaml", "--output-dir=out", "--only", only, status=1
        )
