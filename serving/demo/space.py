"""Publishes the demo as a Gradio Space."""

import json
import os
from importlib.metadata import version
from pathlib import Path

from huggingface_hub import CommitOperationAdd, HfApi, SpaceCard, SpaceCardData

from ...configuration_mvpn import FORMAT_VERSION, MVPNConfig
from ...hub.assets import ASSETS
from ...hub.location import Location
from ...hub.upload import create_repository

DESCRIPTION = "Named entities from text and picture."
ROOT = Path(__file__).parents[2]
# The demo's files keep their places, under a name of their own, so that their relative imports hold.
PACKAGE = "mvpn_demo"
DEMO_FILES = (
    "serving/demo/*.py",
    "serving/demo/templates/*",
    "evaluation/changes.py",
    "evaluation/markup.py",
    "evaluation/templates/page*",
)
APP = f'''"""The MVPN demo, on the remote code of the model that model.json names."""

import json
from pathlib import Path

from transformers import pipeline

from {PACKAGE}.serving.demo import serve

model = json.loads(Path(__file__).with_name("model.json").read_text())
serve(pipeline("token-classification", trust_remote_code=True, **model), host=None, port=None)
'''


def publish_space(model_id: str, space_id: str, private: bool | None = None) -> str:
    """The Space runs the model's remote code, pinned to its present commit. Returns the Space's address."""
    if os.path.exists(model_id):
        raise ValueError("A Space loads its model from the Hub. Run `mvpn push`, then name that repository.")
    _check_remote_code(model_id)
    api = HfApi()
    model = {"model": model_id, "revision": api.model_info(model_id).sha}
    metadata = SpaceCardData(
        title="MVPN", sdk="gradio", sdk_version=version("gradio"), python_version="3.12", models=[model_id]
    )
    files = _demo_files() | {
        "app.py": APP,
        "model.json": json.dumps(model),
        "requirements.txt": ASSETS["requirements.txt"] + "scikit-image\n",  # It has the examples' photos.
        "README.md": str(SpaceCard(f"---\n{metadata.to_yaml()}\n---\n{DESCRIPTION}\n")),
    }
    space = create_repository(api, space_id, private, repo_type="space", space_sdk="gradio")
    present = Location(space.repo_id, options={"repo_type": "space"})
    if present.text("model.json") is None:
        if present.text("app.py") is not None:
            raise ValueError(f"{space.repo_id} holds another app. Choose another name for the Space.")
    elif (card := present.text("README.md")) is not None:
        files["README.md"] = _updated(card, metadata)
    operations = [CommitOperationAdd(name, text.encode()) for name, text in files.items()]
    api.create_commit(space.repo_id, operations, repo_type="space", commit_message="Upload the MVPN demo")
    return str(space)


def _check_remote_code(model_id: str) -> None:
    """Refuse a repository whose own code cannot run the demo."""
    config, _ = MVPNConfig.get_config_dict(model_id)
    if config.get("model_type") != MVPNConfig.model_type:
        raise ValueError(f"A Space runs an MVPN model's own code, and {model_id} holds no MVPN model.")
    if config.get("onnx"):
        raise ValueError("A Space needs the PyTorch model, not an export.")
    if config.get("format_version", 1) < FORMAT_VERSION:
        raise ValueError(
            f"The code in {model_id} is older than this demo. Run `mvpn push {model_id} {model_id}` first."
        )


def _demo_files() -> dict[str, str]:
    paths = sorted({path for pattern in DEMO_FILES for path in ROOT.glob(pattern)} - {Path(__file__)})
    return {f"{PACKAGE}/{p.relative_to(ROOT).as_posix()}": p.read_text(encoding="utf-8") for p in paths}


def _updated(text: str, metadata: SpaceCardData) -> str:
    """The Space's present card, with its owner's edits, set to run this demo."""
    card = SpaceCard(text)
    for name in ("sdk", "sdk_version", "python_version", "models"):
        card.data[name] = metadata[name]
    return str(card)
