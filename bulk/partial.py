"""`OUTPUT.partial/`, where the results of an unfinished run wait.

Each chunk of posts becomes one file, written whole or not at all. The output appears only when every chunk
is there, so no row can be lost or doubled.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..hub.files import atomic_file, write_atomically
from .tally import Tally
from .writers.rows import Output

_LOCK = ".mvpn.lock"
_OUR_FILES = re.compile(r"[0-9a-f]{32}-\d+|\.[0-9a-f]{32}\.tmp")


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


class Chunks:
    """The `count` chunks of one job. `job` is a digest of all that its results depend on."""

    def __init__(self, output: Output, job: str, count: int) -> None:
        self.output, self.count = output, count
        self._folder, self._job = partial_folder(output.path), job

    def unfinished(self) -> list[int]:
        return [number for number in range(self.count) if not self._path(number).exists()]

    def write(self, number: int, tally: Tally, part: bytes) -> None:
        write_atomically(self._path(number), f"{tally.to_json()}\n".encode() + part, durable=True)

    def finish(self) -> Tally:
        """Join the chunks into the output, and remove them with those of any earlier job."""
        tally = Tally()

        def parts() -> Iterator[bytes]:
            for number in range(self.count):
                with self._path(number).open("rb") as chunk:
                    tally.add_json(chunk.readline())
                    yield chunk.read()

        with atomic_file(self.output.path, durable=True, scratch=self._folder) as joined:
            self.output.join(parts(), joined)
        for path in self._folder.iterdir():
            if _OUR_FILES.fullmatch(path.name):
                path.unlink()
        return tally

    def _path(self, number: int) -> Path:
        return self._folder / f"{self._job}-{number}"
