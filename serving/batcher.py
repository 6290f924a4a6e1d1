"""Gathers concurrent requests into batches, which take turns on the model."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress

from ..inputs.posts import Post
from ..tagging.answers import Outcome
from ..tagging.requests import MAX_POSTS, Request, characters_of
from .turns import Turns

# Clients that were just answered tend to come straight back. They are awaited for this share of the time
# that their batch took, because one full batch costs less than two halves.
PATIENCE = 0.1
MAX_PATIENCE_SECONDS = 0.05

# A request with more than this is large. It shares no batch, since the others would wait for its end.
FEW_PICTURES, FEW_CHARACTERS = 4, 10_000
LARGE_AT_ONCE = 3

TagRequests = Callable[[Sequence[Request]], list[list[Outcome]]]
Ticket = asyncio.Future[list[Outcome]]


class Scheduler:
    """Keeps a queue each for small texts, small requests with pictures and large requests."""

    def __init__(self, tag: TagRequests) -> None:
        turns = Turns()
        self._texts, self._pictures = (Batcher(tag, turns, most_posts=MAX_POSTS) for _ in range(2))
        self._large = Batcher(tag, turns, most_posts=0)

    def submit(self, request: Request) -> Ticket:
        posts = [post for post in request.posts if isinstance(post, Post)]
        pictures = sum(len(post.pictures) for post in posts)
        if pictures > FEW_PICTURES or sum(map(characters_of, posts)) > FEW_CHARACTERS:
            return self._large.submit(request)
        return (self._pictures if pictures else self._texts).submit(request)

    async def run(self) -> None:
        """Work until cancelled."""
        await asyncio.gather(
            *(one.run() for one in (self._texts, self._pictures, *[self._large] * LARGE_AT_ONCE))
        )


class Batcher:
    """One queue of requests. A batch holds the oldest, and as many more as keep it within `most_posts`."""

    def __init__(self, tag: TagRequests, turns: Turns, most_posts: int) -> None:
        self._tag, self._turns, self._most_posts = tag, turns, most_posts
        self._waiting: dict[Ticket, Request] = {}  # In order of arrival.
        self._arrival = asyncio.Event()

    def submit(self, request: Request) -> Ticket:
        """Queue a request. To cancel its ticket takes it out of the queue."""
        ticket: Ticket = asyncio.get_running_loop().create_future()
        ticket.add_done_callback(lambda done: self._waiting.pop(done, None))
        self._waiting[ticket] = request
        self._arrival.set()
        return ticket

    async def run(self) -> None:
        """Work on a thread of its own until cancelled. A lone client never waits for company."""
        with ThreadPoolExecutor(1, "mvpn-model") as thread:
            while True:
                await self._until_waiting(1)
                start, batch = time.monotonic(), self._next_batch()
                await self._settle(batch, thread)
                patience = min(PATIENCE * (time.monotonic() - start), MAX_PATIENCE_SECONDS)
                with suppress(TimeoutError):
                    async with asyncio.timeout(patience):
                        await self._until_waiting(len(self._waiting) + len(batch))

    async def _until_waiting(self, count: int) -> None:
        while len(self._waiting) < count:
            self._arrival.clear()
            await self._arrival.wait()

    def _next_batch(self) -> dict[Ticket, Request]:
        batch: dict[Ticket, Request] = {}
        posts = 0
        for ticket, request in list(self._waiting.items()):
            posts += len(request.posts)
            if batch and posts > self._most_posts:
                break
            batch[ticket] = self._waiting.pop(ticket)
        return batch

    async def _settle(self, batch: dict[Ticket, Request], thread: Executor) -> None:
        """Give each ticket its result. If the batch fails, each request is tried alone."""

        def tag_in_turns() -> list[list[Outcome]]:
            with self._turns.taking(is_wanted=lambda: not all(ticket.done() for ticket in batch)):
                return self._tag(list(batch.values()))

        try:
            results = await asyncio.get_running_loop().run_in_executor(thread, tag_in_turns)
        except Exception as error:
            for ticket in (ticket for ticket in batch if not ticket.done()):
                if len(batch) == 1:
                    ticket.set_exception(error)
                else:
                    await self._settle({ticket: batch[ticket]}, thread)
        else:
            for ticket, outcomes in zip(batch, results, strict=True):
                if not ticket.done():
                    ticket.set_result(outcomes)
