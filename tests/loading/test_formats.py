"""What users stored under each released format still opens, and gives the same entities.

Each archive in formats/ is a tiny saved model with the output that it gave. They are never regenerated: a new
format adds new ones.
"""

import json
import shutil
from pathlib import Path

import pytest
from support import FORMATS
from transformers import pipeline

import mvpn
from mvpn.configuration_mvpn import FORMAT_VERSION


@pytest.mark.parametrize("kind", ["checkpoint", "export"])
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_model_gives_its_recorded_output(version, kind, tmp_path, monkeypatch):
    shutil.unpack_archive(FORMATS / f"{version}-{kind}.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    expected = json.loads(Path("expected.json").read_text())
    found = mvpn.load(tmp_path, device="cpu")(expected["posts"], **expected.get("options", {}))
    assert any(found)
    assert found == [[pytest.approx(entity, abs=1e-4) for entity in row] for row in expected["entities"]]


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_models_own_pipeline_works_beside_the_installed_package(version, tmp_path, monkeypatch):
    shutil.unpack_archive(FORMATS / f"{version}-checkpoint.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    posts = json.loads(Path("expected.json").read_text())["posts"]
    expected = mvpn.load(tmp_path)(posts)
    assert pipeline("token-classification", model=str(tmp_path), trust_remote_code=True)(posts) == expected
