"""The server, over real connections to loopback."""

import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection

import pytest
from support.request_parts import BLUE, RED, TEXT, eager, encoded, near
from support.tiny import picture

import mvpn
from mvpn.serving.admission import Limits
from mvpn.serving.server import listen, ready_server, serve

EMPTY = {"requests": 0, "posts": 0, "bytes": 0}


class Client:
    def __init__(self, port):
        self.port = port

    def send(self, body=None, method="POST", path="/", headers=None):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=20)
        connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers or {})
        return connection

    def ask(self, *arguments, **options):
        return answer(self.send(*arguments, **options))

    def wait_for(self, **counts):
        for _ in range(2000):
            if counts.items() <= self.ask(None, "GET", "/health")[1]["queue"].items():
                return
            time.sleep(0.01)
        pytest.fail(f"The queue never held {counts}.")


def answer(connection):
    with closing(connection):
        response = connection.getresponse()
        assert response.headers["Content-Type"] == "application/json"
        return response.status, json.loads(response.read().decode())


@contextmanager
def running(tagger, **limits):
    with listen("127.0.0.1", 0) as listener:
        server = ready_server(tagger, listener, Limits(**limits))
        client = Client(listener.getsockname()[1])
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield client
        finally:
            server.should_exit = True
            thread.join()


class Gated:
    """A tagger that notes its batches, waits at the text "wait" until it is opened, and fails at "fail"."""

    def __init__(self, tagger):
        self.tagger, self.builder, self.options = tagger, tagger.builder, tagger.options
        self.batches = []
        self.reached, self.opened = threading.Event(), threading.Event()

    def tag(self, posts, options):
        posts = list(posts)
        texts = [post.text for post in posts]
        self.batches.append(texts)
        if "wait" in texts:
            self.reached.set()
            assert self.opened.wait(20)
        if "fail" in texts:
            raise RuntimeError("a private detail")
        yield from self.tagger.tag(posts, options)

    @contextmanager
    def busy(self, client):
        first = client.send({"inputs": "wait"})
        assert self.reached.wait(20)
        try:
            yield
        finally:
            self.opened.set()
        assert answer(first)[0] == 200


@pytest.fixture(scope="module")
def model(build):
    return eager(build())


@pytest.fixture(scope="module")
def client(model):
    with running(model) as client:
        yield client


def test_it_answers_as_the_handler_does(client, model):
    posts = [TEXT, {"text": TEXT, "images": [RED, BLUE]}, {"text": TEXT, "image": "dog.png"}, ""]
    as_curl = {"Content-Type": "application/x-www-form-urlencoded"}
    for data in ({"inputs": posts}, {"inputs": posts[1], "parameters": {"explain": True}}, {"inputs": []}):
        assert client.ask(data, headers=as_curl) == (200, model.answer(data))
    assert client.ask(None, "GET", "/health") == (200, {"status": "ok", "queue": EMPTY})


def test_lone_surrogates_come_back(client):
    text = " ".join(f"{word}\ud83d é" for word in TEXT.split())
    post = {"text": text, "caption": "a \udc00"}
    status, found = client.ask({"inputs": post, "parameters": {"explain": True, "threshold": 0}})
    assert (status, found["caption"]) == (200, post["caption"])
    assert any("\ud83d" in entity["word"] for entity in found["entities"])
    assert all(entity["word"] == text[entity["start"] : entity["end"]] for entity in found["entities"])


REFUSED = [
    ("", 400, "not JSON"),
    ('{"inputs": ', 400, "not JSON"),
    (b'{"inputs": "\xff"}', 400, "not JSON"),
    ('{"inputs": ' + "[" * 2000 + "]" * 2000 + "}", 400, "nested too deeply"),
    ({"inputs": 3}, 400, "not int"),
    ({"inputs": "Ana", "parameters": {"\ud83d": 1}}, 400, "no parameter"),
    ({"inputs": "a" * 200_001}, 400, "limit is 200,000"),
    ({"inputs": ["Ana"] * 257}, 413, "limit is 256"),
    ("[" + "[]," * 600_000 + "[]]", 413, "commas and brackets"),
    ({"inputs": "Ana", "image": "dog.png"}, 422, "base64"),
    ({"inputs": "Ana", "image": "AAAA"}, 422, "broken"),
]


@pytest.mark.parametrize(("body", "status", "cause"), REFUSED, ids=range(len(REFUSED)))
def test_a_refusal_names_its_cause(client, body, status, cause):
    found, message = client.ask(body)
    assert found == status
    assert cause in message["error"]
    client.wait_for(**EMPTY)


def test_other_routes_name_the_right_ones(client):
    message = {"error": "This server has POST / and GET /health."}
    assert client.ask(None, "GET") == (405, message)
    assert client.ask({"inputs": "Ana"}, path="/predict") == (404, message)


def test_a_large_body_is_refused_before_it_ends(client):
    assert client.ask(headers={"Content-Length": "100000001"})[0] == 413
    endless = client.send(headers={"Transfer-Encoding": "chunked"})
    for _ in range(101):
        endless.send(b"f4240\r\n" + b" " * 1_000_000 + b"\r\n")
    assert answer(endless)[0] == 413
    # As urllib does, this client sends all before it reads.
    megabytes = (b" " * 1_000_000 for _ in range(101))
    assert client.ask(megabytes, headers={"Content-Length": "101000000", "Connection": "close"})[0] == 413
    client.wait_for(**EMPTY)


def test_no_web_page_can_use_it(client):
    for origin in ("https://page.example", "null", f"http://127.0.0.1:{client.port}"):
        assert (
            client.ask({"inputs": "Ana"}, headers={"Origin": origin, "Content-Type": "text/plain"})[0] == 403
        )
    for host in ("page.example:8000", "localhost.page.example", "127.0.0.1.page.example"):
        assert client.ask({"inputs": "Ana"}, headers={"Host": host})[0] == 403
        assert client.ask(None, "GET", "/health", {"Host": host})[0] == 403
    for host in ("localhost", "LOCALHOST:9000", "[::1]:8000"):
        assert client.ask({"inputs": "Ana"}, headers={"Host": host})[0] == 200


def test_concurrent_clients_share_a_batch_and_get_their_own_answers(model):
    gated = Gated(model)
    requests = [
        {
            "inputs": {"text": f"{TEXT} {index}", "image": [RED, BLUE, None][index % 3]},
            "parameters": {"ignore_labels": ["PER"] if index % 2 else []},
        }
        for index in range(31)
    ]
    with running(gated) as client:
        with gated.busy(client):
            sent = [client.send(request) for request in requests]
            broken = client.send({"inputs": "Ana", "image": "AAAA"})
            client.wait_for(posts=33)
        with ThreadPoolExecutor(8) as pool:
            found = list(pool.map(answer, sent))
        assert answer(broken)[0] == 422
    assert found == [(200, [pytest.approx(e, abs=1e-4) for e in model.answer(each)]) for each in requests]
    assert len({json.dumps(each) for each in found}) > 15
    # After the warm-up and the first request: the texts, the pictures that came before their queue began to
    # wait for its turn, and the other pictures. Each of the three may hold both sets of options.
    assert len(gated.batches[2:]) <= 3 * 2 and sum(map(len, gated.batches[2:])) == 32


def test_a_failure_of_the_model_costs_only_its_request(model):
    gated = Gated(model)
    with running(gated) as client:
        with gated.busy(client):
            failing, sound = client.send({"inputs": "fail"}), client.send({"inputs": TEXT})
            client.wait_for(posts=3)
        status, message = answer(failing)
        assert status == 500
        assert "private" not in message["error"]
        assert answer(sound) == (200, near(model(TEXT)))


@pytest.mark.parametrize(("unit", "size"), [("requests", 2), ("posts", 4), ("bytes", 80)])
def test_a_full_queue_refuses_and_recovers(model, unit, size):
    gated, data = Gated(model), {"inputs": ["Ana is here", "Bo is here"]}
    with running(gated, **{unit: size}) as client:
        with gated.busy(client):
            queued = client.send(data)
            client.wait_for(posts=3)
            for body in (data, iter([json.dumps(data).encode()])):  # With a declared length, and without.
                status, message = client.ask(body)
                assert status == 503
                assert f"{size} {unit}" in message["error"]
        assert answer(queued)[0] == client.ask(data)[0] == 200
        client.wait_for(**EMPTY)


def test_a_client_that_leaves_gives_up_its_place(model):
    gated = Gated(model)
    with running(gated) as client:
        with gated.busy(client):
            leaving = [client.send({"inputs": "gone"}), client.send("{", headers={"Content-Length": "9"})]
            client.wait_for(requests=3, posts=2)
            for connection in leaving:
                connection.close()
            client.wait_for(requests=1, posts=1)
        assert client.ask({"inputs": "Ana"})[0] == 200
    assert gated.batches[1:] == [["wait"], ["Ana"]]


def test_slow_clients_are_dropped_but_not_those_that_wait_for_the_model(model):
    gated = Gated(model)
    with running(gated, client_seconds=0.5) as client, gated.busy(client):
        slow_body = client.send("{", headers={"Content-Length": "9"})
        for start in (b"", b"POST / HTTP/1.1\r\nHost: loc"):
            with socket.create_connection(("127.0.0.1", client.port), timeout=20) as stalled:
                stalled.sendall(start)
                assert stalled.recv(1) == b""
        assert answer(slow_body)[0] == 408
        client.wait_for(requests=1)


def test_connections_are_limited(model):
    gated = Gated(model)
    with running(gated, connections=1) as client, gated.busy(client), pytest.raises(ConnectionError):
        client.ask(None, "GET", "/health")


def test_parts_are_loaded_before_it_is_ready(build, heavy_parts, monkeypatch):
    model = build("paper", **heavy_parts)
    parts = model.builder.reader.parts_in_use()
    assert parts.keys() >= {"detector", "captioner", "clip"}
    with running(model) as client:
        for part in parts.values():
            monkeypatch.setattr(part, "load", None)
        assert client.ask({"inputs": TEXT, "image": RED})[0] == 200


def test_a_taken_port_is_named(model, client):
    with pytest.raises(OSError, match=f"port {client.port}"):
        serve(model, port=client.port)


@pytest.mark.parametrize("is_exported", [False, True])
def test_a_text_only_model_and_its_export_are_served(build, cli, tmp_path, is_exported):
    served = model = eager(build(variant="bert-crf"))
    if is_exported:
        model.save_pretrained(tmp_path / "model")
        cli("export", tmp_path / "model", "--output-dir", tmp_path / "export")
        served = mvpn.load(tmp_path / "export")
    with running(served) as client:
        assert client.ask({"inputs": TEXT, "image": RED}) == (200, near(model(TEXT)))


class Slow:
    """Makes each pass of a network last a whole turn, and counts them."""

    def __init__(self, owner, method, monkeypatch):
        self.passes = 0
        monkeypatch.setattr(owner, method, partial(self.run, getattr(owner, method)))

    def run(self, method, *inputs, **named):
        self.passes += 1
        time.sleep(0.3)
        return method(*inputs, **named)

    def wait_for_a_pass(self):
        while not self.passes:
            time.sleep(0.01)


@pytest.mark.parametrize("kind", ["text", "pictures"])
def test_one_large_post_takes_turns_and_ends_when_its_client_leaves(build, monkeypatch, kind):
    model = eager(build("base", window=32))
    pictures = [encoded(picture(seed=seed)) for seed in range(20)]
    post = {"text": "we saw Ana " * 1000} if kind == "text" else {"text": "Ana", "images": pictures}
    with running(model) as client:
        expected = near(model("Bo"))
        step = (
            (model.model.fusion, "forward")
            if kind == "text"
            else (model.builder.reader.ocr.loaded()[1], "_search")
        )
        slow = Slow(*step, monkeypatch)
        large = client.send({"inputs": post})
        slow.wait_for_a_pass()
        assert client.ask({"inputs": "Bo"}) == (200, expected)
        large.close()
        client.wait_for(**EMPTY)
    assert slow.passes < 20
