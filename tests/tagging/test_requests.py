"""The JSON that the endpoint handler takes. The handler is `MVPNPipeline.answer`."""

import base64
import sys
import threading
from functools import reduce
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.request_parts import BLUE, RED, TEXT, eager, near
from support.tiny import picture

from mvpn.inputs.fields import NAMES
from mvpn.inputs.posts import Post
from mvpn.tagging.requests import read_request

BAD_PICTURES = [
    ({"image": "not base64!"}, "base64"),
    ({"image": "photos/dog.png"}, "opens no paths"),
    ({"image": {"path": "dog.png"}}, "opens no paths"),
    ({"image": 7}, "base64"),
    ({"images": [RED, "é"]}, "base64"),
    ({"image": "A" * 40_000_004}, "30,000,000 bytes"),
    ({"image": base64.b64encode(b"no picture").decode()}, "broken"),
    ({"image": RED[:120]}, "broken"),
    ({"image": RED, "regions": [{"box": [500, 500, 600, 600]}]}, "outside"),
    ({"image": RED, "regions": [{"image": "dog.png"}]}, "base64"),
]


@pytest.fixture(scope="module")
def model(build):
    return eager(build(use_context=True))


@pytest.mark.parametrize("name", ["image", "images", "Image", "image_path", "file_name", "media"])
def test_a_picture_counts_in_its_post_or_beside_it(model, name):
    expected = near(model({"text": TEXT, "image": picture("PER")}))
    assert model.answer({"inputs": TEXT}) != expected
    assert model.answer({"inputs": {"text": TEXT, name: RED}}) == expected
    assert model.answer({"inputs": {"text": TEXT}, name: RED}) == expected
    assert model.answer({"inputs": {"text": TEXT, "image": None}, name: RED}) == expected
    assert model.answer({"inputs": TEXT, name: f"data:image/png;base64,{RED[:40]}\n{RED[40:]}"}) == expected


def test_several_pictures_and_a_context_count(model):
    post = {"text": TEXT, "images": [RED, BLUE], "context": "Ana is a dog"}
    expected = near(model(post | {"images": [picture("PER"), picture("LOC")]}))
    assert model.answer({"inputs": post}) == expected
    assert model.answer({"inputs": TEXT, "images": [RED, BLUE], "context": post["context"]}) == expected
    assert model.answer({"inputs": post | {"images": [RED]}}) != expected
    assert model.answer({"inputs": post | {"context": None}}) != expected


def test_parameters_are_the_pipelines(model):
    post, sent = {"text": TEXT, "image": picture("PER")}, {"text": TEXT, "image": RED}
    every = model(post, threshold=0)
    ignored = [every[0]["entity_group"]]
    for options in ({"threshold": max(e["score"] for e in every) - 1e-5}, {"ignore_labels": ignored}):
        assert model.answer({"inputs": sent, "parameters": options}) == model(post, **options) != every
    options = {"explain": True, "threshold": 0, "ignore_labels": ignored, "aggregation_strategy": "simple"}
    assert model.answer({"inputs": [sent], "parameters": options}) == model([post], **options)
    assert model.answer({"inputs": [], "options": {"wait_for_model": True}}) == []


@pytest.mark.parametrize(("fields", "cause"), BAD_PICTURES, ids=range(len(BAD_PICTURES)))
@pytest.mark.parametrize("explain", [False, True])
def test_a_bad_picture_fails_only_its_post(model, fields, cause, explain):
    bad, parameters = {"text": "Cy"} | fields, {"explain": explain}
    request = {"inputs": [TEXT, bad, {"text": TEXT, "image": RED}], "parameters": parameters}
    first, failed, last = model.answer(request)
    assert list(failed) == ["error"]
    assert cause in failed["error"]
    if explain:
        assert last["entities_without_picture"] == near(model(TEXT))
        first, last = first["entities"], last["entities"]
    assert [e["score"] for e in first] == near([e["score"] for e in model(TEXT)])
    assert [e["score"] for e in last] == near([e["score"] for e in model(TEXT, image=picture("PER"))])
    with pytest.raises(ValueError, match=cause):
        model.answer({"inputs": bad, "parameters": parameters})


REFUSED = [
    (["Ana"], "A request is"),
    ({"text": "Ana"}, "A request is"),
    ({"inputs": None}, "not NoneType"),
    ({"inputs": ["Ana", {"text": 3}]}, r"inputs\[1\]: .* not int"),
    ({"inputs": ["Ana", "Bo"], "image": RED}, "unclear which post"),
    ({"inputs": {"text": "Ana", "photo": RED}, "image": RED}, "twice"),
    ({"inputs": "Ana", "explain": True}, "belongs in 'parameters'"),
    ({"inputs": "Ana", "parameters": []}, "is an object"),
    ({"inputs": "Ana", "parameters": {"top_k": 1}}, "no parameter 'top_k'"),
    ({"inputs": "Ana", "parameters": {"explain": "false"}}, "true or false"),
    ({"inputs": "Ana", "parameters": {"threshold": 80}}, "from 0 to 1"),
    ({"inputs": "Ana", "parameters": {"threshold": float("nan")}}, "from 0 to 1"),
    ({"inputs": "Ana", "parameters": {"ignore_labels": "PER"}}, "a list"),
    ({"inputs": "Ana", "relevance": 10**400}, "too large"),
    ({"inputs": "Ana", "regions": [{"box": [0, 0, 9, float("inf")]}]}, "infinite"),
    ({"inputs": "Ana", "relevance": reduce(lambda inner, _: [inner], range(2000), [])}, "nested too deeply"),
    ({"inputs": "Ana", "regions": [{"caption": "a" * 20_000_000}]}, "caption has 20,000,000 characters"),
    ({"inputs": ["Ana"] * 257}, "257 posts"),
    ({"inputs": [{"text": "Ana", "context": "a" * 200_000}] * 5}, "1,000,015 characters"),
    ({"inputs": [{"text": "Ana", "image": "A" * 1_000_000}] * 101}, "bytes; the limit is 100,000,000"),
    ({"inputs": [{"text": "Ana", "notes": "A" * 1_000_000}] * 101}, "bytes; the limit is 100,000,000"),
    ({"inputs": {"tokens": [""] * 1_000_001}}, "values"),
    ({"inputs": {"text": "Ana", "k" * 257: 1}}, "in one key"),
    ({"inputs": dict.fromkeys(map(str, range(257)))}, "keys in one object"),
]


@pytest.mark.parametrize(("data", "cause"), REFUSED, ids=range(len(REFUSED)))
def test_a_refusal_names_its_cause(data, cause):
    with pytest.raises(ValueError, match=cause):
        read_request(data)


def test_a_key_that_may_hold_the_picture_is_mentioned_once(build, monkeypatch):
    said, model = [], build()
    monkeypatch.setattr("mvpn.inputs.notices.logger.warning", said.append)
    model.answer({"inputs": {"text": "Ana", "image": RED, "id": 1}})
    assert not said
    for _ in range(2):
        model.answer({"inputs": "Ana", "snapshot": RED})
    assert ["'snapshot'" in message for message in said] == [True]


@pytest.fixture(scope="module")
def bait(tmp_path_factory):
    """A picture in a file and on a loopback server, with a record of each time that either is opened."""
    path = tmp_path_factory.mktemp("bait") / "bait.png"
    picture().save(path)
    data, opened, watched = path.read_bytes(), [], [str(path)]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            opened.append("url")
            self.send_response(200)
            self.end_headers()
            self.wfile.write(data)

    def note_opening(event, arguments):
        if watched and event == "open" and str(arguments[0]) in watched:
            opened.append("file")

    sys.addaudithook(note_opening)
    with HTTPServer(("127.0.0.1", 0), Handler) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield SimpleNamespace(path=path, url=f"http://127.0.0.1:{server.server_port}/bait.png", opened=opened)
        server.shutdown()
    watched.clear()


KEYS = sorted({name for names in NAMES.values() for name in names} | {"path", "bytes", "url", "box"})


def test_the_bait_notices_a_direct_call(model, bait):
    model(
        [{"text": "Ana", "image": str(bait.path)}, {"text": "Ana", "image": bait.url}],
        allow_hosts=["127.0.0.1"],
    )
    assert set(bait.opened) == {"file", "url"}


def assert_opens_nothing(model, bait, fields):
    bait.opened.clear()
    for data in ({"inputs": [{"text": "Ana"} | fields]}, {"inputs": "Ana"} | fields):
        try:
            posts = read_request(data).posts
            model.answer(data)
        except ValueError:
            continue
        pictures = [picture for post in posts if isinstance(post, Post) for picture in post.pictures]
        holders = [holder for picture in pictures for holder in (picture, *(picture.regions or ()))]
        assert all(isinstance(holder.source, bytes | None) for holder in holders)
    assert not bait.opened


def test_no_name_opens_a_path_or_a_url(model, bait):
    for key in KEYS:
        assert_opens_nothing(model, bait, {key: str(bait.path)})
        assert_opens_nothing(model, bait, {"images": [{key: bait.url}]})


@settings(max_examples=120, deadline=None, derandomize=True, database=None)
@given(st.data())
def test_no_nesting_opens_a_path_or_a_url(model, bait, data):
    names = st.sampled_from(KEYS) | st.sampled_from(["image", "images", "regions", "path"])
    keys = names | names.map(str.title) | names.map(lambda name: name.replace("_", " "))
    values = st.recursive(
        st.sampled_from([str(bait.path), bait.path.as_uri(), bait.url, RED, None, 1]),
        lambda inner: st.lists(inner, min_size=1, max_size=2) | st.dictionaries(keys, inner, max_size=2),
        max_leaves=4,
    )
    assert_opens_nothing(model, bait, data.draw(st.dictionaries(keys, values, min_size=1, max_size=2)))
