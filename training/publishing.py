"""How `MVPNTrainer` pushes: the model's own files, where the stock Trainer sends all of `output_dir`."""

import os
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo
from transformers import TrainingArguments

from ..auto import MVPNForTokenClassification, MVPNProcessor
from ..hub.card import edited_card
from ..hub.location import Location


class PublishingMixin:
    """Goes before `Trainer` in the bases of `MVPNTrainer`."""

    args: TrainingArguments
    model: MVPNForTokenClassification
    processing_class: MVPNProcessor
    hub_model_id: str | None

    def push_to_hub(
        self, commit_message: str | None = None, blocking: bool = True, **options: Any
    ) -> CommitInfo | None:
        """Upload the model's own files, with any card that was edited in `output_dir`.

        The repository, token, revision and privacy default to the `hub_` values of the training arguments.

        Args:
            commit_message: The commit's title.
            blocking: Ignored. The call always waits for the upload.
            options: Those of the model's `push_to_hub`.

        Returns:
            The commit; `None` in all processes but the first.

        Example:
            trainer.hub_model_id = "your-name/my-tuned-model"
            trainer.push_to_hub(private=True)
        """
        if self.args.process_index != 0:
            return None
        args = self.args
        defaults = {"token": args.hub_token, "revision": args.hub_revision, "private": args.hub_private_repo}
        given = {name: value for name, value in options.items() if value is not None}
        repo_id = self.hub_model_id or args.hub_model_id or Path(args.output_dir).absolute().name
        return self.model.push_to_hub(
            repo_id,
            processor=self.processing_class,
            card=edited_card(Location.of(args.output_dir)) if os.path.isdir(args.output_dir) else None,
            commit_message=commit_message,
            **defaults | given,
        )

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        """Checkpoints hold optimiser state, and stay local."""
