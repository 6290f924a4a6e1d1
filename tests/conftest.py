import logging
import os

# The tests expect a CPU's arithmetic. `MVPN_TEST_GPU=1 pytest tests/test_gpu.py` runs those for a GPU.
if not os.environ.get("MVPN_TEST_GPU"):
    os.environ["CUDA_VISIBLE_DEVICES"] = ""

import huggingface_hub
import pytest
import torch
from hypothesis import settings
from support import signs, tiny
from support.mock_hub import MockHub
from transformers.utils.hub import hf_api

import mvpn
from mvpn.cli import main
from mvpn.training.assembly import assemble
from mvpn.training.recipes import make_recipe

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_caches(tmp_path_factory):
    os.environ["MVPN_CACHE"] = str(tmp_path_factory.mktemp("features"))
    os.environ["HF_MODULES_CACHE"] = str(tmp_path_factory.mktemp("modules"))
    os.environ.pop("MVPN_DEBUG", None)
    os.environ["HF_HUB_OFFLINE"], huggingface_hub.constants.HF_HUB_OFFLINE = "1", True


@pytest.fixture
def said(monkeypatch):
    """The messages that MVPN logs."""
    messages, logger = [], logging.getLogger("mvpn")
    monkeypatch.setattr(logger, "handle", lambda record: messages.append(record.getMessage()))
    return messages


@pytest.fixture(scope="session")
def parts_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("parts")


@pytest.fixture(scope="session")
def parts(parts_folder):
    return tiny.write_parts(parts_folder)


@pytest.fixture(scope="session")
def heavy_parts(parts, parts_folder):
    return parts | {"captioner": str(parts_folder / "blip"), "clip": str(parts_folder / "clip")}


@pytest.fixture(scope="session")
def build(parts, parts_folder):
    """Makes an untrained tagger whose every weight matters to its output."""

    def build(preset="lite", variant="full", **values):
        torch.manual_seed(0)
        values = {"clip": str(parts_folder / "clip")} | values
        model, processor = assemble(make_recipe(preset, variant, **parts | values), tiny.LABELS)
        for weight in model.parameters():
            if weight.requires_grad or weight is model.get_input_embeddings().weight:
                weight.data += 0.2 * torch.randn_like(weight)
        return mvpn.MVPNPipeline(model, processor=processor, device="cpu")

    return build


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    return tiny.write_corpus(tmp_path_factory.mktemp("data") / "colours")


@pytest.fixture(scope="session")
def training_flags(parts):
    quick = {"num_train_epochs": 8, "per_device_train_batch_size": 8, "learning_rate": 3e-3, "bf16": False}
    return [
        "--preset=lite",
        *tiny.flags(parts | quick | {"prompt_learning_rate": 3e-2, "head_learning_rate": 1e-2}),
    ]


@pytest.fixture(scope="session")
def trained(corpus, training_flags, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    assert main(["train", str(corpus), f"--output-dir={folder}", *training_flags]) == 0
    return folder


@pytest.fixture(scope="session")
def sign_model(training_flags, tmp_path_factory):
    """It has learnt the names in pictures."""
    root = tmp_path_factory.mktemp("signs")
    data = signs.write_corpus(root / "data")
    assert main(["train", str(data), f"--output-dir={root / 'model'}", *training_flags]) == 0
    return root / "model"


@pytest.fixture(scope="session")
def tagger(trained):
    return mvpn.load(trained, device="cpu")


@pytest.fixture
def cli(capsys):
    """Runs a command, checks its exit status, and returns its output or, if it failed, its message."""

    def cli(*arguments, status=0):
        capsys.readouterr()
        found = main(list(map(str, arguments)))
        cli.captured = capsys.readouterr()
        assert found == status, cli.captured.err
        return cli.captured.err if status else cli.captured.out

    return cli


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with MockHub() as server:
        for shared_client in (huggingface_hub.hf_api.api, hf_api()):
            monkeypatch.setattr(shared_client, "endpoint", server.url)
        monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", server.url)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "home/hub"))
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        values = {
            "HF_ENDPOINT": server.url,
            "HF_TOKEN": "hf_test",
            "HF_HUB_OFFLINE": "0",
            "NO_PROXY": "127.0.0.1",
        }
        for name, value in (values | {"HF_HOME": str(tmp_path / "home")}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_XET", True)
        yield server
        server.shutdown()
