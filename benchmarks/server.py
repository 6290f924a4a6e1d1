"""The server against the pipeline, on the same posts; then its refusals and its memory past its limits.

It starts the server itself, on a free port of loopback. Needs the serve extra and psutil.

    python benchmarks/server.py MODEL --texts TWEETS --pictures PHOTOS
"""

import base64
import json
import math
import statistics
import subprocess
import sys
import threading
import time
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path
from typing import Any

import psutil

import mvpn
from mvpn.corpora.corpus import Corpus
from mvpn.serving.server import LIMITS
from mvpn.tagging.requests import MAX_REQUEST_BYTES

SERVE = "import sys, mvpn, mvpn.serving.server as s; s.serve(mvpn.load(sys.argv[1], sys.argv[2]), port=0)"
MEGABYTE = 1_000_000

Entities = list[dict[str, Any]]


class Server:
    def __init__(self, port: int, pid: int) -> None:
        self.port, self.process = port, psutil.Process(pid)

    def connect(self) -> "closing[HTTPConnection]":
        return closing(HTTPConnection("127.0.0.1", self.port, timeout=600))

    def megabytes(self) -> float:
        return self.process.memory_info().rss / MEGABYTE

    def wait_for(self, unit: str, count: int) -> None:
        for _ in range(1000):
            with self.connect() as connection:
                connection.request("GET", "/health")
                if json.load(connection.getresponse())["queue"][unit] == count:
                    return
            time.sleep(0.01)
        raise TimeoutError(f"The queue never held {count} {unit}.")


@contextmanager
def started(model: str, device: str) -> Iterator[Server]:
    # Without -P, modules in the working folder would hide installed ones.
    command = [sys.executable, "-P", "-c", SERVE, model, device]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = []
            for line in process.stderr:
                if line.startswith("Ready at"):
                    break
                said.append(line)
            else:
                raise RuntimeError(f"The server did not start:\n{''.join(said)}")
            threading.Thread(target=sys.stderr.writelines, args=(process.stderr,), daemon=True).start()
            yield Server(int(line.rpartition(":")[2]), process.pid)
        finally:
            process.terminate()


def ask_together(server: Server, bodies: list[bytes], clients: int) -> list[Entities]:
    """Each client keeps one connection, and sends its next post when it has its answer."""
    answers: list[Entities] = [[] for _ in bodies]

    def client(first: int) -> None:
        with server.connect() as connection:
            for index in range(first, len(bodies), clients):
                connection.request("POST", "/", bodies[index])
                response = connection.getresponse()
                answers[index] = json.load(response)
                if response.status != 200:
                    raise RuntimeError(f"Post {index} got {response.status}: {answers[index]}")

    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(client, range(clients)))
    return answers


def timed(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result


def agree(found: Entities, expected: Entities) -> bool:
    return len(found) == len(expected) and all(
        a | {"score": 0} == b | {"score": 0} and math.isclose(a["score"], b["score"], abs_tol=0.01)
        for a, b in zip(found, expected, strict=True)
    )


def as_body(inputs: Any, **parameters: Any) -> bytes:
    request = {"inputs": inputs, "parameters": parameters}
    return json.dumps(request, default=lambda data: base64.b64encode(data).decode()).encode()


def compare(tagger: Any, server: Server, posts: list[dict[str, Any]], clients: int, rounds: int) -> str:
    """A table row. The two take turns, so that both meet the same noise."""
    bodies = list(map(as_body, posts))
    tagger(posts[:8])
    ask_together(server, bodies[:8], clients)
    direct, served, right = [], [], 0
    for _ in range(rounds):
        seconds, expected = timed(tagger, posts)
        direct.append(len(posts) / seconds)
        seconds, found = timed(ask_together, server, bodies, clients)
        served.append(len(posts) / seconds)
        right += sum(map(agree, found, expected))
    shares = [a / b for a, b in zip(served, direct, strict=True)]
    return (
        f"{statistics.median(direct):.1f} | {statistics.median(served):.1f} | "
        f"{statistics.median(shares):.0%} ({min(shares):.0%} to {max(shares):.0%}) | "
        f"{right} of {rounds * len(posts)} | {sum(map(bool, expected))} of {len(posts)}"
    )


def refusals(
    server: Server, body: Callable[[], Any], count: int, headers: dict[str, str] | None = None
) -> str:
    """A table row. The memory is the server's, after the first refusal, halfway and at the end."""

    def ask() -> int:
        with server.connect() as connection:
            connection.request("POST", "/", body(), headers or {})
            return connection.getresponse().status

    times, statuses, memory = [], Counter(), []
    for _ in range(count):
        seconds, status = timed(ask)
        times.append(seconds * 1000)
        statuses[status] += 1
        memory.append(server.megabytes())
    counts = ", ".join(f"{n} x {status}" for status, n in statuses.items())
    return (
        f"{counts} | {statistics.median(times):.1f} | "
        f"{max(times):.1f} | {memory[0]:.0f}, {memory[count // 2]:.0f}, {memory[-1]:.0f}"
    )


@contextmanager
def filled(server: Server, requests: int, bytes_each: int) -> Iterator[None]:
    """Fill the queue with uploads that lack their last byte."""
    with ExitStack() as stack:
        for _ in range(requests):
            connection = stack.enter_context(server.connect())
            connection.request("POST", "/", b" " * bytes_each, {"Content-Length": str(bytes_each + 1)})
        server.wait_for("bytes", requests * bytes_each)
        yield
    server.wait_for("requests", 0)


def past_the_limits(server: Server, count: int) -> None:
    megabyte, too_many = b" " * MEGABYTE, json.dumps({"inputs": ["a"] * 1000})
    print(f"\nThe server holds {server.megabytes():.0f} MB.\n")
    print("| Request | Statuses | Median ms | Most ms | MB: first, halfway, last |\n|---|---|---|---|---|")
    declared = {"Content-Length": str(10 * MAX_REQUEST_BYTES)}
    print(f"| Declares 1 GB | {refusals(server, lambda: None, count, declared)} |")
    print(f"| Streams 150 MB, no length | {refusals(server, lambda: [megabyte] * 150, 6)} |")
    print(f"| 1,000 posts | {refusals(server, lambda: too_many, count)} |")
    print(f"| Nested 2,000 deep | {refusals(server, lambda: '[' * 2000 + ']' * 2000, count)} |")
    print(f"| 30 MB of empty lists | {refusals(server, lambda: b'[' + b'[],' * 10 * MEGABYTE + b'[]]', 6)} |")
    with filled(server, LIMITS.requests, 1):
        print(f"| 1 MB, no room for requests | {refusals(server, lambda: megabyte, count)} |")
    with filled(server, 8, LIMITS.bytes // 8 - 1):
        print(f"| 1 MB, no room for bytes | {refusals(server, lambda: megabyte, count)} |")
    print(f"\nAfterwards it holds {server.megabytes():.0f} MB.")


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--texts", required=True, help="a corpus of tweets; its validation split is used")
    parser.add_argument("--pictures", required=True, type=Path, nargs="+", help="folders of photos")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--text-posts", type=int, default=512)
    parser.add_argument("--picture-posts", type=int, default=96, help="at most one for each photo")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--refusals", type=int, default=200, help="how many of each quick kind")
    args = parser.parse_args()

    corpus = Corpus(args.texts)
    texts = [
        {"text": post.text} for post in islice(corpus.posts(corpus.choose("validation")), args.text_posts)
    ]
    # No photo is used twice: a batch reads a repeated picture only once.
    paths = sorted(path for folder in args.pictures for path in folder.glob("*.jpg"))
    photos = islice(dict.fromkeys(path.read_bytes() for path in paths), args.picture_posts)
    pictured = [post | {"image": photo} for post, photo in zip(texts, photos, strict=False)]

    with started(args.model, args.device) as server:
        tagger = mvpn.load(args.model, args.device)
        print("| Posts | Pipeline, posts/s | Server, posts/s | Share | Same answer | With entities |")
        print("|---|---|---|---|---|---|")
        for name, posts in (("Text only", texts), ("With a picture", pictured)):
            print(f"| {name} | {compare(tagger, server, posts, args.clients, args.rounds)} |", flush=True)
        past_the_limits(server, args.refusals)


if __name__ == "__main__":
    main()
