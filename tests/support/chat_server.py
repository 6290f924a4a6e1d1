"""A stand-in for a chat server, on loopback."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


def completion(content, finish_reason="stop"):
    content = content if isinstance(content, str | None) else json.dumps(content)
    choice = {"message": {"role": "assistant", "content": content}, "finish_reason": finish_reason}
    return 200, {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}, {}


def names(text=(), pictures=()):
    """An answer with these pairs of a name and a type. A picture's may have its number too."""
    keys = ("name", "type", "picture")
    lists = {"text": text, "pictures": pictures}
    return {key: [dict(zip(keys, entry, strict=False)) for entry in lists[key]] for key in lists}


def error(status, message, **headers):
    return (
        status,
        {"error": {"message": message}},
        {name.replace("_", "-"): headers[name] for name in headers},
    )


@contextmanager
def chat_server(respond):
    """`respond(request)` gives a status, a body and headers. `request.count` is of its `text`."""
    requests, lock = [], threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            content = body["messages"][-1]["content"]
            post = json.JSONDecoder().raw_decode(content if isinstance(content, str) else content[0]["text"])[
                0
            ]
            request = SimpleNamespace(
                body=body, content=content, post=post, text=post["text"], path=self.path
            )
            request.headers, request.time = self.headers, time.monotonic()
            with lock:
                requests.append(request)
                request.count = sum(other.text == request.text for other in requests)
            status, answer, headers = respond(request)
            with suppress(OSError):  # The client may have given up.
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                for part in [json.dumps(answer).encode()] if isinstance(answer, dict) else answer:
                    self.wfile.write(part)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}/v1", requests=requests)
        finally:
            server.shutdown()
