# ruff: noqa: F811
import json

import numpy as np
import pytest
from playwright.sync_api import expect
from support import tiny
from support.browsers import PHONE, chromium, page_width, visit  # noqa: F401

from mvpn.corpora.corpus import Corpus
from mvpn.corpora.options import DataOptions
from mvpn.evaluation.picture_scores import calibrate_pictures
from mvpn.inputs.posts import PictureName, Post
from mvpn.tagging.picture_names import FoundName, score_of
from mvpn.tagging.results import Tagged


def row(names, image="sign.png"):
    listed = names and [{"word": word, "label": label} for word, label in names]
    return {"text": "Ana today", "spans": [[0, 3, "PER"]], "image": image, "picture_entities": listed}


@pytest.fixture
def data(tmp_path):
    """The model finds Bo as a PER in every picture."""
    tiny.sign("we saw Bo").save(tmp_path / "sign.png")
    gold = [[("the BÓ", "PER"), ("<b>Zed</b>", "LOC")], [("Bo", "LOC"), ("saw", "PER")], [], None]
    return tiny.write_rows(tmp_path / "test.jsonl", list(map(row, gold)))


def test_picture_and_whole_post_scores(cli, sign_model, data):
    report = json.loads(cli("evaluate", sign_model, data, "--in-pictures", "--json"))
    picture, whole = report["picture"], report["whole_post"]
    assert report["f1"] == 1 and (picture["posts"], picture["entities"], picture["read"]) == (3, 4, 3 / 4)
    assert (picture["precision"], picture["recall"]) == (1 / 3, 1 / 4)
    assert (whole["precision"], whole["recall"]) == (4 / 6, 4 / 7)
    assert "OCR read 75.0%" in cli("evaluate", sign_model, data, "--in-pictures", "--no-compare")
    assert "picture" not in json.loads(cli("evaluate", sign_model, data, "--json", "--no-compare"))


def test_data_without_such_labels_is_refused(cli, sign_model, corpus):
    assert "picture_entities" in cli("evaluate", sign_model, corpus, "--in-pictures", status=1)


def test_the_error_page_tells_not_read_from_missed(cli, sign_model, data, visit):
    cli(
        "evaluate",
        sign_model,
        data,
        "--in-pictures",
        "--no-compare",
        "--errors",
        file := data.with_name("e.html"),
    )
    page = visit(file.as_uri(), PHONE)
    expect(page.locator("#picture-kinds strong")).to_have_text(["1"] * 4)
    page.click("[data-kind=picture-not-read]")
    expect(page.locator("#shown mark.picture-not-read span")).to_have_text(["<b>Zed</b>"])
    page.click("[data-kind=picture-read-and-missed]")
    missed, wrong = (
        page.locator(f"#shown .box.picture-{kind}").bounding_box()
        for kind in ("read-and-missed", "wrong-type")
    )
    assert page.locator("#shown img").bounding_box()["x"] < missed["x"] < wrong["x"]
    assert page_width(page) <= PHONE


def test_calibration_learns_what_each_probability_is_worth():
    generator, posts, tagged = np.random.default_rng(0), [], []
    for clues in generator.uniform(0.05, 0.95, (3000, 2)):
        is_right = generator.random() < score_of(clues, [0.5, 0.3, 1.0])
        posts.append(Post("", picture_entities=(PictureName("Ana" if is_right else "Bo", "PER"),)))
        tagged.append(Tagged("", [], {}, [], True, [FoundName("PER", "Ana", 0, 3, 0, None, tuple(clues), 0)]))
    fitted = calibrate_pictures(posts, tagged)
    assert fitted["picture_calibration"] == pytest.approx([0.5, 0.3, 1.0], rel=0.3)
    assert 0.1 < fitted["picture_min_score"] < 0.25
    assert calibrate_pictures(posts[:5], tagged[:5]) == {
        "picture_calibration": None,
        "picture_min_score": None,
    }


def test_a_table_holds_the_names_as_json_and_types_are_renamed(tmp_path):
    cell = (
        '"[{""word"": ""Bo"", ""label"": ""OTHER""}, {""word"": ""Cy"", ""label"": ""X"", ""picture"": 0}]"'
    )
    (file := tmp_path / "a.csv").write_text(
        f"text,spans,writing,picture_entities\na,[],Bo,{cell}\nb,[],Bo,[]\nc,[],Bo,\n"
    )
    posts = Corpus(str(file), DataOptions(label_map="OTHER=MISC,X=O")).dataset("train")
    assert [post.picture_entities for post in posts] == [(PictureName("Bo", "MISC"),), (), None]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ("Bo", "is a list"),
        ([{"word": "Bo"}], "is a dict such as"),
        ([{"word": "Bo", "label": "PER", "picture": 1}], "first is 0"),
    ],
)
def test_malformed_names_are_refused_with_their_line(tmp_path, names, cause):
    file = tiny.write_rows(tmp_path / "a.jsonl", [row([]) | {"picture_entities": names}])
    with pytest.raises(ValueError, match=f"a.jsonl:1.*{cause}"):
        Corpus(str(file)).dataset("train")
