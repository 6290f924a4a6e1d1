"""The bodies of the server's requests and answers."""

import asyncio
import json
from collections.abc import Mapping
from contextlib import suppress

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from ..inputs.nesting import TooDeep
from ..tagging.requests import FORM, MAX_DEPTH, MAX_REQUEST_BYTES, MAX_VALUES, TooLarge
from .admission import Take

LINGER_SECONDS = 5


class Upload:
    """A request's body, as it streams in."""

    def __init__(self, receive: Receive) -> None:
        self._receive = receive
        self._is_over = False

    async def read(self, take: Take, seconds: float) -> bytearray:
        """The whole body. Each chunk must find room before it is kept."""
        body = bytearray()
        try:
            async with asyncio.timeout(seconds):
                while not self._is_over:
                    chunk = await self._chunk()
                    check_length(len(body) + len(chunk))
                    take("bytes", len(chunk))
                    body += chunk
        except TimeoutError:
            message = f"The request's body did not arrive within {seconds:g} seconds."
            self._is_over = True
            raise HTTPException(408, message, {"Connection": "close"}) from None
        return body

    async def discard(self) -> None:
        with suppress(TimeoutError, ClientDisconnect):
            async with asyncio.timeout(LINGER_SECONDS):
                while not self._is_over:
                    await self._chunk()

    async def _chunk(self) -> bytes:
        message = await self._receive()
        self._is_over = not message.get("more_body")
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        return message.get("body", b"")


def check_length(length: int) -> None:
    if length > MAX_REQUEST_BYTES:
        raise TooLarge(length, "bytes or more", MAX_REQUEST_BYTES)


def parse(body: bytearray) -> object:
    """The body as JSON, whatever type the client declared: `curl -d` calls it a form."""
    # Once parsed, a body of tiny values takes twenty times its size, so they are counted first.
    if (marks := sum(map(body.count, b",[{"))) > MAX_VALUES:
        raise TooLarge(marks, "commas and brackets", MAX_VALUES)
    try:
        return json.loads(body)
    except RecursionError:
        raise TooDeep(MAX_DEPTH) from None
    except ValueError as error:
        raise ValueError(f"The body is not JSON: {error}. {FORM}") from None


class Answer(JSONResponse):
    """A JSON body that may hold any text of a request."""

    def render(self, content: object) -> bytes:
        """A lone surrogate has no UTF-8. Python's escape for it is also JSON's."""
        return json.dumps(content, ensure_ascii=False, allow_nan=False).encode(errors="backslashreplace")


class Refusal(Answer):
    """Goes out at once. What the client still sends is then thrown away: many clients read nothing until they
    have sent all, and on a closed connection they would see a broken pipe in place of the cause."""

    def __init__(
        self, status: int, cause: str, upload: Upload, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__({"error": cause}, status, headers)
        self._upload = upload

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        await send({"type": "http.response.body", "body": self.body, "more_body": True})
        await self._upload.discard()
        await send({"type": "http.response.body"})
