"""ONNX exports. Tracing a graph takes seconds, so each export is shared or covers several cases at once."""

import json
import logging
import os
import shutil
from pathlib import Path

import onnx
import pytest
import torch
import transformers as tf
from support import FORMATS
from support.tiny import bert_tokenizer, picture, sign

import mvpn
from mvpn.cli import main
from mvpn.loading.runtime import Graph
from mvpn.serving.export import export_model
from mvpn.serving.export.quantization import quantize_linear_layers
from mvpn.serving.export.tracing import Input, Network, quietly, trace, write_graph

RED, BLUE = picture(), picture("LOC", size=(48, 120))
POSTS = [
    {"text": "we saw Ana", "image": RED},
    {"text": "Bo is here", "image": BLUE, "regions": []},
    {"text": "we saw Cy today " * 60, "caption": "a dog"},
    "Di",
    "",
    {"text": "we saw Di today", "images": [RED, BLUE, picture(seed=1)]},
]
WHOLE_POSTS = [
    {"text": "we saw Bo", "images": [sign("Bo is here"), BLUE], "relevance": [0.9, 0.4], "context": "a dog"},
    {
        "text": "we saw Ana today " * 40,
        "image": RED,
        "relevance": 0.6,
        "writing": "Ana",
        "context": "a photo",
    },
    {"text": "Cy is here", "image": BLUE, "relevance": 0, "writing": ""},
    "Di",
]


def exported(tagger, folder, **options):
    tagger.save_pretrained(folder / "model")
    export_model(str(folder / "model"), folder / "export", **options)
    return mvpn.load(folder / "export")


@torch.no_grad()
def logits(tagger, posts):
    inputs = tagger.processor(posts)
    return tagger.model(**inputs).logits[inputs["word_mask"].bool()]


def assert_same(export, tagger, posts):
    """In a padded batch and alone, since a graph may have kept a size from its tracing."""
    for batch in (posts, posts[:1], posts[3:4]):
        torch.testing.assert_close(logits(export, batch), logits(tagger, batch), atol=1e-3, rtol=0)
    assert export(posts) == [[pytest.approx(entity, abs=1e-3) for entity in found] for found in tagger(posts)]


def operators(path):
    return [node.op_type for node in onnx.load(path, load_external_data=False).graph.node]


@pytest.fixture(scope="module")
def int8(trained, corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("int8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mvpn.serving.export.quantization.MIN_WEIGHTS", 1)
        command = ["export", str(trained), f"--output-dir={folder}", "--int8", f"--calibration={corpus}"]
        assert main(command) == 0
    return folder


@pytest.fixture(scope="module")
def whole(build, parts_folder, tmp_path_factory):
    """A model that reads all of a post, from the less usual parts, and its export with evidence."""
    parts = {"text_encoder": str(parts_folder / "modernbert"), "backbone": str(parts_folder / "siglip")}
    tagger = build("base", relevance_filter="soft", detector_keeps_shape=True, **parts)
    return tagger, exported(tagger, tmp_path_factory.mktemp("whole"), explain=True)


@pytest.fixture(scope="module")
def format_1(tmp_path_factory):
    """The folders of a stored model and of its export."""
    root = tmp_path_factory.mktemp("format_1")
    for kind in ("checkpoint", "export"):
        shutil.unpack_archive(FORMATS / f"1-{kind}.zip", root / kind)
    return root / "checkpoint", root / "export"


def test_fp32_gives_the_same_results(build, parts_folder, tmp_path):
    tagger = build(text_encoder=str(parts_folder / "roberta"), caption_encoder="shared")
    assert_same(exported(tagger, tmp_path), tagger, POSTS)


def test_a_model_without_pixels_exports(build, tmp_path):
    tagger = build(variant="gcap", use_pixels=False)
    assert_same(exported(tagger, tmp_path), tagger, POSTS)


def test_an_export_reads_several_pictures_their_writing_and_context(whole):
    tagger, export = whole
    assert_same(export, tagger, WHOLE_POSTS)
    assert export(WHOLE_POSTS[0], explain=True)["writing"] == "Bo is here"


def test_an_export_goes_without_an_input_as_its_model_does(whole):
    export, model = (mvpn.MVPNPipeline(one.model, one.processor, device="cpu") for one in whole[:2])
    for name in ("pixels", "writing", "captions"):
        export.switch_off(name)
        model.switch_off(name)
        expected = model(WHOLE_POSTS, threshold=0)
        assert any(expected) and export(WHOLE_POSTS, threshold=0) == [
            [pytest.approx(entity, abs=1e-3) for entity in entities] for entities in expected
        ]


def test_evidence_that_is_asked_for_is_the_models(whole):
    @torch.no_grad()
    def evidence(tagger):
        output = tagger.model(**tagger.processor(WHOLE_POSTS[:2]), explain=True)
        return output.gates, output.slot_attention

    tagger, export = whole
    torch.testing.assert_close(evidence(export), evidence(tagger), atol=1e-3, rtol=0)
    assert all(picture["gates"] for picture in export(WHOLE_POSTS[0], explain=True)["pictures"])


def test_a_plain_export_explains_without_evidence_and_says_so_once(int8, caplog):
    tagger = mvpn.load(int8)
    logger = logging.getLogger("mvpn")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(logger, "handlers", [caplog.handler])
        patch.setattr(logger, "propagate", False)
        results = [tagger(POSTS[0], explain=True) for _ in range(2)]
    assert caplog.text.count("mvpn export --explain") == 1
    [entity] = results[0]["entities"]
    assert entity.items() >= tagger(POSTS[0])[0].items() and results[0]["regions"] and results[0]["caption"]
    assert entity["attention"] is entity["attended_region"] is results[0]["gates"] is None


def test_a_graph_too_large_for_one_file_keeps_its_weights_beside_it(
    build, parts_folder, tmp_path, monkeypatch
):
    """The encoder is ModernBERT, so that its sliding window also goes through the fused attention."""
    monkeypatch.setattr("mvpn.serving.export.tracing.MAX_INLINE_BYTES", 0)
    tagger = build(variant="bert-crf", text_encoder=str(parts_folder / "modernbert"))
    assert_same(exported(tagger, tmp_path), tagger, POSTS)
    assert (tmp_path / "export/onnx/fusion.onnx.data").stat().st_size > 10_000
    assert_no_local_path(tmp_path / "export")


@pytest.mark.parametrize("kind", ["distilbert", "deberta-v2"])
def test_a_text_only_model_may_have_any_encoder(kind, build, tmp_path):
    tokenizer = bert_tokenizer()
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    own = {
        "distilbert": {"hidden_dim": 64},
        "deberta-v2": {
            "intermediate_size": 64,
            "relative_attention": True,
            "position_buckets": 16,
            "pos_att_type": ["p2c", "c2p"],
        },
    }
    config = tf.AutoConfig.for_model(
        kind, vocab_size=len(tokenizer), max_position_embeddings=64, **sizes, **own[kind]
    )
    tf.AutoModel.from_config(config).save_pretrained(tmp_path / kind)
    tokenizer.save_pretrained(tmp_path / kind)
    tagger = build(variant="bert-crf", text_encoder=str(tmp_path / kind))
    assert_same(exported(tagger, tmp_path), tagger, POSTS)


def test_int8_is_accurate_and_independent_of_the_batch(cli, int8, corpus):
    assert json.loads(cli("evaluate", int8, corpus, "--json", "--no-compare"))["f1"] > 0.9
    tagger = mvpn.load(int8)
    assert tagger(POSTS) == [[pytest.approx(entity, abs=5e-3) for entity in tagger(post)] for post in POSTS]


def test_int8_graphs_do_no_work_twice(int8):
    fusion = operators(int8 / "onnx/fusion.onnx")
    # Each of two layers has six linear layers and one for its prompts. Three of them share their input.
    assert (fusion.count("MatMulIntegerToFloat"), fusion.count("QuantizeLinear")) == (2 * 7, 2 * 5)
    assert fusion.count("Attention") == 2
    detector = operators(int8 / "onnx/detector.onnx")
    assert "DequantizeLinear" in detector and "Sin" not in detector  # Its position embeddings are constants.


def test_int8_keeps_small_vectors_beside_large_ones_and_outsized_channels(tmp_path):
    torch.manual_seed(0)
    layer = torch.nn.Sequential(torch.nn.Linear(64, 64, bias=False)).requires_grad_(False)
    layer[0].weight[:, 0] /= 200
    values = torch.randn(2, 8, 64) * torch.tensor([200] + [1] * 63)
    network = Network("layer", layer, {"values": Input(values, [0, 1])}, ["product"])
    with quietly():
        graph = trace(network)
    quantize_linear_layers(graph, network, {"values": values})
    write_graph(graph, tmp_path / "layer.onnx")
    run = Graph(tmp_path / "layer.onnx")

    values = values * torch.tensor([1e-3, 1e3])[:, None, None]
    errors = (run(values) - layer(values)).norm(dim=2) / layer(values).norm(dim=2)
    assert errors.min() > 0 and errors.max() < 0.15
    assert torch.equal(run(values)[:1, :3], run(values[:1, :3]))
    assert not run(torch.zeros(1, 1, 64)).any()


def test_int8_takes_a_vision_transformer(build, parts_folder, tmp_path, monkeypatch):
    monkeypatch.setattr("mvpn.serving.export.quantization.MIN_WEIGHTS", 1)
    no_captions = {"use_global_caption": False, "use_dense_captions": False, "max_regions": 0}
    tagger = build(backbone=str(parts_folder / "vit"), **no_captions)
    export = exported(tagger, tmp_path, int8=True)
    assert "MatMulIntegerToFloat" in operators(tmp_path / "export/onnx/pyramid.onnx")
    found, expected = logits(export, POSTS), logits(tagger, POSTS)
    assert (found - expected).norm() < 0.1 * expected.norm()


def test_a_format_1_export_takes_several_pictures(format_1):
    tagger, export = (mvpn.load(folder, device="cpu") for folder in format_1)
    assert_same(export, tagger, POSTS)
    assert export(POSTS[-1], explain=True)["pictures"][2]["gates"]


def test_a_format_1_export_refuses_only_the_relevances_that_its_graph_cannot_take(format_1):
    export = mvpn.load(format_1[1])
    export.model.config.relevance_filter = "soft"

    def tag(images, relevance):
        inputs = export.processor({"text": "we saw Ana", "images": images})
        return export.model(**{**inputs, "relevance": torch.tensor([relevance])}).logits

    torch.testing.assert_close(tag([RED, BLUE], [0.5, 0.0]), tag([RED], [0.5]), atol=1e-4, rtol=0)
    assert not torch.allclose(tag([RED, BLUE], [0.5, 0.5]), tag([RED], [0.5]), atol=1e-4)
    with pytest.raises(ValueError, match="mvpn export"):
        tag([RED, BLUE], [0.5, 0.7])


def assert_no_local_path(folder):
    for place in (folder.parent, Path(mvpn.__file__).parent, Path(torch.__file__).parent):
        assert not [path for path in folder.rglob("*.*") if os.fsencode(place) in path.read_bytes()]


def test_an_export_holds_no_local_path_and_no_borrowed_scores(int8):
    assert_no_local_path(int8)
    assert "model-index" not in (int8 / "README.md").read_text()
    with pytest.raises(ValueError, match=r"mvpn\.load"):
        mvpn.MVPNForTokenClassification.from_pretrained(int8)


def test_an_export_loads_from_the_hub(cli, hub, int8):
    cli("push", int8, "user/export")
    assert mvpn.load("user/export")(POSTS) == mvpn.load(int8)(POSTS)


def test_an_export_never_replaces_a_model(cli, trained):
    assert "folder of its own" in cli("export", trained, "--output-dir", trained, "--overwrite", status=1)
