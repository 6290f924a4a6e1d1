"""Stock token classifiers as taggers."""

import json

import pytest
import torch
import transformers as tf
from support.stock_models import write_stock
from support.tiny import picture, write_rows
from torch import nn

import mvpn
from mvpn.inputs.tags import bio_labels, spans_of
from mvpn.loading.stock_head import BioHead, parse_labels
from mvpn.loading.tagger import load_config
from mvpn.modeling_mvpn.classifier import Classifier

TEXT = "we saw Ana today , a dog is here of Bo Cy"


@pytest.mark.parametrize("kind", ["bert", "distilbert", "deberta-v2", "modernbert"])
def test_a_stock_model_gives_the_entities_of_transformers_pipeline(tmp_path, kind):
    tagger = mvpn.load(write_stock(tmp_path, kind), device="cpu")
    stock = tf.pipeline("ner", str(tmp_path), aggregation_strategy="first", device="cpu")
    expected = [(one["entity_group"], one["start"], one["end"]) for one in stock(TEXT)]
    short, found, long = tagger(["Di", TEXT, f"{TEXT} " * 20])
    assert expected and [(one["entity_group"], one["start"], one["end"]) for one in found] == expected
    assert short == [pytest.approx(one, abs=1e-3) for one in tagger("Di")]
    assert long[-1]["end"] > 19 * len(TEXT)
    assert load_config(tmp_path).labels == tagger.model.config.labels


@pytest.mark.parametrize(
    ("tags", "meant"),
    [
        ("O PER PER LOC O", "O B-PER I-PER B-LOC O"),
        ("I-PER I-PER O I-LOC", "B-PER I-PER O B-LOC"),
        ("I-PER I-PER B-PER O", "B-PER I-PER B-PER O"),
        ("S-PER B-PER I-PER E-PER S-PER O", "B-PER B-PER I-PER I-PER B-PER O"),
        ("U-PER B-PER L-PER O", "B-PER B-PER I-PER O"),
        ("B_LOC M_LOC E_LOC O", "B-LOC I-LOC I-LOC O"),
        ("I-PER E-PER I-PER O", "B-PER I-PER B-PER O"),
        ("PER-B PER-I [PAD] O art-film", "B-PER I-PER O O B-art-film"),
    ],
)
def test_each_scheme_is_read_as_it_is_meant(tags, meant):
    names = sorted(set(tags.split()))
    labels = parse_labels(dict(enumerate(names)))
    scores = 20.0 * nn.functional.one_hot(torch.tensor([[names.index(tag) for tag in tags.split()]]))
    logits = BioHead(nn.Sequential(), labels)(scores)
    classifier = Classifier(1, bio_labels(label.type for label in labels if label.type), 0.0)
    (found,) = classifier.decode(logits, torch.ones(logits.shape[:2], dtype=torch.bool))
    assert list(found) == spans_of(meant.split()) and min(found.values()) > 0.99


@pytest.mark.parametrize(
    ("labels", "cause"), [(["LABEL_0", "LABEL_1"], "no names"), (["NOUN", "VERB"], "does not tag entities")]
)
def test_labels_that_are_no_entities_are_refused(tmp_path, labels, cause):
    with pytest.raises(OSError, match=cause):
        mvpn.load(write_stock(tmp_path, labels=labels))


def test_what_is_no_tagger_is_refused(parts, tmp_path):
    with pytest.raises(OSError, match="nor a token classifier"):
        mvpn.load(parts["text_encoder"])
    with pytest.raises(ValueError, match="--start-from"):
        mvpn.load(write_stock(tmp_path / "stock")).save_pretrained(tmp_path / "saved")


def test_the_commands_take_one_and_say_once_that_it_uses_no_pictures(cli, tmp_path):
    stock = write_stock(tmp_path / "stock", labels=["O", "I-PER"], bias=[0.0, 9.0])
    picture().save(tmp_path / "a.png")
    rows = [{"tokens": ["Ana", "Bo"], "ner_tags": ["B-PER", "I-PER"], "image": "a.png"}] * 3
    data = write_rows(tmp_path / "posts.jsonl", rows)
    assert json.loads(cli("evaluate", stock, data, "--json"))["f1"] == 1
    assert cli.captured.err.count("does not use pictures") == 1
    found = json.loads(
        cli("predict", stock, "--text=Ana Bo", "--image", tmp_path / "a.png", "--dtype=bfloat16")
    )
    assert [one["word"] for one in found] == ["Ana Bo"] and "does not use pictures" in cli.captured.err


def test_a_text_only_model_gains_the_picture_layers(cli, corpus, training_flags, tmp_path):
    flags = [*training_flags, "--max-steps=1"]
    cli("train", corpus, "--output-dir", tmp_path / "text", "--variant=bert-crf", *flags)
    flags = [flag for flag in flags if not flag.startswith("--text-encoder")]
    cli("train", corpus, "--output-dir", tmp_path / "both", "--start-from", tmp_path / "text", *flags)
    text, both = (mvpn.load(tmp_path / name).model for name in ("text", "both"))
    assert not text.config.layout.visual and both.config.use_pixels and both.config.use_global_caption
    assert (both.classifier.linear.weight - text.classifier.linear.weight).abs().max() < 0.011
