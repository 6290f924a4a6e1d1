"""Pictures whose URLs or paths end alike. The last part alone cannot stand for any of them."""

from collections.abc import Callable, Iterable
from functools import cached_property
from urllib.parse import unquote


def last_part(name: str) -> str:
    """What a copy of the picture is usually called."""
    return unquote(name.partition("?")[0].rpartition("/")[2])


class Namesakes:
    """Knows which last parts several of a corpus's pictures share. It reads `names` only once it is asked."""

    def __init__(self, names: Callable[[], Iterable[str]]) -> None:
        self._names = names

    def exist_for(self, name: str) -> bool:
        return hash(last_part(name)) in self._shared

    @cached_property
    def _shared(self) -> set[int]:
        first: dict[int, int] = {}  # Hashes, since a corpus may name millions.
        shared = set()
        for name in self._names():
            last = hash(last_part(name))
            if first.setdefault(last, hash(name)) != hash(name):
                shared.add(last)
        return shared
