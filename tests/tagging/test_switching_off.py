"""A trained model without one of its inputs."""

import json
from unittest.mock import Mock

import pytest
from support import tiny
from support.request_parts import eager, near

import mvpn
from mvpn.cli.flags import INPUTS
from mvpn.inputs.layout import OPTIONAL_INPUTS
from mvpn.vision.detector import Detector
from mvpn.vision.ocr import OCR

POST = {"text": "we saw Ana today", "image": tiny.picture(), "caption": "a dog", "regions": []}
POST |= {"writing": "Ana is here", "context": "a photo"}
ABSENT = {
    "pixels": {"image": None},
    "captions": {"caption": ""},
    "writing": {"writing": ""},
    "context": {"context": None},
}


@pytest.mark.parametrize("name", INPUTS)
def test_it_tags_as_if_the_post_lacked_that_input(build, name):
    tagger = eager(build("base"))
    whole, expected = (tagger(post, threshold=0) for post in (POST, POST | ABSENT[name]))
    tagger.switch_off(name)
    assert tagger(POST, threshold=0) == near(expected) != whole


def test_its_work_is_not_done_and_the_model_stays_whole(build, monkeypatch, tmp_path):
    tagger, post = eager(build("base")), {"text": "we saw Ana", "image": tiny.sign("Bo is here")}
    whole = tagger(post, threshold=0)
    with monkeypatch.context() as patch:
        patch.setattr(Detector, "__call__", Mock(side_effect=AssertionError))
        patch.setattr(tagger.model.pyramid, "forward", Mock(side_effect=AssertionError))
        tagger.switch_off("pixels", "captions")
        assert tagger(post, explain=True)["writing"] == "Bo is here"
        tagger.switch_off("writing")
        assert tagger(post, explain=True, in_pictures=True)["writing"] == "Bo is here"
        patch.setattr(OCR, "read", Mock(side_effect=AssertionError))
        assert tagger(post, threshold=0) == near(tagger(post["text"], threshold=0))
    tagger.save_pretrained(tmp_path)
    assert mvpn.load(tmp_path)(post, threshold=0) == near(whole)
    with pytest.raises(ValueError, match="not 'colour'"):
        tagger.switch_off("colour")


def test_training_and_the_commands_agree_on_each_inputs_worth(cli, trained, corpus, tmp_path):
    assert tuple(OPTIONAL_INPUTS) == INPUTS
    worth = mvpn.MVPNConfig.from_pretrained(trained).run["worth"]
    scoring = ["evaluate", trained, corpus, "--split=valid", "--json"]
    report = json.loads(cli(*scoring))
    assert worth.keys() == {"pixels", "captions"} and worth["pixels"]["f1"] > 0.2
    for name, gain in worth.items():
        switched_off = json.loads(cli(*scoring, f"--without={name}", "--no-compare"))
        assert report["f1"] - gain["f1"] == pytest.approx(switched_off["f1"]) == report[f"no_{name}"]["f1"]

    posts = tiny.write_rows(tmp_path / "in.jsonl", [{"text": "we saw Ana", "image": "gone.png"}])
    cli("predict", trained, "--input", posts, "--output", tmp_path / "out.jsonl", "--without=pixels,captions")
    assert tiny.read_rows(tmp_path / "out.jsonl")[0]["picture_error"] is None
