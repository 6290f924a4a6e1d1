"""Gathers concurrent requests into batches, which one thread takes through the model."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import suppress

from ..tagging.answers import Outcome
from ..tagging.requests import MAX_POSTS, Request

# Clients that were just answered tend to come straight back. They are awaited for this share of the time
# that their batch took, because one full batch costs less than two halves.
PATIENCE = 0.1
MAX_PATIENCE_SECONDS = 0.05

TagRequests = Callable[[Sequence[Request]], list[list[Outcome]]]
Ticket = asyncio.Future[list[Outcome]]


class Batcher:
    def __init__(self, tag: TagRequests, model_thread: Executor) -> None:
        self._tag, self._model_thread = tag, model_thread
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
        """Work until cancelled. A lone client never waits for company."""
        while True:
            await self._until_waiting(1)
            start = time.monotonic()
            answered = await self._settle(self._next_batch())
            with suppress(TimeoutError):
                async with asyncio.timeout(min(PATIENCE * (time.monotonic() - start), MAX_PATIENCE_SECONDS)):
                    await self._until_waiting(len(self._waiting) + answered)

    async def _until_waiting(self, count: int) -> None:
        while len(self._waiting) < count:
            self._arrival.clear()
            await self._arrival.wait()

    def _next_batch(self) -> dict[Ticket, Request]:
        """The oldest requests, with no more posts in all than one request may have."""
        batch, posts = {}, 0
        for ticket, request in list(self._waiting.items()):
            posts += len(request.posts)
            if posts > MAX_POSTS:
                break
            batch[ticket] = self._waiting.pop(ticket)
        return batch

    async def _settle(self, batch: dict[Ticket, Request]) -> int:
        """Give each ticket its result, and count them. If the batch fails, each request is tried alone."""
        loop = asyncio.get_running_loop()
        try:
            results = await loop.run_in_executor(self._model_thread, self._tag, list(batch.values()))
        except Exception as error:
            for ticket in (ticket for ticket in batch if not ticket.done()):
                if len(batch) == 1:
                    ticket.set_exception(error)
                else:
                    await self._settle({ticket: batch[ticket]})
        else:
            for ticket, outcomes in zip(batch, results, strict=True):
                if not ticket.done():
                    ticket.set_result(outcomes)
        return len(batch)
