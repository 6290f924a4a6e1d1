"""Publishes the demo as a Gradio Space."""

import json
import os
from importlib.metadata import version
from pathlib import Path

from huggingface_hub import CommitOperationAdd, HfApi, SpaceCard, SpaceCardData

from ..configuration_mvpn import MVPNConfig
from ..hub.assets import ASSETS


def publish_space(model_id: str, space_id: str, private: bool | None = None) -> str:
    """The Space runs the model's remote code, pinned to its present commit. Returns the Space's address."""
    if os.path.exists(model_id):
        raise ValueError("A Space loads its model from the Hub. Run `mvpn push`, then name that repository.")
    if MVPNConfig.from_source(model_id).onnx:
        raise ValueError("A Space needs the PyTorch model, not an export.")
    api = HfApi()
    model = {"model": model_id, "revision": api.model_info(model_id).sha}
    metadata = SpaceCardData(
        title="MVPN", sdk="gradio", sdk_version=version("gradio"), python_version="3.12", models=[model_id]
    )
    files = {
        "app.py": Path(__file__).with_name("demo.py").read_text(encoding="utf-8"),
        "model.json": json.dumps(model),
        "requirements.txt": ASSETS["requirements.txt"],
        "README.md": str(
            SpaceCard(f"---\n{metadata.to_yaml()}\n---\nNamed entities from text and picture.\n")
        ),
    }
    space = api.create_repo(space_id, repo_type="space", space_sdk="gradio", private=private, exist_ok=True)
    operations = [CommitOperationAdd(name, text.encode()) for name, text in files.items()]
    api.create_commit(space.repo_id, operations, repo_type="space", commit_message="Upload the MVPN demo")
    return str(space)
