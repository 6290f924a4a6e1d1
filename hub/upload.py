"""Uploads a saved model, and nothing else that may lie in its folder."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo, CommitOperationAdd, CommitOperationDelete, HfApi, ModelCard

from ..configuration_mvpn import MVPNConfig
from .card import edited_card, render_card
from .location import Location
from .manifest import CARD, GITIGNORE, MANIFEST, Manifest, gitignore

logger = logging.getLogger("mvpn")


@dataclass(frozen=True)
class PushOptions:
    """Arguments of `HfApi.create_repo` and `create_commit`, and two for the card.

    Attributes:
        tags: Added to the card's.
        card: A text to upload in place of the model's card.
    """

    private: bool | None = None
    token: str | bool | None = None
    revision: str | None = None
    commit_message: str | None = None
    commit_description: str | None = None
    create_pr: bool = False
    parent_commit: str | None = None
    tags: str | Sequence[str] | None = None
    card: str | None = None


def upload_model(folder: str | os.PathLike[str], repo_id: str, **push_options: Any) -> CommitInfo:
    """Push a saved model or export in one commit, which also removes the files of the model before it."""
    options = PushOptions(**push_options)
    config, local = MVPNConfig.from_source(os.fspath(folder)), Location.of(folder)
    manifest = Manifest.read(local)
    if "processor_config.json" not in manifest.files:
        raise ValueError(f"{folder} has no processor. Save it there, or pass processor= to push_to_hub.")

    api = HfApi(token=options.token)
    repo_id = create_repository(api, repo_id, options.private).repo_id
    if options.revision and not options.revision.startswith("refs/pr"):
        api.create_branch(repo_id, branch=options.revision, exist_ok=True)
    remote = Location(repo_id, options={"revision": options.revision, "token": options.token})

    files: dict[str, Path | bytes] = {name: Path(folder, name) for name in manifest.files}
    files[MANIFEST] = manifest.to_json().encode()
    files[GITIGNORE] = gitignore(manifest.files).encode()  # For this commit, it overrules the repository's.
    files[CARD] = _card(config, local, remote, options).encode()
    stale = Manifest.read(remote).files - manifest.files
    return api.create_commit(
        repo_id,
        [
            *(CommitOperationAdd(name, content) for name, content in sorted(files.items())),
            *(CommitOperationDelete(name, is_folder=False) for name in sorted(stale)),
        ],
        commit_message=options.commit_message or "Upload MVPN model",
        commit_description=options.commit_description,
        revision=options.revision,
        create_pr=options.create_pr,
        parent_commit=options.parent_commit,
    )


def create_repository(api: HfApi, repo_id: str, private: bool | None, **options: Any) -> Any:
    """Create the repository unless it exists. With `private`, it is private on return, or this raises.

    The Hub ignores `private` for a repository that exists, such as one that a Trainer made at its start.
    """
    url = api.create_repo(repo_id, private=private, exist_ok=True, **options)
    if private and not (info := api.repo_info(url.repo_id, repo_type=url.repo_type)).private:
        if any(file.rfilename != ".gitattributes" for file in getattr(info, "siblings", None) or []):
            raise ValueError(
                f"{url.repo_id} exists and is public, so nothing was uploaded. Make it private in its "
                "settings, or choose another name."
            )
        api.update_repo_settings(url.repo_id, private=True, repo_type=url.repo_type)
    return url


def _card(config: MVPNConfig, local: Location, remote: Location, options: PushOptions) -> str:
    """A card that was edited in the folder, or else one that was edited on the Hub, or else a new one."""
    tags = [options.tags] if isinstance(options.tags, str) else list(options.tags or [])
    text = options.card or edited_card(local)
    if text is None and (text := edited_card(remote)) is not None:
        logger.info(f"The card of {remote.place} is yours, so it stays. Check that it describes this model.")
    if text is None:
        return render_card(config, remote.place, tags)
    if not tags:
        return text
    card = ModelCard(text)
    card.data["tags"] = list(dict.fromkeys([*(card.data.get("tags") or []), *tags]))
    return str(card)
