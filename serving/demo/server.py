"""Serves the page on Gradio's server, which a Space can host. A visitor's pictures are never stored."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

try:
    import gradio
    from fastapi import Request, Response
    from fastapi.concurrency import run_in_threadpool
    from fastapi.responses import HTMLResponse, PlainTextResponse
except ImportError as error:
    raise ImportError('The demo needs the demo extra: pip install ".[demo]"') from error

from .form import MAX_REQUEST_BYTES, Form, read_form
from .views import page_html, result_html

if TYPE_CHECKING:
    from ...pipeline_mvpn import MVPNPipeline

# Gradio's other routes store uploads, and fetch the URLs and serve the files that a visitor names.
# It calls `startup-events` itself as it starts, and `config` is how a host tells a Gradio app.
OPEN_PATHS = {"/", "/tag", "/config", "/gradio_api/startup-events"}


def build_server(tagger: "MVPNPipeline") -> gradio.Server:
    """`GET /` gives the page, and `POST /tag` takes its form and gives the result as HTML."""
    server, page, turn = gradio.Server(), page_html(tagger), asyncio.Lock()

    @server.middleware("http")
    async def close_other_routes(
        request: Request, go_on: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        if request.scope["path"] in OPEN_PATHS:
            return await go_on(request)
        return PlainTextResponse("There is no such page.", 404)

    @server.get("/")
    def show_page() -> Response:
        return HTMLResponse(page)

    async def result_in_turn(form: Form, request: Request) -> str:
        """The model takes one post at a time, and none that was cancelled while it waited."""
        leaving = asyncio.ensure_future(request.receive())  # After the body, only a disconnection can come.
        try:
            async with turn:
                return "" if leaving.done() else await run_in_threadpool(result_html, tagger, form)
        finally:
            leaving.cancel()

    @server.post("/tag")
    async def tag(request: Request) -> Response:
        try:
            form = read_form(await _body(request))
            html = await result_in_turn(form, request)
        except (ValueError, OSError, ImportError) as error:
            return PlainTextResponse(str(error), 400 if isinstance(error, ValueError) else 500)
        return HTMLResponse(html)

    return server


async def _body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_REQUEST_BYTES:
            raise ValueError(f"The request is past the limit of {MAX_REQUEST_BYTES:,} bytes.")
    return bytes(body)


def start(tagger: "MVPNPipeline", host: str | None, port: int | None) -> gradio.Blocks:
    """Start serving in a thread. The result has the page's `local_url`, and `close` to stop."""
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"  # `gradio.Server` has no argument for it.
    server = build_server(tagger)
    server.launch(
        server_name=host,
        server_port=port,
        quiet=True,
        share=False,
        ssr_mode=False,
        mcp_server=False,
        prevent_thread_lock=True,
    )
    return server.get_blocks()


def serve(tagger: "MVPNPipeline", host: str | None = "127.0.0.1", port: int | None = 7860) -> None:
    """Serve the page until the process is stopped. `None` leaves the address to a Space's environment."""
    running = start(tagger, host, port)
    print(f"The demo is at {running.local_url} until you press Ctrl+C.", flush=True)
    running.block_thread()
