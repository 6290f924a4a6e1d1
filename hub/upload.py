"""Uploads a saved model, and nothing else that may lie in its folder."""

import json
import os
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo, CommitOperationAdd, HfApi

from ..configuration_mvpn import MVPNConfig
from .card import render_card
from .code import remote_code

# With code, card and bundled parts, these are the whole model. Checkpoints, optimiser state, data and
# training_args.bin (which holds local paths) match none of them.
MODEL_FILES = (
    "config.json",
    "processor_config.json",
    "model.safetensors",
    "model.safetensors.index.json",
    "model-?????-of-?????.safetensors",
    "classifier.safetensors",
    "tokenizer.json",
    "tokenizer_config.json",
    "caption_tokenizer/tokenizer*.json",
    "onnx/*.onnx",
    "onnx/*.onnx.data",
    "onnx/detector.json",
)


def upload_model(
    folder: str | os.PathLike[str],
    repo_id: str,
    private: bool | None = None,
    token: str | bool | None = None,
    commit_message: str | None = None,
    **commit_options: Any,
) -> CommitInfo:
    """Push a saved model or export in one commit. `commit_options` go to `HfApi.create_commit`."""
    folder = Path(folder)
    config = MVPNConfig.from_source(str(folder))
    if not (folder / "processor_config.json").is_file():
        raise ValueError(f"{folder} has no processor. Save it there, or pass processor= to push_to_hub.")
    api = HfApi(token=token)
    repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
    if commit_options.get("revision") and not commit_options["revision"].startswith("refs/pr"):
        api.create_branch(repo_id, branch=commit_options["revision"], exist_ok=True)

    parts = json.loads((folder / "processor_config.json").read_text())["parts"]
    bundled = [f"parts/{role}/*" for role, part in parts.items() if part["bundled"]]
    paths = [path for pattern in (*MODEL_FILES, *bundled, *remote_code()) for path in folder.glob(pattern)]
    files: dict[str, Any] = {path.relative_to(folder).as_posix(): path for path in paths if path.is_file()}
    # A card that its owner has edited goes up as it is.
    card = folder / "README.md"
    edited = card.is_file() and card.read_text(encoding="utf-8") != render_card(config)
    files["README.md"] = card if edited else render_card(config, repo_id).encode()
    operations = [CommitOperationAdd(name, content) for name, content in sorted(files.items())]
    return api.create_commit(
        repo_id, operations, commit_message=commit_message or "Upload MVPN model", **commit_options
    )
