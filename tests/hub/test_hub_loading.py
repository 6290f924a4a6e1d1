"""Loading from the Hub: its options, its cache, and machines that are offline or out of date."""

import importlib
import shutil
import sys
from pathlib import Path

import huggingface_hub
import pytest
import transformers as tf
from support.tiny import picture

import mvpn

POST = {"text": "we saw Ana", "image": picture()}


def test_hub_options_reach_the_vision_parts(hub, build, heavy_parts, tmp_path):
    ids = {role: f"user/{role}" for role in ("detector", "captioner", "clip")}
    for role, repo in ids.items():
        hub.repos[repo] = {path.name: path.read_bytes() for path in Path(heavy_parts[role]).iterdir()}
    tagger = build("paper", caption_encoder="shared", **ids)
    tagger.push_to_hub("user/model")
    expected = tagger(POST)
    shutil.rmtree(tmp_path / "home/hub")

    hub.requests.clear()
    options = {"cache_dir": tmp_path / "cache", "device": "cpu"}
    assert mvpn.load("user/model", token="hf_other", **options)(POST) == expected
    assert {token for path, token in hub.requests if "/resolve/" in path} == {"Bearer hf_other"}
    assert not (tmp_path / "home/hub").exists()
    hub.requests.clear()
    assert mvpn.load("user/model", local_files_only=True, **options)(POST) == expected
    assert not hub.requests


def test_a_part_out_of_reach_stays_unpinned(hub, build, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    assert build(detector="user/detr").processor.scenes.parts_in_use()["detector"].revision is None


def test_loading_leaves_hub_kernels_off(trained, monkeypatch):
    asked = []
    monkeypatch.setattr(
        tf.PreTrainedModel, "set_use_kernels", lambda _, on, *args, **kwargs: asked.append(on)
    )
    mvpn.load(trained)(POST)
    assert asked == [False, False]  # The model and its detector.


@pytest.mark.parametrize("entry", ["configuration_mvpn", "modeling_mvpn", "pipeline_mvpn", "processing_mvpn"])
def test_remote_code_names_the_transformers_it_needs(trained, tmp_path, monkeypatch, entry):
    shutil.copytree(trained, tmp_path / f"old_{entry}")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys.modules["transformers"], "__version__", "5.3.0")
    monkeypatch.delattr(tf.configuration_utils, "SubConfigSpec")
    with pytest.raises(ImportError, match=r"5\.3\.0 is too old.*transformers>=5"):
        importlib.import_module(f"old_{entry}.{entry}")


def test_the_package_names_the_transformers_it_needs(cli, trained, monkeypatch):
    monkeypatch.setattr(sys.modules["transformers"], "__version__", "4.57.1")
    assert "transformers>=5" in cli("predict", trained, "--text", "Ana", status=1)
    with pytest.raises(ImportError, match="transformers>=5"):
        mvpn.load(trained)


def test_a_graph_with_external_data_loads_from_a_cache_of_links(cli, hub, build, tmp_path, monkeypatch):
    build(variant="bert-crf").save_pretrained(tmp_path / "model")
    monkeypatch.setattr("mvpn.serving.export.tracing.MAX_INLINE_BYTES", 0)
    cli("export", tmp_path / "model", "--output-dir", tmp_path / "export")
    cli("push", tmp_path / "export", "user/export")
    # The stand-in has no large-file storage, whose blobs the cache keeps in separate folders.
    data = Path(huggingface_hub.hf_hub_download("user/export", "onnx/fusion.onnx.data"))
    blob = data.resolve()
    blob.symlink_to(blob.rename(tmp_path / "blob"))
    assert mvpn.load("user/export")("we saw Ana") == mvpn.load(tmp_path / "export")("we saw Ana")
