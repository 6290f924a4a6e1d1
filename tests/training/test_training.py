import json
import runpy
import sys

import pytest
import torch
import transformers as tf
from safetensors.torch import load_file
from support import ROOT, tiny
from support.tiny import picture, read_rows, write_rows

import mvpn
from mvpn.corpora.corpus import Corpus
from mvpn.training.trainer import LengthSampler, MVPNTrainer

DESCRIPTION = ("caption", "regions", "relevance")
POSTS = [
    {"tokens": ["we", "saw", "Ana"], "ner_tags": ["O", "O", "B-PER"], "image": None, "caption": None},
    {"tokens": ["Bo"], "ner_tags": ["B-LOC"], "image": picture("LOC"), "caption": None},
    {"tokens": ["Cy", "Di"] * 9, "ner_tags": ["B-PER", "I-PER"] * 9, "image": None, "caption": "a dog"},
    {"tokens": ["Di", "is"], "ner_tags": ["B-PER", "O"], "image": picture(), "caption": "a person"},
]


def test_the_picture_reaches_the_tags(cli, trained, corpus):
    report = json.loads(cli("evaluate", trained, corpus, "--json"))
    assert report["f1"] == 1 and report["no_pictures"]["f1"] < 0.9
    assert not list(trained.glob("checkpoint-*"))


@pytest.mark.parametrize("captioner", ["blip", "chat"])
def test_the_papers_preset_trains_reloads_and_predicts(
    cli, heavy_parts, parts_folder, corpus, tmp_path, captioner
):
    parts = heavy_parts | {"caption_encoder": "shared", "captioner": parts_folder / captioner}
    cli(
        "train",
        corpus / "valid.jsonl",
        "--preset",
        "paper",
        "--output-dir",
        tmp_path,
        "--max-steps=2",
        *tiny.flags(parts),
    )
    assert "are held out" in cli.captured.err
    result = mvpn.load(tmp_path)({"text": "we saw Ana", "image": corpus / "images/test0.png"}, explain=True)
    assert 0 <= result["relevance"] <= 1 and result["caption"] is not None and len(result["regions"]) == 3
    assert {path.name for path in (tmp_path / "parts").iterdir()} == {"captioner", "clip", "detector"}


def step(tagger, folder, **values):
    """The weights after one SGD step on `POSTS`, without dropout."""
    for module in tagger.model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    tagger.model.config.picture_dropout = 0.0
    args = tf.TrainingArguments(
        folder, max_steps=1, save_strategy="no", optim="sgd", learning_rate=0.1, max_grad_norm=0, **values
    )
    MVPNTrainer(tagger.model, args, tagger.processor, train_dataset=POSTS).train()
    return torch.cat([weight.flatten() for weight in tagger.model.parameters()])


def test_accumulation_and_recomputation_equal_one_large_batch(build, tmp_path, monkeypatch):
    whole = step(build(), tmp_path, per_device_train_batch_size=4)
    assert not torch.allclose(whole, torch.cat([w.flatten() for w in build().model.parameters()]), atol=1e-3)
    halves = step(build(), tmp_path, per_device_train_batch_size=2, gradient_accumulation_steps=2)
    assert torch.allclose(halves, whole, atol=1e-5)
    monkeypatch.setattr("mvpn.training.memory.ACTIVATION_BYTES_ON_CPU", 1)
    assert torch.allclose(step(build(), tmp_path, per_device_train_batch_size=4), whole, atol=1e-5)


def test_batches_hold_similar_lengths_and_change_with_the_epoch():
    sampler = LengthSampler([5, 50] * 20 + [9], 4, seed=0)
    first = list(sampler)
    assert sorted(first) == list(range(41)) and list(sampler) == first
    assert sum(len({index % 2 for index in first[i : i + 4]}) > 1 for i in range(0, 40, 4)) <= 2
    sampler.set_epoch(1)
    assert list(sampler) != first


def test_a_model_uses_only_what_training_saw(cli, parts, tmp_path):
    (tmp_path / "train.txt").write_text("".join(f"IMGID:{n}\nAna\tB-PER\nis{n}\tO\n\n" for n in range(8)))
    command = [
        "train",
        tmp_path / "train.txt",
        "--output-dir",
        tmp_path / "out",
        "--max-steps=1",
        *tiny.flags(parts),
    ]
    assert f"Searched: {tmp_path}" in cli(*command, status=1)
    captions = write_rows(
        tmp_path / "captions.jsonl", [{"image_id": n, "caption": "a dog"} for n in range(7)]
    )
    cli(*command, "--preset=lite", "--captions", captions)
    for text in (cli.captured.err, (tmp_path / "out/README.md").read_text()):
        assert "global captions (only where supplied)." in text
    # It never saw a caption that was composed from detections, so it is served none.
    tagger = mvpn.load(tmp_path / "out")
    result = tagger({"text": "Ana", "image": picture()}, explain=True)
    assert result["caption"] is None and result["regions"] == [] and result["gates"] is None
    assert tagger({"text": "Ana", "caption": "a dog"}, explain=True)["caption"] == "a dog"


def test_a_finished_model_is_not_overwritten_unasked(cli, trained, corpus, training_flags):
    assert "--overwrite" in cli("train", corpus, "--output-dir", trained, *training_flags, status=1)


def test_fine_tuning_keeps_the_models_parts(cli, trained, corpus, tmp_path):
    cli(
        "train",
        corpus,
        "--start-from",
        trained,
        "--output-dir",
        tmp_path,
        "--max-steps=1",
        "--label-map=LOC=CITY",
    )
    (entity,) = mvpn.load(tmp_path)({"text": "we saw Ana", "image": picture()})
    assert entity["entity_group"] == "PER" and "B-CITY" in (tmp_path / "config.json").read_text()


def test_prepare_writes_what_captions_reads(cli, heavy_parts, build, corpus, tmp_path):
    parts = {name: heavy_parts[name] for name in ("detector", "detector_size", "captioner", "clip")}
    cli(
        "prepare",
        corpus / "test.jsonl",
        "--preset=paper",
        "--output",
        tmp_path / "captions.jsonl",
        *tiny.flags(parts),
    )
    assert len(read_rows(tmp_path / "captions.jsonl")) == 12
    tagger = build("paper", **heavy_parts)
    expected = tagger(list(Corpus(corpus).posts("test")), explain=True)
    tagger.processor.scenes.detector = tagger.processor.scenes.captioner = tagger.processor.scenes.clip = None
    options = mvpn.corpora.options.DataOptions(captions=str(tmp_path / "captions.jsonl"))
    found = tagger(list(Corpus(corpus, options).posts("test")), explain=True)
    assert any(result["relevance"] for result in expected)
    for first, second in zip(found, expected, strict=True):
        assert [entity["score"] for entity in first["entities"]] == pytest.approx(
            [entity["score"] for entity in second["entities"]], abs=1e-5
        )
        if second["relevance"]:  # A picture whose relevance is supplied as 0 is not even described.
            assert [first[name] for name in DESCRIPTION] == [second[name] for name in DESCRIPTION]


def test_the_accelerate_example_trains(trained, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["", str(trained), str(corpus), str(tmp_path)])
    runpy.run_path(ROOT / "examples/accelerate_loop.py")
    before, after = (load_file(folder / "model.safetensors") for folder in (trained, tmp_path))
    assert not torch.equal(before["classifier.linear.weight"], after["classifier.linear.weight"])
    assert mvpn.load(tmp_path).model.config.run is None


def test_the_quickstart_replaces_only_its_own_model(cli, parts, trained, tmp_path):
    flags = [*tiny.flags({name: parts[name] for name in ("text_encoder", "backbone")}), "--max-steps=1"]
    for _ in range(2):
        assert "It is a toy" in cli("quickstart", "--output-dir", tmp_path, *flags)
    assert "--overwrite" in cli("quickstart", "--output-dir", trained, *flags, status=1)


def replica(module):
    """A copy as `nn.DataParallel` makes it, whose weights are plain attributes."""
    copy = module._replicate_for_data_parallel()
    copy._modules = {
        name: None if child is None else replica(child) for name, child in module._modules.items()
    }
    for name, weight in module._parameters.items():
        setattr(copy, name, None if weight is None else weight.clone())
    return copy


@pytest.mark.parametrize("pooling", ["roi", "crop"])
def test_a_batch_of_raw_posts_can_be_split_among_devices(build, pooling):
    tagger = build(region_pooling=pooling)
    posts = [*POSTS, POSTS[1] | {"image": [picture(seed=3), picture("LOC")], "regions": [[], None]}, POSTS[0]]
    batch = tagger.processor.collator(tagger.model.config)(posts)
    parts = [{name: values.chunk(3)[part] for name, values in batch.items()} for part in range(3)]
    found = torch.cat([replica(tagger.model)(**part).logits for part in parts])
    torch.testing.assert_close(found, tagger.model(**batch).logits, atol=1e-4, rtol=0)
