"""Which requests the server takes in: none from a web page, and no more than it has room for."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException

Unit = Literal["requests", "posts", "bytes"]
Take = Callable[[Unit, int], None]

# No one else's DNS can give a web page one of these hosts: `localhost`, or an address.
_LOCAL_HOST = re.compile(r"(localhost|[0-9.]+|\[[0-9a-f:.]+\])(:[0-9]+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Limits:
    """What the server holds at once, from a request's first byte to its answer.

    Attributes:
        client_seconds: How long a client may take over its headers, over its body, and to read its answer.
    """

    requests: int = 256
    posts: int = 2048
    bytes: int = 200_000_000
    connections: int = 1000
    client_seconds: float = 30


class QueueUsage:
    """Counts what is in the server. Only the event loop uses it."""

    def __init__(self, limits: Limits) -> None:
        self.size: dict[Unit, int] = {
            "requests": limits.requests,
            "posts": limits.posts,
            "bytes": limits.bytes,
        }
        self.used: Counter[Unit] = Counter(dict.fromkeys(self.size, 0))

    def check(self, unit: Unit, count: int) -> None:
        if self.used[unit] + count > self.size[unit]:
            message = f"The server is busy: its queue is limited to {self.size[unit]:,} {unit}. Try again."
            raise HTTPException(503, message, {"Retry-After": "1"})

    @contextmanager
    def visit(self) -> Iterator[Take]:
        """One request's stay. Gives a function that takes room or refuses; all is given back at the end."""
        taken: Counter[Unit] = Counter()

        def take(unit: Unit, count: int) -> None:
            self.check(unit, count)
            self.used[unit] += count
            taken[unit] += count

        try:
            take("requests", 1)
            yield take
        finally:
            self.used.subtract(taken)


def refuse_web_pages(headers: Headers, is_loopback: bool) -> None:
    """Any page that the user has open can make the browser send requests, also to loopback.

    A browser puts `Origin` on every POST, whatever its content type, and other clients don't. A page that
    has pointed its own name at loopback (DNS rebinding) sends no `Origin` with a GET, but shows in `Host`.
    """
    if "origin" in headers:
        raise HTTPException(403, "This server answers no web page, and the request has an Origin header.")
    if is_loopback and not _LOCAL_HOST.fullmatch(headers.get("host", "localhost")):
        raise HTTPException(403, "This server is on loopback, so the Host header is localhost or an address.")
