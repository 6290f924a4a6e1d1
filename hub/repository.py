"""How the model loads, saves and pushes: every saved model is a complete Hub repository."""

import copy
import logging
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from huggingface_hub import CommitInfo

from ..configuration_mvpn import MVPNConfig, pipelines
from .card import edited_card, render_card
from .code import MODEL_AUTO_MAP, PROCESSOR_AUTO_MAP, write_code
from .folder import Draft, ModelFolder
from .location import Location, hub_options
from .manifest import CARD, MANIFEST, Group
from .processor_files import ProcessorFiles
from .upload import PushOptions, upload_model

if TYPE_CHECKING:
    from ..modeling_mvpn.classifier import Classifier
    from ..processing_mvpn import MVPNProcessor

logger = logging.getLogger("mvpn")


@dataclass(frozen=True)
class SavedCopy:
    """A place that a model was loaded from or saved to.

    Attributes:
        weights: The classifier's digest at that time.
        stamp: What the folder's manifest then said of its weights.
    """

    source: Location
    weights: str
    stamp: str | None

    @classmethod
    def of(cls, source: Location, model: "RepositoryMixin") -> "SavedCopy":
        return cls(source, model.classifier.digest(), _stamp(source))

    def is_intact(self) -> bool:
        """Whether no other weights have been saved there since."""
        return _stamp(self.source) == self.stamp


def _stamp(source: Location) -> str | None:
    return source.values(MANIFEST).get("weights") if source.folder else None


class RepositoryMixin:
    """Goes before `PreTrainedModel` in the bases of `MVPNForTokenClassification`."""

    config: MVPNConfig
    check_fit: Callable[[], None]
    if TYPE_CHECKING:  # transformers evaluates a model's annotations.
        classifier: "Classifier"
    _origin: SavedCopy | None = None
    _saved: tuple[SavedCopy, ...] = ()

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """Load a PyTorch model. `mvpn.load` also takes exports and stock models.

        Args:
            pretrained_model_name_or_path: A folder or a Hub id.
            args, kwargs: Those of any transformers model, and values of `MVPNConfig` to change. With another
                `id2label`, known labels keep their weights and others start anew.

        Returns:
            The model, in eval mode.

        Example:
            labels = dict(enumerate(["O", "B-PER", "I-PER", "B-PET", "I-PET"]))
            for_pets = mvpn.MVPNForTokenClassification.from_pretrained("runs/my-model", id2label=labels)
        """
        source, options = os.fspath(pretrained_model_name_or_path), hub_options(kwargs)
        ModelFolder(source).recover()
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
        kwargs.setdefault("use_kernels", False)  # On a GPU, `model.train()` would fetch them from the Hub.

        loaded = super().from_pretrained(source, *args, **kwargs)  # type: ignore[misc]
        model = loaded[0] if isinstance(loaded, tuple) else loaded
        model.freeze()
        model._origin = SavedCopy.of(Location.of(source, **options), model)
        if labels != stored.labels:
            model.set_labels(labels)
            if new := [label for label in labels if label not in stored.labels]:
                logger.warning(f"These labels are new to the model and need training: {', '.join(new)}.")
            if lost := [name for name in stored.entity_types if name not in model.config.entity_types]:
                logger.warning(
                    f"id2label lacks these types, which the model no longer finds: {', '.join(lost)}."
                )
        return loaded

    def save_pretrained(
        self,
        save_directory: str | os.PathLike[str],
        is_main_process: bool = True,
        processor: "MVPNProcessor | None" = None,
        bundle: bool = False,
        **kwargs: Any,
    ) -> None:
        """Save weights, config, processor, code and card, in place of any MVPN model in the folder.

        Args:
            save_directory: The folder. Files there that MVPN did not write stay.
            is_main_process: Among several processes, whether this is the one that writes.
            processor: By default the one that the model was loaded with, unless one was saved here for it.
            bundle: Also save the weights of the processor's vision parts, for offline use.
            kwargs: Those of any transformers model, such as `max_shard_size`.

        Example:
            model.save_pretrained("runs/copy")
        """
        if kwargs.pop("push_to_hub", False):
            raise ValueError("Use model.push_to_hub(repo_id), which uploads the model's own files only.")
        save_weights = super().save_pretrained  # type: ignore[misc]
        if not self.should_save_on_this_rank(is_main_process):  # type: ignore[attr-defined]
            save_weights(save_directory, is_main_process=False, **kwargs)  # It may have shards to hand over.
            return
        self.check_fit()
        weights = self.classifier.digest()
        if self.config.run and self.config.run.get("weights") != weights:
            base_model = self.config.run.get("base_model")  # The rest of the record is of other weights.
            self.config.run = {"base_model": base_model} if base_model else None
        folder = ModelFolder(save_directory)
        with folder.writing() as draft:
            draft.weights = weights
            files = processor or self._default_processor(folder, draft, bundle)
            if files is not None:
                files.for_config(self.config).save_pretrained(draft.path, bundle=bundle)
            write_repository(draft.path, self.config, self._edited_card(weights))
            save_weights(draft.path, **kwargs)
        others = (saved for saved in self._saved if saved.source != folder.source)
        self._saved = (*others, SavedCopy.of(folder.source, self))

    def push_to_hub(
        self,
        repo_id: str,
        processor: "MVPNProcessor | None" = None,
        bundle: bool = False,
        max_shard_size: Any = "50GB",
        **options: Any,
    ) -> CommitInfo:
        """Upload all that `save_pretrained` writes, in one commit.

        Args:
            repo_id: `owner/name` on the Hub. The repository is created if need be.
            processor, bundle, max_shard_size: As in `save_pretrained`.
            options: `private`, `token`, `revision`, `commit_message`, `commit_description`, `create_pr`,
                `parent_commit`, `tags` (added to the card's) and `card` (a text for `README.md`).

        Returns:
            The commit, with its `commit_url`.

        Example:
            model.push_to_hub("your-name/my-model", private=True, tags=["sport"])
        """
        PushOptions(**options)  # A wrong argument should not wait until the model is written.
        with tempfile.TemporaryDirectory() as folder:
            self.save_pretrained(folder, processor=processor, bundle=bundle, max_shard_size=max_shard_size)
            return upload_model(folder, repo_id, **options)

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = None) -> None:
        """Do nothing: `save_pretrained` always writes the code."""

    def _saved_copies(self) -> list[SavedCopy]:
        """The latest first."""
        return [*reversed(self._saved), *([self._origin] if self._origin else [])]

    def _lives_at(self, source: Location) -> bool:
        """Whether the weights at `source` are this model's, as they are now or were earlier."""
        place = source.folder or source.place
        return any(
            (saved.source.folder or saved.source.place) == place and saved.is_intact()
            for saved in self._saved_copies()
        )

    def _default_processor(self, folder: ModelFolder, draft: Draft, bundle: bool) -> ProcessorFiles | None:
        """The processor to save when none is given. With `None`, the folder's own stays or is dropped."""
        present = draft.present
        origin = self._origin.source if self._origin and self._lives_at(self._origin.source) else None
        is_meant_for_it = (
            not present.has_model
            or self._lives_at(folder.source)
            or (present.processor_apart and origin is None)  # Saved just before a new model.
        )
        if present.in_groups(Group.PROCESSOR) and is_meant_for_it:
            return ProcessorFiles.read(folder.source) if bundle else None
        draft.dropped.add(Group.PROCESSOR)
        if origin is not None:
            with suppress(OSError):
                return ProcessorFiles.read(origin)
        if self._origin:
            logger.warning(
                f"{self._origin.source.place} has no processor of this model; save one in {folder.path}."
            )
        return None

    def _edited_card(self, weights: str) -> str | None:
        """The card that its owner wrote for these weights. A model trained further gets a new one."""
        for saved in self._saved_copies():
            with suppress(OSError):  # A repository out of reach must not stop a save.
                if saved.weights == weights and saved.is_intact() and (card := edited_card(saved.source)):
                    return card
        return None


def write_repository(directory: Path, config: MVPNConfig, card: str | None = None) -> None:
    """Write the code and the card into a draft, and point `config` at that code."""
    write_code(directory)
    config.auto_map = MODEL_AUTO_MAP | PROCESSOR_AUTO_MAP
    config.custom_pipelines = pipelines()
    (directory / CARD).write_text(card or render_card(config), encoding="utf-8")
