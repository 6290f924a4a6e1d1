"""The one way to write a model into a user's folder: checked, locked and staged."""

import filecmp
import logging
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from .card import edited_card
from .code import remote_code
from .files import naming_full_disk
from .location import Location
from .manifest import CARD, CONFIG, GITIGNORE, KEPT_CARD, MANIFEST, Group, Manifest, gitignore
from .swap import WORKSPACE, Swap

logger = logging.getLogger("mvpn")

OWNER_LOCK = ".mvpn.lock"  # Held for a whole training or export. Another writer is refused.
TURN_LOCK = ".mvpn-turn.lock"  # Held for one save. Another save waits.

# With the code, what a model's files are usually called. A clash is then found before the work is done.
USUAL_FILES = (
    CONFIG,
    "model.safetensors",
    "processor_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "caption_tokenizer/tokenizer.json",
    "parts/captioner/config.json",
    "parts/clip/open_clip_config.json",
    "parts/detector/config.json",
)


@dataclass
class Draft:
    """A save in the making.

    Attributes:
        path: An empty folder to write the new files in.
        present: What MVPN has saved in the user's folder so far.
        weights: The classifier's digest of the new weights, if there are any.
        dropped: Groups of files to remove even though the draft has none in their place.
    """

    path: Path
    present: Manifest
    weights: str | None = None
    dropped: set[Group] = field(default_factory=set)

    def names(self) -> set[str]:
        """The new files, less the bookkeeping of a save that was made into the draft."""
        found = {path.relative_to(self.path).as_posix() for path in self.path.rglob("*") if path.is_file()}
        return {name for name in found if not is_bookkeeping(name)}


class ModelFolder:
    """A folder that holds a model or is to hold one, beside whatever else its owner keeps there.

    Example:
        folder = ModelFolder("runs/my-model")
        with folder.reserved(overwrite=False):  # Only around long work, so that it is refused early.
            ...
            with folder.writing() as draft:
                (draft.path / "config.json").write_text(...)
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.source = Location(os.path.abspath(path))

    def manifest(self) -> Manifest:
        return Manifest.read(self.source)

    def recover(self) -> None:
        """Put the earlier model back, if a process was killed in the middle of a save's renames."""
        if Swap(self.path).journal.exists():
            with self._lock(TURN_LOCK):  # A save that is still running ends first.
                Swap(self.path).clean_up()

    def check(self, overwrite: bool, also: Iterable[str] = ()) -> None:
        """Raise unless a whole model can be saved here. `also` names further files that it will have."""
        self._check_writable()
        self.recover()
        present = self.manifest()
        if present.has_model and not overwrite:
            raise FileExistsError(
                f"{self.path} already holds a model. Choose another folder, or pass --overwrite."
            )
        self._refuse_foreign({*USUAL_FILES, *remote_code(), *also} - present.files)

    @contextmanager
    def reserved(self, overwrite: bool, also: Iterable[str] = ()) -> Iterator[None]:
        """Check the folder, and keep every other writer out of it. This thread may still save in it."""
        if self._lock(OWNER_LOCK).is_locked:
            raise self._busy()
        with self._owned():
            self.check(overwrite, also)
            yield

    @contextmanager
    def writing(self) -> Iterator[Draft]:
        """The draft's files enter the folder together when the block ends. If it fails, none does."""
        self._create()
        swap = Swap(self.path)
        with naming_full_disk(self.path), self._lock(TURN_LOCK), self._owned():
            try:
                swap.new.mkdir(parents=True)
                draft = Draft(swap.new, self.manifest())
                yield draft
                self._commit(draft, swap)
            finally:
                swap.clean_up()

    def _commit(self, draft: Draft, swap: Swap) -> None:
        present, names = draft.present, draft.names()
        groups = {Group.of(name) for name in names} | draft.dropped
        has_model = Group.MODEL in groups
        # A file that is not MVPN's may stay if it is the same. Foreign whole weights would win over shards.
        wanted = (names | ({"model.safetensors"} if has_model else set())) - present.files
        same = {name for name in wanted if _same_file(draft.path / name, self.path / name)}
        self._refuse_foreign(wanted - same)

        stale = present.in_groups(*groups)
        manifest = Manifest(
            (present.files - stale) | names,
            draft.weights if has_model else present.weights,
            not has_model if Group.PROCESSOR in groups else present.processor_apart,
        )
        incoming = (names - same) | self._write_lists(draft, manifest)
        for name in names:  # safetensors lets only its owner read a file, whatever the umask.
            shutil.copymode(draft.path / MANIFEST, draft.path / name)
        if (draft.path / CARD).exists():
            incoming |= self._settle_card(draft)
            stale.add(KEPT_CARD)
        swap.run(incoming, set(filter(self.source.has, stale | incoming)))

    def _write_lists(self, draft: Draft, manifest: Manifest) -> set[str]:
        """Add the manifest and the `.gitignore` to the draft. Returns the names to install."""
        (draft.path / MANIFEST).write_text(manifest.to_json(), encoding="utf-8")
        present = self.source.text(GITIGNORE)
        rules = gitignore(manifest.files, present)
        if rules == present:
            return {MANIFEST}
        (draft.path / GITIGNORE).write_text(rules, encoding="utf-8", newline="\n")
        return {MANIFEST, GITIGNORE}

    def _settle_card(self, draft: Draft) -> set[str]:
        """The folder's edited card wins over the draft's. Returns the names to install."""
        edited = edited_card(self.source)
        if edited is None:
            return {CARD}
        logger.info(f"{self.path / CARD} is yours, so it stays. Check that it describes this model.")
        for name in (CARD, KEPT_CARD):
            (draft.path / name).write_text(edited, encoding="utf-8")
        return {KEPT_CARD} if edited == self.source.text(CARD) else {CARD, KEPT_CARD}

    def _refuse_foreign(self, names: set[str]) -> None:
        for name in sorted(names):
            blocked = [parent for parent in Path(name).parents if (self.path / parent).is_file()]
            if blocked or os.path.lexists(self.path / name):
                raise FileExistsError(
                    f"{self.path} holds {blocked[0] if blocked else name}, which MVPN did not write and will "
                    "not replace. Move it away, or choose another folder."
                )

    def _check_writable(self) -> None:
        nearest = next(path for path in (self.path, *self.path.absolute().parents) if os.path.exists(path))
        if not nearest.is_dir():
            raise FileExistsError(f"{nearest} is a file, and a model needs a folder.")
        if (self.path / "modeling_mvpn" / "__init__.py").exists():
            raise ValueError(f"{self.path} is MVPN's source tree. Save the model in a folder of its own.")
        try:
            with naming_full_disk(self.path), tempfile.TemporaryFile(dir=nearest):
                pass
        except OSError as error:
            if error.errno is None:
                raise
            raise PermissionError(
                f"{self.path} cannot be written: {error.strerror}. Choose another folder."
            ) from error

    def _create(self) -> None:
        self._check_writable()
        self.path.mkdir(parents=True, exist_ok=True)

    def _lock(self, name: str) -> BaseFileLock:
        """A thread may take a lock that it holds again. The system frees it when the process dies."""
        return FileLock(os.path.realpath(self.path / name), is_singleton=True)

    @contextmanager
    def _owned(self) -> Iterator[None]:
        self._create()
        lock = self._lock(OWNER_LOCK)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise self._busy() from None
        try:
            if lock.lock_counter == 1:
                Swap(self.path).clean_up()
            yield
        finally:
            lock.release()

    def _busy(self) -> OSError:
        return OSError(
            f"Another job is writing to {self.path}. Wait for it to end, or choose another folder."
        )


def is_bookkeeping(name: str) -> bool:
    """Whether saving makes a file of this name beside those that the manifest lists."""
    names = (MANIFEST, GITIGNORE, CARD, KEPT_CARD, OWNER_LOCK, TURN_LOCK, WORKSPACE)
    return name.partition("/")[0] in names


def _same_file(first: Path, second: Path) -> bool:
    return first.is_file() and second.is_file() and filecmp.cmp(first, second, shallow=False)
