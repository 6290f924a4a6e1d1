"""The output folder of a training run: what may be overwritten, and where to resume."""

import json
import re
import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from transformers import TrainingArguments

from ..hub.files import naming_full_disk, write_atomically
from ..hub.folder import ModelFolder, is_bookkeeping
from ..hub.location import Location

MARKER = "unfinished_run.json"
REMOVED = ".mvpn-removed"
TRAINER_FILES = re.compile(
    r"(optimizer|scheduler|scaler)\.(pt|bin)|rng_state(_\d+)?\.pth|trainer_state\.json|training_args\.bin"
    r"|best_weights\.safetensors|\.\w+\.tmp"
)


class RunFolder:
    """While a run is unfinished, a marker in its folder holds the digest of its settings and data.

    Every process of a run does the same; only the first one locks the folder and changes it:

        with RunFolder(path, overwrite) as folder:  # Refuses what it can at once.
            resumed = folder.claim(run, args)  # Before the long work.
            folder.begin()  # Before the first checkpoint.
            folder.finish(keep_checkpoints)  # Once the model is saved.
    """

    def __init__(self, path: str | Path, overwrite: bool) -> None:
        self.path, self.overwrite = Path(path), overwrite
        self._folder, self._held = ModelFolder(path), ExitStack()
        self._run, self._is_first = "", False
        self._resumed: Path | None = None
        self._folder.check(overwrite or (self.path / MARKER).exists())
        self.checkpoints()

    def __enter__(self) -> Self:
        self._held.enter_context(naming_full_disk(self.path))
        return self

    def __exit__(self, *error: Any) -> None:
        self._held.__exit__(*error)

    def claim(self, run: str, args: TrainingArguments) -> Path | None:
        """Take the folder for the run with this digest and these `TrainingArguments`.

        Returns the checkpoint to resume from: the one that `args` names, or the same run's last whole one.
        """
        named = Path(args.resume_from_checkpoint) if args.resume_from_checkpoint else None
        if named and not _is_whole(named):
            raise FileNotFoundError(
                f"{named} is no whole checkpoint. --resume-from-checkpoint takes a checkpoint-N folder."
            )
        self._run, self._is_first = run, args.process_index == 0
        if self._is_first:
            self._held.enter_context(self._folder.reserved(overwrite=True))
        whole = list(filter(_is_whole, self.checkpoints()))
        is_same_run = self._folder.source.values(MARKER).get("run") == run
        self._resumed = named or (whole[-1] if whole and is_same_run else None)
        if not (self.overwrite or is_same_run):
            if whole and not self._resumes_here():
                raise FileExistsError(
                    f"{self.path} holds the checkpoints of a run with other settings or data. Repeat that "
                    "command to resume it, or pass --overwrite."
                )
            self._folder.check(overwrite=False)
        return self._resumed

    def begin(self) -> None:
        """Mark the run as unfinished, and remove half-written checkpoints and those of other runs."""
        if self._is_first:
            for checkpoint in self.checkpoints():
                if not (self._resumes_here() and _is_whole(checkpoint)):
                    _remove(checkpoint)
            write_atomically(self.path / MARKER, json.dumps({"run": self._run}).encode())

    def finish(self, keep_checkpoints: bool) -> None:
        if self._is_first:
            (self.path / MARKER).unlink()
            for checkpoint in [] if keep_checkpoints else filter(_is_ours, self.path.glob("checkpoint-*")):
                _remove(checkpoint)

    def checkpoints(self) -> list[Path]:
        """Oldest first. Trainer deletes old folders of this name, so one that is not MVPN's is an error."""
        found = [path for path in self.path.glob("checkpoint-*") if path.is_dir()]
        if foreign := [path for path in found if not _is_ours(path)]:
            raise FileExistsError(
                f"{foreign[0]} is not MVPN's checkpoint alone, and training could delete it. Move it away, "
                "or choose another folder."
            )
        return sorted(found, key=lambda path: int(path.name.partition("-")[2]))

    def _resumes_here(self) -> bool:
        return self._resumed is not None and self._resumed.resolve().parent == self.path.resolve()


def _is_whole(checkpoint: Path) -> bool:
    """Trainer writes its state last."""
    return bool(Location(str(checkpoint.absolute())).values("trainer_state.json"))


def _is_ours(checkpoint: Path) -> bool:
    """Whether a checkpoint, whole or not, holds only an MVPN model's files and Trainer's state."""
    if (
        checkpoint.is_symlink()
        or checkpoint.is_file()
        or not re.fullmatch(r"checkpoint-\d+", checkpoint.name)
    ):
        return False
    ModelFolder(checkpoint).recover()  # Half of a model's files would not be recognised.
    names = [path.relative_to(checkpoint).as_posix() for path in checkpoint.rglob("*") if path.is_file()]
    others = set(names) - ModelFolder(checkpoint).manifest().files
    return all(is_bookkeeping(name) or TRAINER_FILES.fullmatch(name) or _is_litter(name) for name in others)


def _is_litter(name: str) -> bool:
    """What a file browser or Python leaves in a folder that it has only read."""
    return name.endswith((".DS_Store", "Thumbs.db", ".pyc"))


def _remove(checkpoint: Path) -> None:
    """Only for one that `_is_ours`. It is renamed first: half of it would not be recognised later."""
    removed = checkpoint.with_name(REMOVED)
    shutil.rmtree(removed, ignore_errors=True)
    shutil.rmtree(checkpoint.rename(removed))
