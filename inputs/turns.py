"""Lets a server share one model fairly: long work pauses between its bounded pieces."""

from collections.abc import Callable
from contextvars import ContextVar

on_pause: ContextVar[Callable[[], None] | None] = ContextVar("on_pause", default=None)
"""Set in a thread that takes turns. It may let others work first, or raise to end work that no one wants."""


def pause() -> None:
    """Call this between two pieces of work. Outside a server it does nothing."""
    if give_way := on_pause.get():
        give_way()
