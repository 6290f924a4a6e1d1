"""What a push leaves on the Hub, and who can see it."""

import shutil

import pytest
import transformers as tf
from huggingface_hub import ModelCard

import mvpn
from mvpn.training.trainer import MVPNTrainer


def card_of(hub):
    return ModelCard(hub.repos["user/model"]["README.md"].decode())


def test_a_second_push_removes_the_first_models_files(hub, build, tagger):
    tagger.push_to_hub("user/model")
    hub.repos["user/model"]["figure.png"] = b"mine"
    other = build(variant="bert-crf")
    for repo in ("user/model", "user/new"):
        other.push_to_hub(repo, max_shard_size="20KB")
    assert hub.repos["user/model"].keys() == {*hub.repos["user/new"], "figure.png"}
    assert mvpn.load("user/model", device="cpu")("we saw Ana") == other("we saw Ana")


@pytest.mark.parametrize("push_to_hub", [False, True])
def test_a_trainers_private_push_is_private(hub, tagger, tmp_path, push_to_hub):
    args = tf.TrainingArguments(tmp_path, hub_model_id="user/model", push_to_hub=push_to_hub)
    MVPNTrainer(tagger.model, args, tagger.processor).push_to_hub(private=True)
    assert hub.private == {"user/model"} and "model.safetensors" in hub.repos["user/model"]


def test_a_private_push_never_enters_a_public_repository(cli, hub, trained):
    hub.repos["user/model"] = {"notes.txt": b"public"}
    assert "is public" in cli("push", trained, "user/model", "--private", status=1)
    assert list(hub.repos["user/model"]) == ["notes.txt"] and not hub.private


def test_the_stock_trainer_pushes_a_whole_model_while_it_trains(hub, trained, tmp_path):
    tagger = mvpn.load(trained)
    args = tf.TrainingArguments(
        tmp_path / "run",
        push_to_hub=True,
        hub_model_id="user/model",
        max_steps=1,
        remove_unused_columns=False,
    )
    trainer = tf.Trainer(
        tagger.model,
        args,
        train_dataset=[{"tokens": ["Ana"], "ner_tags": ["B-PER"]}],
        data_collator=tagger.processor.collator(tagger.model.config),
        processing_class=tagger.processor,
    )
    trainer.train()
    assert {"config.json", "model.safetensors", "tokenizer.json"} <= hub.repos["user/model"].keys()
    trainer.push_to_hub()
    assert "training_args.bin" not in hub.repos["user/model"]


@pytest.mark.parametrize("route", ["push", "bundle", "model", "trainer"])
def test_an_edited_card_goes_up(cli, hub, trained, tmp_path, route):
    folder = shutil.copytree(trained, tmp_path / "run")
    card = (folder / "README.md").read_text() + "\nMy own words.\n"
    (folder / "README.md").write_text(card)
    tagger = mvpn.load(folder)
    if route == "model":
        tagger.model.push_to_hub("user/model")
    elif route == "trainer":
        tagger.model.classifier.linear.weight.data += 1
        args = tf.TrainingArguments(folder, hub_model_id="user/model")
        MVPNTrainer(tagger.model, args, tagger.processor).push_to_hub()
    else:
        cli("push", folder, "user/model", *(["--bundle"] if route == "bundle" else []))
    assert hub.repos["user/model"]["README.md"].decode() == card


def test_an_edited_card_comes_back_after_the_stock_trainers_push(cli, hub, trained, tmp_path):
    folder, tagger = shutil.copytree(trained, tmp_path / "run"), mvpn.load(trained)
    (folder / "README.md").write_text("My own words.")
    args = tf.TrainingArguments(folder, hub_model_id="user/model")
    trainer = tf.Trainer(tagger.model, args, processing_class=tagger.processor)
    for _ in range(2):
        trainer.push_to_hub()
    cli("push", folder, "user/model")
    trainer.save_model()
    assert card_of(hub).text == (folder / "README.md").read_text() == "My own words."


def test_a_card_is_rewritten_until_it_is_edited_on_the_hub(hub, build, tagger):
    build().push_to_hub("user/model")
    tagger.push_to_hub("user/model")
    assert card_of(hub).data.eval_results
    hub.repos["user/model"]["README.md"] += b"My own words.\n"
    tagger.push_to_hub("user/model", tags="sport")
    assert "My own words." in card_of(hub).text and "sport" in card_of(hub).data.tags


def test_tags_reach_the_card_and_a_wrong_argument_makes_no_repository(hub, tagger):
    with pytest.raises(TypeError, match="colour"):
        tagger.push_to_hub("user/model", colour="red")
    assert not hub.repos
    tagger.push_to_hub("user/model", tags=["sport"])
    assert {"mvpn", "sport"} <= set(card_of(hub).data.tags)


@pytest.mark.parametrize(
    ("data", "expected"), [("my posts", "my-posts"), ("owner/name:config", "owner/name"), ("微博", "custom")]
)
def test_the_hub_accepts_the_card(hub, trained, data, expected):
    model = mvpn.load(trained).model
    model.config.run |= {"data": data, "license": "CC BY 4.0"}
    model.push_to_hub("user/model")
    metadata = card_of(hub).data
    assert metadata.license == "cc-by-4.0"
    assert (metadata.eval_results[0].dataset_type, metadata.eval_results[0].dataset_name) == (expected, data)


def test_a_space_keeps_what_its_owner_wrote(cli, hub, trained):
    cli("push", trained, "user/model")
    hub.repos["user/other"] = {"app.py": b"mine"}
    assert "another app" in cli("demo", "user/model", "--space", "user/other", status=1)
    cli("demo", "user/model", "--space", "user/page")
    hub.repos["user/page"]["README.md"] += b"My own words.\n"
    cli("demo", "user/model", "--space", "user/page")
    assert b"My own words." in hub.repos["user/page"]["README.md"]
