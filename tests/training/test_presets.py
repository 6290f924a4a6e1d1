import pytest
from support import tiny

import mvpn
from mvpn.corpora.pictures.census import count_pictures
from mvpn.inputs.posts import Attachment, Post, Region
from mvpn.training.recipes import make_recipe
from mvpn.training.seen_inputs import narrowed


@pytest.fixture
def trained_on(cli, parts, corpus, tmp_path):
    """Trains a preset, with no detector or captioner named, on posts that also have `fields`."""

    def trained_on(preset, **fields):
        rows = [row | fields for row in tiny.read_rows(corpus / "train.jsonl")]
        data = tiny.write_rows(tmp_path / "train.jsonl", rows)
        encoders = tiny.flags({name: parts[name] for name in ("text_encoder", "caption_encoder", "backbone")})
        flags = [f"--preset={preset}", "--max-steps=1", "--no-use-writing", f"--images={corpus}", *encoders]
        cli("train", data, f"--output-dir={tmp_path / 'model'}", *flags)
        return mvpn.load(tmp_path / "model")

    return trained_on


def test_by_default_a_model_has_the_whole_pictures_pixels_and_no_detector(trained_on, corpus):
    tagger = trained_on("lite")
    layout = tagger.model.config.layout
    assert layout.pixels and not layout.captions and layout.max_regions == 0
    assert not tagger.processor.scenes.parts_in_use()
    assert tagger({"text": "we saw Ana", "image": corpus / "images/test0.png"}, explain=True)["gates"]


@pytest.mark.parametrize(("preset", "is_used"), [("lite", True), ("large", False)])
def test_supplied_captions_are_used_but_by_large(trained_on, preset, is_used):
    layout = trained_on(preset, caption="a dog").model.config.layout
    assert layout.global_caption == is_used and not layout.computes_global_caption


@pytest.mark.parametrize("preset", ["lite", "base", "large"])
def test_a_part_that_is_named_is_used(preset):
    assert make_recipe(preset, detector="my-detector").max_regions == 3
    assert make_recipe(preset, captioner="detections").use_global_caption
    assert make_recipe(preset, captioner="detections", max_regions=0).max_regions == 0
    assert not make_recipe(preset, "no-mgvc", captioner="detections").use_global_caption


def test_prepare_refuses_a_preset_with_no_slow_part(cli, corpus, tmp_path):
    command = ["prepare", corpus, "--preset=lite", f"--output={tmp_path / 'captions.jsonl'}"]
    assert "nothing to prepare" in cli(*command, status=1)


@pytest.mark.parametrize(("named", "regions"), [({}, 3), ({"max_regions": 0}, 0)])
def test_supplied_regions_are_used(corpus, named, regions):
    picture = Attachment(corpus / "images/test0.png", regions=(Region((0, 0, 9, 9)),))
    posts = [Post("we saw Ana", pictures=(picture,))] * 4
    assert narrowed(make_recipe("lite", **named), posts, count_pictures(posts)).max_regions == regions
