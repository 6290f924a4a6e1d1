"""One smoke test on pretrained weights, which it downloads."""

import re

import pytest
from huggingface_hub import constants, hf_hub_download


def test_the_quickstart_tags_one_sentence_differently_under_two_pictures(cli, tmp_path, monkeypatch):
    monkeypatch.delenv("HF_HUB_OFFLINE")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    try:
        hf_hub_download("microsoft/resnet-50", "config.json")
    except OSError as error:
        pytest.skip(f"The Hub cannot be reached: {error}")
    output = cli("quickstart", "--output-dir", tmp_path)
    assert re.findall(r"Juno is a (\w+)", output) == ["PERSON", "PET"]
