"""How the model loads, saves and pushes: every saved model is a complete Hub repository."""

import copy
import logging
import os
import tempfile
from pathlib import Path
from typing import Any

from ..configuration_mvpn import MVPNConfig
from ..processing_mvpn import MVPNProcessor
from .card import head_digest, render_card
from .code import MODEL_AUTO_MAP, PIPELINES, PROCESSOR_AUTO_MAP, hub_options, write_code
from .upload import upload_model

logger = logging.getLogger("mvpn")

# The stock Trainer and `hf upload` send a whole folder, less what its .gitignore names.
PRIVATE_FILES = (
    *("training_args.bin", "trainer_state.json", "*.pt", "*.pth", "checkpoint-*", "runs", "*.log"),
    *("*.jsonl", "*.csv", "*.tsv", "*.parquet", "*.arrow"),
)


class RepositoryMixin:
    """Goes before `PreTrainedModel` in the bases of `MVPNForTokenClassification`."""

    config: Any
    _origin: tuple[str, dict[str, Any]] | None = None

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """Load a model. With another `id2label`, known labels keep their weights and others start anew."""
        source, options = os.fspath(pretrained_model_name_or_path), hub_options(kwargs)
        stored = MVPNConfig.from_source(source, **options)
        if stored.onnx:
            raise ValueError(f"{source} is an ONNX export. Load it with mvpn.load.")

        # Load under the stored labels. transformers would keep the old head for new labels of equal number.
        config = kwargs["config"] = copy.deepcopy(kwargs.get("config") or stored)
        label2id = kwargs.pop("label2id", None)
        config.id2label = kwargs.pop("id2label", None) or config.id2label
        if label2id and config.labels == stored.labels:
            config.id2label = {index: label for label, index in label2id.items()}
        labels = config.labels
        if kwargs.pop("num_labels", len(labels)) != len(labels):
            raise ValueError("num_labels is not enough for a BIO tagger: pass id2label.")
        config.set_labels(stored.labels)
        config.update({name: kwargs.pop(name) for name in list(kwargs) if name in MVPNConfig.__annotations__})

        loaded = super().from_pretrained(source, *args, **kwargs)  # type: ignore[misc]
        model = loaded[0] if isinstance(loaded, tuple) else loaded
        model.freeze()
        model._origin = (os.path.abspath(source) if os.path.isdir(source) else source, options)
        if labels != stored.labels:
            model.set_labels(labels)
            if new := [label for label in labels if label not in stored.labels]:
                logger.warning(f"These labels are new to the model and need training: {', '.join(new)}.")
        return loaded

    def save_pretrained(
        self,
        save_directory: str | os.PathLike[str],
        is_main_process: bool = True,
        processor: Any = None,
        bundle: bool = False,
        **kwargs: Any,
    ) -> None:
        """Save weights, config, processor, code and card.

        Args:
            processor: By default the one that the model was loaded with, unless the folder has one.
            bundle: Also save the weights of the processor's vision parts, for offline use.
        """
        if kwargs.pop("push_to_hub", False):
            raise ValueError("Use model.push_to_hub(repo_id), which uploads the model's own files only.")
        directory = Path(save_directory)
        if self.config.run and self.config.run.get("weights") != head_digest(self):
            self.config.run = None  # Its scores were those of other weights.
        if is_main_process:
            write_repository(directory, self.config)
        super().save_pretrained(directory, is_main_process=is_main_process, **kwargs)  # type: ignore[misc]
        if not is_main_process:
            return
        if (
            processor is None
            and self._origin
            and (bundle or not (directory / "processor_config.json").exists())
        ):
            try:
                processor = MVPNProcessor.from_pretrained(self._origin[0], **self._origin[1])
            except OSError:
                logger.warning(f"{self._origin[0]} has no processor to copy; save one in {directory}.")
        if processor is not None:
            processor.following(self.config).save_pretrained(directory, bundle=bundle)

    def push_to_hub(
        self,
        repo_id: str,
        processor: Any = None,
        bundle: bool = False,
        max_shard_size: Any = "50GB",
        **kwargs: Any,
    ) -> Any:
        """Push the complete repository. Takes `private`, `token`, `revision` and `commit_message`."""
        with tempfile.TemporaryDirectory() as folder:
            self.save_pretrained(folder, processor=processor, bundle=bundle, max_shard_size=max_shard_size)
            return upload_model(folder, repo_id, **kwargs)

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = None) -> None:
        """Do nothing: `save_pretrained` always writes the code."""


def write_repository(directory: Path, config: Any) -> None:
    """Write the code and the card, and point `config` at that code."""
    write_code(directory)
    if not (directory / ".gitignore").exists():
        (directory / ".gitignore").write_text("".join(f"/{pattern}\n" for pattern in PRIVATE_FILES))
    config.auto_map = MODEL_AUTO_MAP | PROCESSOR_AUTO_MAP
    config.custom_pipelines = copy.deepcopy(PIPELINES)
    (directory / "README.md").write_text(render_card(config), encoding="utf-8")
