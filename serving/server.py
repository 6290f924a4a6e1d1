"""`mvpn serve`: the endpoint handler's JSON over HTTP."""

import asyncio
import ipaddress
import socket
import sys

from PIL import Image

from ..inputs.posts import Attachment, Post
from ..pipeline_mvpn import MVPNPipeline
from ..tagging.options import TagOptions

try:
    import uvicorn
    from uvicorn.protocols.http.h11_impl import H11Protocol

    from .admission import Limits
    from .app import Service
except ModuleNotFoundError as error:
    raise ImportError('The server needs the serve extra: pip install ".[serve]"') from error

LIMITS = Limits()
SECONDS_TO_FINISH = 5  # After SIGTERM or Ctrl-C. Requests that are still open then get 503.


def serve(tagger: MVPNPipeline, host: str = "127.0.0.1", port: int = 8000, limits: Limits = LIMITS) -> None:
    """Answer `POST /` and `GET /health` until the process is interrupted.

    Args:
        tagger: What `mvpn.load` gives.
        host: The address to listen on. The server has no authentication, so the default is loopback.
        port: 0 takes any free port.
        limits: What the server holds at once, and how long it waits for a client.

    Example:
        serve(mvpn.load("runs/my-model"), port=8080)
    """
    with listen(host, port) as listener:
        server = ready_server(tagger, listener, limits)
        address, port = listener.getsockname()[:2]
        shown = f"[{address}]" if ":" in address else address
        print(f"Ready at http://{shown}:{port}", file=sys.stderr, flush=True)
        server.run([listener])


def listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise ValueError(f"A port is a number from 0 to 65535, not {port}.")
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise OSError(f"Cannot listen on {host}, port {port}: {error.strerror}") from error
    # An answer's head and body are two writes, and the second must not wait for the first to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def ready_server(tagger: MVPNPipeline, listener: socket.socket, limits: Limits) -> uvicorn.Server:
    """A server to run on `listener`, whose model has loaded all its parts."""
    _warm_up(tagger)
    is_loopback = ipaddress.ip_address(listener.getsockname()[0]).is_loopback
    config = uvicorn.Config(
        Service(tagger, limits, is_loopback).app(),
        http=_impatient_protocol(limits),
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        timeout_graceful_shutdown=SECONDS_TO_FINISH,
    )
    return uvicorn.Server(config)


def _warm_up(tagger: MVPNPipeline) -> None:
    """The vision parts load on first use, so tag one post with a picture."""
    reader = tagger.builder.reader
    opens_pictures = reader.layout.pixels or reader.parts_in_use()
    pictures = (Attachment(Image.new("RGB", (64, 64), "gray")),) if opens_pictures else ()
    list(tagger.tag([Post("Ready", pictures=pictures)], TagOptions()))


def _impatient_protocol(limits: Limits) -> type[H11Protocol]:
    class ImpatientProtocol(H11Protocol):
        """By itself, uvicorn waits for ever on a client that stalls in its headers or reads no answer."""

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self._timer = self.loop.call_later(limits.client_seconds, self._drop_if_stalled)
            if len(self.connections) > limits.connections:
                transport.abort()

        def on_response_complete(self) -> None:
            self._timer.cancel()
            self._timer = self.loop.call_later(limits.client_seconds, self._drop_if_stalled)
            super().on_response_complete()

        def connection_lost(self, exc: Exception | None) -> None:
            self._timer.cancel()
            super().connection_lost(exc)

        def _drop_if_stalled(self) -> None:
            is_servers_turn = self.cycle and not self.cycle.response_complete and not self.flow.write_paused
            if is_servers_turn:
                self._timer = self.loop.call_later(limits.client_seconds, self._drop_if_stalled)
            else:
                self.transport.abort()

    return ImpatientProtocol
