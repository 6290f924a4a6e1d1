"""`OUTPUT.partial/`, where the results of an unfinished run wait.

Each chunk of posts becomes one file, written whole or not at all. The output appears only when every chunk
is there, so no row can be lost or doubled.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..hub.files import atomic_file, digest, write_atomically
from .writers.rows import Output

_LOCK = ".mvpn.lock"
_OUR_FILES = re.compile(r"[0-9a-f]{32}-(\d+|claimed)|\.[0-9a-f]{32}\.tmp")


def partial_folder(output: Path) -> Path:
    return output.with_name(f"{output.name}.partial")


@contextmanager
def sole_writer(output: Path) -> Iterator[None]:
    """Keep every other run away from this output. The system frees the lock if the process dies."""
    folder = partial_folder(output)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout:
        raise OSError(
            f"Another job is writing {output}. Wait for it to end, or choose another --output."
        ) from None
    try:
        with lock:
            yield
    finally:
        if {path.name for path in folder.iterdir()} <= {_LOCK}:
            with suppress(OSError):  # Another run has just begun to use it.
                (folder / _LOCK).unlink(missing_ok=True)
                folder.rmdir()


def claim_for(output: Path, other: Path) -> Path:
    """A file that says that the unfinished run on `output` wrote `other`, and so may write it again."""
    return partial_folder(output) / f"{digest(str(other.resolve()))}-claimed"


class Chunks:
    """The `count` chunks of one job. `job` is a digest of all that its results depend on."""

    def __init__(self, output: Output, job: str, count: int) -> None:
        self.output, self.count = output, count
        self._folder, self._job = partial_folder(output.path), job

    def unfinished(self) -> list[int]:
        return [number for number in range(self.count) if not self._path(number).exists()]

    def write(self, number: int, findings: bytes, part: bytes) -> None:
        write_atomically(self._path(number), findings + b"\n" + part, durable=True)

    def findings(self) -> Iterator[bytes]:
        for number in range(self.count):
            with self._path(number).open("rb") as chunk:
                yield chunk.readline()

    def finish(self) -> None:
        """Join the chunks into the output, and remove them with those of any earlier job."""
        parts = (self._path(number).read_bytes().partition(b"\n")[2] for number in range(self.count))
        with atomic_file(self.output.path, durable=True, scratch=self._folder) as joined:
            self.output.join(parts, joined)
        for path in self._folder.iterdir():
            if _OUR_FILES.fullmatch(path.name):
                path.unlink()

    def _path(self, number: int) -> Path:
        return self._folder / f"{self._job}-{number}"
