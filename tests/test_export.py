import json
import os
from pathlib import Path

import pytest
import torch
from tiny import picture

import mvpn
from mvpn.cli import main
from mvpn.serving.demo import build_demo, explain_post

POSTS = [
    {"text": "we saw Ana", "image": picture()},
    {"text": "Bo is here", "image": picture("LOC", size=(48, 120)), "regions": []},
    {"text": "we saw Cy today " * 60, "caption": "a dog"},
    "Di",
    "",
]


@pytest.fixture(scope="module")
def int8(trained, corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("int8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mvpn.serving.quantization.MIN_WEIGHTS", 1)
        assert (
            main(["export", str(trained), f"--output-dir={folder}", "--int8", f"--calibration={corpus}"]) == 0
        )
    return folder


@pytest.mark.parametrize(
    "values",
    [{}, {"variant": "bert-crf"}, {"variant": "gcap", "use_pixels": False, "caption_encoder": "shared"}],
)
def test_fp32_gives_the_same_entities(cli, build, tmp_path, values):
    tagger = build(**values)
    tagger.save_pretrained(tmp_path / "model")
    cli("export", tmp_path / "model", "--output-dir", tmp_path / "export")
    exported = mvpn.load(tmp_path / "export")
    for posts in (POSTS, POSTS[:1], POSTS[3:4]):
        assert exported(posts) == [[pytest.approx(e, abs=1e-3) for e in found] for found in tagger(posts)]
    found, expected = (each(POSTS[0], explain=True)["gates"] or [] for each in (exported, tagger))
    assert torch.allclose(torch.tensor(found), torch.tensor(expected), atol=1e-3)


def test_int8_is_accurate_and_independent_of_the_batch(cli, int8, corpus):
    assert json.loads(cli("evaluate", int8, corpus, "--json", "--no-compare"))["f1"] > 0.9
    tagger = mvpn.load(int8)
    assert tagger(POSTS) == [[pytest.approx(entity, abs=5e-3) for entity in tagger(post)] for post in POSTS]
    assert b"MatMulIntegerToFloat" in (int8 / "onnx/fusion.onnx").read_bytes()


def test_an_export_holds_no_local_path_and_no_borrowed_scores(int8):
    for place in (int8.parent, Path(mvpn.__file__).parent, Path(torch.__file__).parent):
        assert not [path for path in int8.rglob("*.*") if os.fsencode(place) in path.read_bytes()]
    assert "model-index" not in (int8 / "README.md").read_text()
    with pytest.raises(ValueError, match=r"mvpn\.load"):
        mvpn.MVPNForTokenClassification.from_pretrained(int8)


def test_an_export_loads_from_the_hub(cli, hub, int8):
    cli("push", int8, "user/export")
    assert mvpn.load("user/export")(POSTS) == mvpn.load(int8)(POSTS)


def test_an_export_never_replaces_a_model(cli, trained):
    assert "folder of its own" in cli("export", trained, "--output-dir", trained, "--overwrite", status=1)


def test_the_demo_shows_evidence_and_keeps_text_as_text(int8, tagger, corpus):
    for each in (tagger, mvpn.load(int8)):
        panels = explain_post(each, "we saw Ana <script>", str(corpus / "images/test0.png"), "<b>")
        assert all("&lt;" in panel for panel in panels[:2])
        assert "PER" in panels[0] and "Caption: &lt;b&gt;" in panels[2] and "Stage 4" in panels[3]
        assert "<script" not in "".join(panels)
    assert not build_demo(tagger).analytics_enabled
