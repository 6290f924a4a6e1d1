"""The names that are written in pictures, on each route."""

import csv
import json
import shutil

import pytest
from pyarrow import parquet
from support import FORMATS, tiny
from support.request_parts import eager, encoded, near
from support.signs import draw, write_corpus
from support.stock_models import write_stock

import mvpn
from mvpn.corpora.corpus import Corpus
from mvpn.inputs.posts import PictureName
from mvpn.training.cache import FeatureCache

SIGN, BOX_OF = draw((300, 90), {(20, 25): "we saw Ana"})
OTHER = tiny.sign("Bo is here")
POST = {"text": "Ana today", "images": [tiny.picture(), SIGN, OTHER]}
FOUND = [("Ana", "PER", None), ("Ana", "PER", 1), ("Bo", "LOC", 2)]


def brief(entities):
    return [(entity["word"], entity["entity_group"], entity["picture"]) for entity in entities]


@pytest.fixture(scope="module")
def reader(sign_model):
    return mvpn.load(sign_model, device="cpu")


@pytest.fixture
def posts(tmp_path):
    SIGN.save(tmp_path / "sign.png")
    OTHER.save(tmp_path / "other.png")
    rows = [
        {"text": "Ana today", "images": ["sign.png", "other.png"]},
        {"images": ["other.png"]},
        {"text": "a photo"},
    ]
    return tiny.write_rows(tmp_path / "posts.jsonl", rows)


def test_each_name_has_its_picture_and_its_own_box(reader):
    entities = reader(POST, in_pictures=True)
    assert brief(entities) == FOUND
    assert entities[0]["box"] is None and entities[1]["box"] == pytest.approx(BOX_OF("Ana"), abs=20)
    explained = reader(POST, in_pictures=True, explain=True)
    for entity in explained["entities"][1:]:
        assert (
            explained["pictures"][entity["picture"]]["writing"][entity["start"] : entity["end"]]
            == entity["word"]
        )
    assert [entity | {"picture": None, "box": None} for entity in reader(POST)] == entities[:1]
    assert reader([POST, "Bo", POST], in_pictures=True)[2] == near(entities)


def test_a_post_may_be_pictures_alone_but_not_a_text_under_another_key(reader):
    assert brief(reader({"image": OTHER}, in_pictures=True)) == [("Bo", "LOC", 0)]
    for key in ("txt", "caption"):
        with pytest.raises(ValueError, match="needs 'text'"):
            reader({key: "Ana today", "image": OTHER}, in_pictures=True)


def test_all_supplied_writing_is_tagged_and_has_no_box(build):
    writing = "we saw Ana\n\n" * 400 + "Cy"
    entities = eager(build(window=32))({"writing": writing}, in_pictures=True, threshold=0)
    assert entities[-1]["end"] == len(writing) and {entity["box"] for entity in entities} == {None}
    assert not any("\n\n" in entity["word"] for entity in entities)


def test_the_options_hold_in_pictures_too(reader):
    assert brief(reader(POST, in_pictures=True, ignore_labels=["PER"])) == FOUND[2:]
    assert brief(reader(POST | {"relevance": [1, 0, 1]}, in_pictures=True)) == [FOUND[0], FOUND[2]]
    assert reader(POST, in_pictures=True, threshold=1) == []


def test_pictures_have_their_own_scores_and_threshold(sign_model):
    tagger = mvpn.load(sign_model)
    tagger.model.config.update({"picture_calibration": [0, 0, 0], "picture_min_score": 0.4})
    assert [entity["score"] for entity in tagger(POST, in_pictures=True)[1:]] == [0.5, 0.5]
    tagger.model.config.picture_min_score = 0.6
    assert brief(tagger(POST, in_pictures=True)) == FOUND[:1]


def test_a_request_takes_the_parameter(reader):
    request = {"inputs": {"images": [encoded(SIGN)]}, "parameters": {"in_pictures": True}}
    assert json.loads(json.dumps(reader.answer(request))) == reader({"image": SIGN}, in_pictures=True) != []
    with pytest.raises(ValueError, match="true or false"):
        reader.answer(request | {"parameters": {"in_pictures": "yes"}})


@pytest.mark.parametrize("source", ["stock", "bert-crf", "1-checkpoint", "3-checkpoint", "3-export"])
def test_any_model_reads_pictures_and_keeps_its_texts_entities(source, build, tmp_path):
    if source == "stock":
        write_stock(tmp_path / source)
    elif source == "bert-crf":
        build(variant=source).save_pretrained(tmp_path / source)
    else:
        shutil.unpack_archive(FORMATS / f"{source}.zip", tmp_path / source)
    tagger, post = mvpn.load(tmp_path / source), {"text": "we saw Bo", "image": SIGN}
    tagger.model.classifier.crf.start_transitions.data[0] -= 100  # Its first word is a name.
    entities = tagger(post, in_pictures=True, threshold=0)
    assert any(entity["picture"] == 0 and entity["box"] for entity in entities)
    of_text = [entity for entity in entities if entity["picture"] is None]
    assert of_text == [entity | {"picture": None, "box": None} for entity in tagger(post, threshold=0)]


def test_the_command_takes_a_picture_alone(cli, sign_model, posts):
    command = ["predict", sign_model, "--image", posts.with_name("other.png"), "--in-pictures"]
    assert brief(json.loads(cli(*command))) == [("Bo", "LOC", 0)]
    assert "in picture 1 at [" in cli(*command, "--explain")


def test_a_bulk_run_without_the_flag_names_it(cli, sign_model, posts):
    cli("predict", sign_model, "--input", posts, "--output", output := posts.with_name("out.jsonl"))
    assert "--in-pictures" in cli.captured.err.splitlines()[-1]
    assert list(tiny.read_rows(output)[0]["entities"][0]) == ["entity_group", "score", "word", "start", "end"]


@pytest.mark.parametrize("name", ["out.jsonl", "out.json", "out.parquet", "out.txt", "tasks.json"])
def test_an_output_reads_back_with_its_pictures_names(cli, sign_model, posts, name):
    form = ["--output-format=label-studio"] if name == "tasks.json" else []
    cli("predict", sign_model, "--input", posts, "--output", posts.with_name(name), "--in-pictures", *form)
    first, *others = Corpus(str(posts.with_name(name))).dataset("train")
    assert first.tags == ("B-PER", "O") and first.is_predicted
    assert first.picture_entities == (PictureName("Ana", "PER", 0), PictureName("Bo", "LOC", 1))
    assert others[0].picture_entities == (PictureName("Bo", "LOC", 0),) and not others[1].picture_entities


def test_tables_have_the_picture_and_the_box(cli, sign_model, reader, posts):
    box = reader({"image": SIGN}, in_pictures=True)[0]["box"]
    for name in ("out.csv", "out.parquet"):
        cli("predict", sign_model, "--input", posts, "--output", posts.with_name(name), "--in-pictures")
    rows = list(csv.DictReader(posts.with_name("out.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [(row["picture"], row["box"]) for row in rows[:2]] == [("", ""), ("0", json.dumps(box))]
    assert parquet.read_table(posts.with_name("out.parquet")).to_pylist()[0]["entities"][1]["box"] == box


def test_label_studios_rectangles_come_back_corrected(cli, sign_model, posts):
    tasks = posts.with_name("tasks.json")
    config = cli(
        "predict",
        sign_model,
        "--input",
        posts,
        "--output",
        tasks,
        "--in-pictures",
        "--output-format=label-studio",
    )
    assert "<RectangleLabels" in config and 'perRegion="true"' in config
    first, second, _ = json.loads(tasks.read_text())
    text, box, word, *_ = first["predictions"][0]["result"]
    assert box["id"] == word["id"] and (box["item_index"], word["value"]["text"]) == (0, ["Ana"])
    assert box["value"]["x"] / 100 * box["original_width"] == pytest.approx(BOX_OF("Ana")[0], abs=20)

    def read_back(typed):
        word["value"]["text"], box["value"]["rectanglelabels"] = typed, ["ORG"]
        first["annotations"], second["annotations"] = [{"result": [text, box, word]}], [{"result": []}]
        tasks.write_text(json.dumps([first, second]))
        return [post.picture_entities for post in Corpus(str(tasks)).dataset("train")]

    assert read_back(["Ana Ltd"]) == [(PictureName("Ana Ltd", "ORG", 0),), ()]
    with pytest.raises(ValueError, match="has no text"):
        read_back([])
    flat = first["data"] | {"annotation_id": 1, "picture_label": [box["value"]], "picture_word": "Ana Ltd"}
    tasks.write_text(json.dumps([flat]))
    assert Corpus(str(tasks)).dataset("train")[0].picture_entities == (PictureName("Ana Ltd", "ORG"),)


def test_a_name_of_the_text_is_found_where_the_picture_repeats_it(reader):
    post = {"writing": "a photo\n\nA-NA\n\nof dog"}
    assert reader(post, in_pictures=True) == []
    assert brief(reader(post | {"text": "Ana today"}, in_pictures=True)) == [FOUND[0], ("A-NA", "PER", 0)]


def test_training_gets_a_row_for_each_labelled_picture_and_the_names_that_ocr_missed(reader, tmp_path):
    post = {"tokens": ["today"], "ner_tags": ["O"], "image": SIGN}
    names = [{"word": "ANA", "label": "PER"}, {"word": "Di", "label": "LOC"}]
    posts = [post, post | {"picture_entities": []}, post | {"picture_entities": names}]
    rows = FeatureCache(reader.model, reader.processor, tmp_path).rows(posts, in_pictures=True).rows
    tags = [sorted(reader.model.config.labels[label] for label in row.labels) for row in rows]
    assert tags == [["O"], ["O"], ["O"] * 3, ["O"], ["B-LOC", "B-PER", "O", "O"]]


def test_a_model_learns_from_pictures_alone(cli, training_flags, tmp_path):
    data = write_corpus(tmp_path / "data")
    for file in data.glob("*.jsonl"):
        tiny.write_rows(
            file, [{key: row[key] for key in ("writing", "picture_entities")} for row in tiny.read_rows(file)]
        )
    assert "labelled names in their pictures" in cli("inspect", data)
    cli("train", data, "--output-dir", tmp_path / "model", *training_flags)
    assert brief(mvpn.load(tmp_path / "model")({"image": OTHER}, in_pictures=True)) == [("Bo", "LOC", 0)]
