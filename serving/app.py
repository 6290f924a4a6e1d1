"""The server's routes, and the status that each kind of fault gets."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.requests import Request as HTTPRequest
from starlette.responses import Response
from starlette.routing import Route

from ..pipeline_mvpn import MVPNPipeline
from ..tagging.answers import Outcome, answer_of, tag_requests
from ..tagging.requests import Request, TooLarge, read_request
from ..vision.pictures import PictureError
from .admission import Limits, QueueUsage, refuse_web_pages
from .batcher import Scheduler
from .bodies import Answer, Refusal, Upload, check_length, parse

logger = logging.getLogger("mvpn")


class Service:
    """The Starlette app around one tagger."""

    def __init__(self, tagger: MVPNPipeline, limits: Limits, is_loopback: bool) -> None:
        self._scheduler = Scheduler(partial(tag_requests, tagger))
        self._usage = QueueUsage(limits)
        self._limits, self._is_loopback = limits, is_loopback

    def app(self) -> Starlette:
        routes = [Route("/", self._post, methods=["POST"]), Route("/health", self._health)]
        handlers: dict[int, Any] = {403: _refused, 404: _no_route, 405: _no_route}
        return Starlette(routes=routes, exception_handlers=handlers, lifespan=self._lifespan)

    @asynccontextmanager
    async def _lifespan(self, app: Starlette) -> AsyncIterator[None]:
        batching = asyncio.create_task(self._scheduler.run())
        yield
        batching.cancel()

    async def _health(self, http: HTTPRequest) -> Response:
        refuse_web_pages(http.headers, self._is_loopback)
        return Answer({"status": "ok", "queue": self._usage.used})

    async def _post(self, http: HTTPRequest) -> Response:
        upload = Upload(http.receive)
        try:
            return Answer(await self._answer(http, upload))
        except Exception as error:
            return _refusal(error, upload)
        except asyncio.CancelledError:
            return Refusal(503, "The server is stopping. Try again.", upload, {"Retry-After": "1"})

    async def _answer(self, http: HTTPRequest, upload: Upload) -> object:
        refuse_web_pages(http.headers, self._is_loopback)
        # A declared length can get a request refused at once, but only bytes that arrive take room.
        declared = int(http.headers.get("content-length", 0))
        check_length(declared)
        self._usage.check("bytes", declared)
        with self._usage.visit() as take:
            request = read_request(parse(await upload.read(take, self._limits.client_seconds)))
            take("posts", len(request.posts))
            return answer_of(request, await self._outcomes(http, request))

    async def _outcomes(self, http: HTTPRequest, request: Request) -> list[Outcome]:
        """Wait for the model. A client that leaves meanwhile gives up its place."""
        ticket = self._scheduler.submit(request)
        # After the body, only a disconnection can come.
        leaving: asyncio.Future[Any] = asyncio.ensure_future(http.receive())
        try:
            await asyncio.wait([ticket, leaving], return_when=asyncio.FIRST_COMPLETED)
            if not ticket.done():
                raise ClientDisconnect
            return ticket.result()
        finally:
            ticket.cancel()
            leaving.cancel()


def _refusal(error: Exception, upload: Upload) -> Refusal:
    match error:
        case HTTPException():
            return Refusal(error.status_code, error.detail, upload, error.headers)
        case TooLarge():
            return Refusal(413, str(error), upload)
        case PictureError():
            return Refusal(422, str(error), upload)
        case ValueError():
            return Refusal(400, str(error), upload)
        case ClientDisconnect():
            return Refusal(400, "The client left before its answer.", upload)
    logger.error("A request failed.", exc_info=error)
    return Refusal(500, "The model failed on this request. The server's log has the cause.", upload)


async def _refused(http: HTTPRequest, error: Exception) -> Response:
    return _refusal(error, Upload(http.receive))


async def _no_route(http: HTTPRequest, error: HTTPException) -> Response:
    cause = "This server has POST / and GET /health."
    return Refusal(error.status_code, cause, Upload(http.receive), error.headers)
