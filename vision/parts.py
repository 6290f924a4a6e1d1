"""A pretrained model that the processor owns: stored as id, revision and settings, loaded on first use."""

import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
import transformers
from huggingface_hub import HfApi, snapshot_download
from huggingface_hub.errors import RevisionResolutionError

logger = logging.getLogger("mvpn")

BUNDLE_FOLDER = "parts"


def load_pretrained(loader: Any, source: str, revision: str | None = None, **hub_options: Any) -> Any:
    """A stock model in fp32. Missing weights are an error; unused ones go unreported."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        options = {"revision": revision, "dtype": torch.float32, "trust_remote_code": False}
        # Hub kernels would be fetched at first use on a GPU, which may have no network.
        model, report = loader.from_pretrained(
            source, output_loading_info=True, use_kernels=False, **options, **hub_options
        )
    finally:
        transformers.logging.set_verbosity(verbosity)
    if missing := [key for key in report["missing_keys"] if "pooler" not in key and "num_batches" not in key]:
        raise ValueError(f"it lacks weights such as {min(missing)}.")
    return model


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def naming_failures(role: str, source: str, remedy: str = "") -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, RuntimeError, ImportError) as error:
        cause = str(error).strip().split("\n")[0]
        raise OSError(f"Cannot load the {role} {source}: {cause}\n{remedy}".strip()) from error


@dataclass
class Part:
    """A detector, a captioner, CLIP or OCR.

    Attributes:
        id: A Hub id or a local folder. For a bundled part, its folder within the model's repository.
        revision: The commit that a Hub part is pinned to.
        bundled: Whether the weights travel with the model.
    """

    role: ClassVar[str]
    remedy: ClassVar[str] = (
        "Name another with --captioner or --clip. `--preset lite` and `base` need neither."
    )

    id: str
    revision: str | None = None
    bundled: bool = False

    def __post_init__(self) -> None:
        self.device, self.dtype = torch.device("cpu"), torch.float32
        # Where bundled weights lie: the model's folder or Hub id, its subfolder, and Hub options.
        self.repository: tuple[str, str, dict[str, Any]] = ("", "", {})
        # How to download, for `load` to pass on: `cache_dir`, `local_files_only`, `token`, `force_download`.
        self.hub_options: dict[str, Any] = {}
        self._placed: tuple[torch.device, torch.dtype] | None = None
        self._loaded: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_loaded": None}

    @classmethod
    def from_stored(cls, values: dict[str, Any]) -> Self:
        """The part with the settings that `store` gave, in this release or an earlier one."""
        return cls(**values)

    @property
    def decoded_side(self) -> int:
        """The least side at which it wants pictures decoded."""
        return getattr(self, "size", 0)

    def belong_to(self, place: str, subfolder: str, options: dict[str, Any]) -> None:
        """Note where the model was loaded from, and how. Its revision is not that of a Hub part."""
        self.repository = (place, subfolder, options)
        self.hub_options = {name: value for name, value in options.items() if name != "revision"}

    def load(self, source: str, revision: str | None) -> tuple[Any, ...]:
        """The network, followed by its preprocessors."""
        raise NotImplementedError

    def write(self, folder: Path) -> None:
        for item in self.loaded() if self.dtype == torch.float32 else self._fresh():  # Never rounded.
            item.save_pretrained(folder)

    @property
    def is_local(self) -> bool:
        return self.bundled or os.path.isdir(self.id)

    def source(self) -> str:
        """The Hub id or folder to load from."""
        return self.bundled_folder(self.id) if self.bundled else self.id

    def bundled_folder(self, name: str) -> str:
        """A folder of the model's repository, on this machine."""
        repository, subfolder, options = self.repository
        folder = f"{subfolder}/{name}".lstrip("/")
        if not os.path.isdir(repository):
            repository = snapshot_download(repository, allow_patterns=f"{folder}/*", **options)
        return os.path.join(repository, folder)

    def fingerprint(self) -> dict[str, Any]:
        """All that the part's results depend on. A local part counts by its content, wherever it lies."""
        if not self.is_local:
            return asdict(self)
        files = sorted(filter(Path.is_file, Path(self.source()).iterdir()))
        return asdict(self) | {"id": list(map(file_digest, files))}

    def loaded(self) -> tuple[Any, ...]:
        """What `load` gives, with the network on `device` and in `dtype`."""
        if self._loaded is None or (self._placed and self._placed[1] != self.dtype):
            self._loaded, self._placed = self._fresh(), None
        if self._placed != (self.device, self.dtype):
            with torch.inference_mode(False):
                self._loaded[0].to(self.dtype).to(self.device)
            self._placed = (self.device, self.dtype)
        return self._loaded

    def unload(self) -> None:
        self._loaded = None

    def _fresh(self) -> tuple[Any, ...]:
        # Loading must not move the random state of a training run, or make inference-only weights.
        with (
            naming_failures(self.role, self.id, self.remedy),
            torch.random.fork_rng([]),
            torch.inference_mode(False),
        ):
            network, *rest = self.load(self.source(), self.revision)
        return network.eval().requires_grad_(False), *rest

    def pin(self) -> None:
        """Fix a Hub part at its present commit, so that a later upload there cannot change results."""
        if self.revision is None and not self.is_local:
            options = {name: value for name, value in self.hub_options.items() if name != "force_download"}
            try:
                self.revision = HfApi().resolve_revision(self.id, **options).resolved
            except (OSError, ValueError, RevisionResolutionError):
                logger.warning(f"The {self.role} {self.id} cannot be reached, so its revision is not pinned.")

    def store(self, directory: Path, bundle: bool) -> dict[str, Any]:
        """Write any weights into the draft `directory`, and return the settings to save.

        A local part is always bundled: its path means nothing elsewhere.
        """
        if not (bundle or self.is_local):
            return asdict(self)
        name = f"{BUNDLE_FOLDER}/{self.role}"
        self.write(directory / name)
        return asdict(self) | {"id": name, "revision": None, "bundled": True}
