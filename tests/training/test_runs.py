"""What a training run decides from its data, and how it ends."""

import json
import re
import shutil
from collections import Counter

import pytest
import torch
import transformers as tf
from support import tiny
from support.tiny import picture, read_rows, write_rows
from torch.utils._python_dispatch import TorchDispatchMode

import mvpn
from mvpn.corpora.corpus import Corpus
from mvpn.corpora.options import DataOptions
from mvpn.training.assembly import assemble
from mvpn.training.data import gather
from mvpn.training.recipes import make_recipe
from mvpn.training.replay import in_few_shapes
from mvpn.training.trainer import MVPNTrainer


@pytest.fixture
def run(cli, training_flags, tmp_path):
    """Trains on some rows, and returns the tagger."""

    def run(rows, *flags):
        write_rows(tmp_path / "train.jsonl", rows)
        cli("train", tmp_path / "train.jsonl", "--output-dir", tmp_path / "out", *training_flags, *flags)
        run.log = cli.captured.err
        return mvpn.load(tmp_path / "out")

    return run


@pytest.fixture
def rows(corpus):
    return [row | {"image": str(corpus / row["image"])} for row in read_rows(corpus / "train.jsonl")]


def test_one_readable_picture_does_not_switch_on_the_pixel_layers(run, rows):
    captioned = [
        row | {"image": None, "caption": "a dog" if row["kind"] == "LOC" else "a person"} for row in rows
    ]
    for index in range(3):
        captioned[index]["image"] = rows[index]["image"]
    config = run(captioned, "--max-steps=1").model.config
    assert config.use_global_caption and not (config.use_pixels or config.use_dense_captions)
    assert re.search(r"Only \d of \d+ training posts have a readable picture.*stays off", run.log)


def test_captions_that_prepare_composed_are_composed_again_for_new_pictures(run, rows):
    captioned = [row | {"image": None, "caption": "a photo of two people and a dog"} for row in rows]
    assert run(captioned, "--max-steps=1")("Ana", image=picture(), explain=True)["caption"].startswith(
        "a photo"
    )


def test_a_caption_without_a_picture_gets_the_usual_relevance(run, rows, heavy_parts):
    scored = [row | {"relevance": 0.25} for row in rows]
    tagger = run(scored, "--max-steps=1", "--relevance-filter=soft", "--clip", heavy_parts["clip"])
    post = {"text": "we saw Ana", "caption": "a dog"}
    assert tagger(post, explain=True)["relevance"] == 0.25
    found = [
        tagger.model(**tagger.processor(post | more)).logits
        for more in ({}, {"relevance": 0.25}, {"relevance": 1})
    ]
    assert found[0].equal(found[1]) and not found[0].equal(found[2])


@pytest.mark.parametrize("field", ["context", "writing"])
def test_a_second_segment_is_learnt_where_the_data_has_it(run, rows, field):
    told = [row | {"image": None, field: "dog" if row["kind"] == "LOC" else "person is here"} for row in rows]
    tagger = run(told * 2, "--preset=base", "--context-pieces=2", "--num-train-epochs=12", "--agreement=0.05")
    found = [tagger({"text": "we saw Ana", field: hint}) for hint in ("dog", "person is here")]
    assert [entity["entity_group"] for (entity,) in found] == ["LOC", "PER"]
    assert tagger("we saw Ana")[0]["word"] == "Ana"
    assert bool(re.search(r"\d+ of \d+ training posts' contexts are cut at 2 pieces", run.log)) == (
        field == "context"
    )


def test_writing_stays_off_where_few_pictures_have_any(run, rows):
    tagger = run(
        [row | {"writing": "Bo" * (index < 4)} for index, row in enumerate(rows)],
        "--preset=base",
        "--max-steps=1",
    )
    assert not tagger.model.config.use_writing and "ocr" not in tagger.processor.to_dict()["parts"]
    assert "have words in their pictures" in run.log


def test_a_diverged_run_fails_and_saves_no_model(cli, corpus, training_flags, tmp_path):
    assert "diverged" in cli(
        "train", corpus, "--output-dir", tmp_path, *training_flags, "--learning-rate=3e30", status=1
    )
    assert not (tmp_path / "model.safetensors").exists()


def test_the_best_epoch_is_kept_and_named_and_a_run_can_stop_early(run, rows, monkeypatch):
    scores, heads = iter([0.5, 0.9, 0.9, 0.7, 0.8]), []

    def scripted(self, outputs):
        heads.append(self.model.classifier.linear.weight.clone())
        return {"f1": next(scores)}

    monkeypatch.setattr(MVPNTrainer, "_metrics", scripted)
    tagger = run(rows, "--early-stopping=2")
    assert len(heads) == 5 and tagger.model.classifier.linear.weight.equal(heads[2])
    assert (
        "Epoch 4 of 8: loss" in run.log
        and "validation F1 70.00" in run.log
        and "(epoch 3, the best)" in run.log
    )


def test_the_best_weights_survive_an_interruption(cli, run, rows, monkeypatch, tmp_path):
    scores, heads = iter([0.9, 0.5, None, 0.6]), []

    def scripted(self, outputs):
        heads.append(self.model.classifier.linear.weight.clone())
        if (score := next(scores)) is None:
            raise ValueError("Power cut")
        return {"f1": score}

    monkeypatch.setattr(MVPNTrainer, "_metrics", scripted)
    flags = ["--num-train-epochs=3", "--save-strategy=epoch", "--save-total-limit=1"]
    with pytest.raises(AssertionError, match="Power cut"):
        run(rows, *flags)
    assert run(rows, *flags).model.classifier.linear.weight.equal(heads[0]) and "Resuming" in run.log


def test_further_training_forgets_what_was_fitted_to_the_old_weights(trained, rows, tmp_path):
    model = tf.AutoModel.from_pretrained(trained, min_score=0.4, temperature=2.0)
    processor = mvpn.MVPNProcessor.from_pretrained(trained)
    args = tf.TrainingArguments(tmp_path, max_steps=1, remove_unused_columns=False, save_strategy="no")
    trainer = tf.Trainer(model, args, processor.collator(model.config), rows[:4], processing_class=processor)
    trainer.evaluate(rows[:4])
    assert model.config.min_score == 0.4
    trainer.train()
    trainer.save_model()
    assert (model.config.min_score, model.config.temperature) == (0, 1)


def test_only_a_step_of_the_optimiser_forgets_it(trained, rows):
    model = tf.AutoModel.from_pretrained(trained, min_score=0.4, temperature=2.0)
    batch = mvpn.MVPNProcessor.from_pretrained(trained).collator(model.config)(rows[:4])
    model.train()(**batch).loss.backward()
    assert model.eval().config.min_score == 0.4
    model.train()
    torch.optim.SGD(model.parameters(), 0.1).step()
    assert model.eval().config.min_score == 0


def test_validation_without_entities_is_refused(cli, corpus, training_flags, tmp_path):
    valid = write_rows(tmp_path / "valid.jsonl", [{"tokens": ["we", "saw"], "ner_tags": ["O", "O"]}])
    command = ["train", corpus / "train.jsonl", valid, "--output-dir", tmp_path / "out", *training_flags]
    assert "validation posts have no entities" in cli(*command, "--max-steps=1", status=1)


def test_the_posts_that_are_held_out_have_an_entity(tmp_path):
    rows = [{"tokens": [f"w{n}"], "ner_tags": ["B-PER" if n < 2 else "O"]} for n in range(10)]
    data = gather([Corpus(write_rows(tmp_path / "a.jsonl", rows))], 0.1, needs_pictures=False)
    assert [post.tags for post in data.validation] == [("B-PER",)] and len(data.training) == 9


def test_another_datas_copies_of_validation_posts_are_left_out(corpus, tmp_path, said):
    copies = Corpus(shutil.copy(corpus / "valid.jsonl", tmp_path / "more.jsonl"))
    assert len(gather([Corpus(corpus), copies], 0.1, needs_pictures=False).training) == 48
    assert "12 training posts copy a validation post" in said[-1]


def test_a_teachers_labels_validate_only_where_there_are_no_gold_ones(corpus, tmp_path):
    def labelled(text):
        entity = {"entity_group": "PER", "score": 0.9, "word": text[:2], "start": 0, "end": 2}
        return {"text": text, "entities": [entity], "picture_error": None}

    held_out = [" ".join(read_rows(corpus / f"{split}.jsonl")[0]["tokens"]) for split in ("valid", "test")]
    texts = [
        "Bo came by #today",
        "Cy went home",
        *(f"RT {text.upper()}! https://t.co/x" for text in held_out),
    ]
    predicted = Corpus(write_rows(tmp_path / "valid.jsonl", list(map(labelled, texts))))
    data = gather([Corpus(corpus), predicted], 0.1, needs_pictures=False)
    assert (len(data.training), len(data.validation), sum(post.is_predicted for post in data.training)) == (
        50,
        12,
        2,
    )
    assert data.training[48].tags == ("B-PER", "O", "O", "O", "O")
    alone = gather([predicted], 0.1, needs_pictures=False)
    assert (len(alone.training), len(alone.validation)) == (3, 1)


def test_the_flags_for_gold_data_spare_a_models_rows(corpus, tmp_path):
    notes = write_rows(tmp_path / "notes.jsonl", [{"image_id": "images/train0.png", "context": "Bo"}])
    options = DataOptions(captions=str(notes), tokens_column="tokens", tags_column="ner_tags")
    shutil.copy(corpus / "images/test0.png", tmp_path / "other.png")
    row = {"image": "other.png", "entities": [], "picture_error": None}
    predicted = write_rows(tmp_path / "tagged.jsonl", [row | {"text": f"Post {n}"} for n in range(30)])
    data = gather([Corpus(predicted, options), Corpus(corpus, options)], 0.1, needs_pictures=True)
    assert sum(post.is_predicted for post in data.training) == 30 and data.training[0].context == "Bo"


def test_fine_tuning_follows_or_refuses_each_flag(build, tmp_path):
    build("base").save_pretrained(tmp_path)

    def config(**values):
        return assemble(make_recipe(start_from=str(tmp_path), **values), tiny.LABELS)[0].config

    assert config(context_pieces=7).context_pieces == 7 and not config(use_context=False).use_context
    with pytest.raises(ValueError, match="keeps its own writing_pieces"):
        config(writing_pieces=8)


@pytest.mark.parametrize("is_exact", [True, False])
def test_bfloat16_holds_only_if_the_frozen_networks_hold_too(run, rows, monkeypatch, tmp_path, is_exact):
    extract = mvpn.MVPNForTokenClassification.extract_features

    def blind_in_bfloat16(self, *inputs, **named):
        found = extract(self, *inputs, **named)
        is_blind = torch.is_autocast_enabled("cpu") and not is_exact
        return {name: torch.zeros_like(values) for name, values in found.items()} if is_blind else found

    monkeypatch.setattr(mvpn.MVPNForTokenClassification, "extract_features", blind_in_bfloat16)
    monkeypatch.setattr("mvpn.training.calibration.has_bfloat16", lambda device: True)
    monkeypatch.setattr("mvpn.training.calibration.MIN_ENTITIES_TO_JUDGE", 1)
    cache = tmp_path / "cache"
    assert run(rows, "--validation-share=0.3", "--cache-dir", cache).model.config.bfloat16_holds == is_exact


def test_several_files_are_what_their_names_say(cli, corpus, training_flags, tmp_path):
    files = [corpus / f"{split}.jsonl" for split in ("train", "valid", "test")]
    command = ["--output-dir", tmp_path, *training_flags, "--max-steps=1"]
    assert "is a test split" in cli("train", *files, *command, status=1)
    cli("train", *files[:2], *command)
    assert json.loads((tmp_path / "config.json").read_text())["run"]["posts"] == 48


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.counts[function.__name__.partition(".")[0]] += 1
        return function(*args, **kwargs or {})


@pytest.mark.parametrize("values", [{}, {"caption_encoder": "shared"}], ids=str)
def test_a_training_step_reads_nothing_back_and_has_few_shapes(build, values):
    tagger = build("base", agreement=1.0, **values)
    model, collate = tagger.model, tagger.processor.collator(tagger.model.config)
    post = {"caption": "a dog", "context": "Bo is", "writing": "Cy"}
    batches = [collate([post | {"tokens": ["Ana"] * n, "ner_tags": ["B-PER"] * n}]) for n in range(1, 80)]
    padded = [in_few_shapes(batch, model.config.window) for batch in batches]
    assert len({tuple(values.shape for values in batch.values()) for batch in padded}) <= 7
    assert model(**padded[40]).loss.item() == pytest.approx(model(**batches[40]).loss.item(), rel=1e-5)
    # The meta device holds no values, so any read back to the host fails.
    with Operations() as operations:
        model.train().to("meta")(
            **{name: values.to("meta") for name, values in padded[40].items()}
        ).loss.backward()
    assert operations.counts.total() < 2000
