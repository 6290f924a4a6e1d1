"""Threads that use the model one at a time, in the order in which they asked."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..inputs.turns import on_pause

TURN_SECONDS = 0.25  # A turn ends at the first pause after this. Most requests need only one.


class Abandoned(Exception):
    """No client waits for this work any more."""


class Turns:
    """A fair lock, which its holder hands on whenever its work pauses and its time is up."""

    def __init__(self) -> None:
        self._line: deque[int] = deque()  # Threads. The first has the turn.
        self._moved = threading.Condition()
        self._turn_began = 0.0

    @contextmanager
    def taking(self, is_wanted: Callable[[], bool]) -> Iterator[None]:
        """Run a block in turns. Once `is_wanted` is false, its next pause raises `Abandoned`."""

        def give_way() -> None:
            if time.monotonic() - self._turn_began >= TURN_SECONDS:
                self._leave()
                self._wait_in_line()
            if not is_wanted():
                raise Abandoned

        self._wait_in_line()
        token = on_pause.set(give_way)
        try:
            yield
        finally:
            on_pause.reset(token)
            self._leave()

    def _wait_in_line(self) -> None:
        thread = threading.get_ident()
        with self._moved:
            self._line.append(thread)
            self._moved.wait_for(lambda: self._line[0] == thread)
        self._turn_began = time.monotonic()

    def _leave(self) -> None:
        with self._moved:
            self._line.popleft()
            self._moved.notify_all()
