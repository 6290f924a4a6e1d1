# ruff: noqa: F811
import base64
import io
import re
import threading

import pytest
from PIL import Image
from playwright.sync_api import expect
from support import tiny
from support.browsers import (  # noqa: F401
    DESKTOP,
    PHONE,
    TABLET,
    both_widths,
    chromium,
    least_contrast,
    left_to_right,
    page_width,
    visit,
)
from support.demo_requests import fetch, free_port, png
from support.signs import draw

import mvpn
from mvpn.evaluation.changes import changes
from mvpn.serving.demo.form import Form, FormPicture
from mvpn.serving.demo.server import start
from mvpn.serving.demo.views import result_html
from mvpn.tagging.results import Tagged

MANY_NAMES = "we saw Ana and Bo and Cy today , " * 12 + "long" * 40
MARKUP = "<img src=x onerror=alert(1)></script>{{7*7}}"


@pytest.fixture(scope="module")
def host():
    """Serves a tagger's demo, and returns its address."""
    running = []

    def host(tagger):
        running.append(start(tagger, "127.0.0.1", free_port()))
        return running[-1].local_url

    yield host
    for server in running:
        server.close(verbose=False)


@pytest.fixture(scope="module")
def url(host, tagger):
    return host(tagger)


@pytest.fixture(scope="module")
def eager(build):
    """It reads writing and context, and its random weights find names everywhere."""
    return build("base")


@pytest.fixture(scope="module")
def eager_url(host, eager):
    return host(eager)


@pytest.fixture
def demo(visit):
    """Opens a demo, waits for its first example's result, and removes that example's picture."""

    def demo(url, width=DESKTOP, scheme="light"):
        page = visit(url, width, scheme)
        expect(page.locator("#found")).to_be_visible()
        page.get_by_label("Remove this picture").click()
        return page

    return demo


def attach(page, *contents):
    files = [
        {"name": f"{i}.jpg", "mimeType": "image/jpeg", "buffer": data} for i, data in enumerate(contents)
    ]
    page.locator("[type=file]").set_input_files(files)


def press_tag(page, text="we saw Ana"):
    page.locator("[name=text]").fill(text)
    page.get_by_role("button", name="Tag", exact=True).click()


def tag(page, text="we saw Ana"):
    press_tag(page, text)
    expect(page.locator("#result")).to_have_attribute("aria-busy", "false")
    return page.locator("#result")


@both_widths
def test_a_fresh_page_says_what_the_model_knows_and_offers_examples(visit, url, width):
    page = visit(url, width)
    expect(page.locator("#types .chip")).to_have_text(["LOC places", "PER people"])
    expect(page.locator("#reads")).to_contain_text("what its pictures show")
    expect(page.locator("footer")).to_contain_text("CC0")
    page.get_by_role("button", name="Two pictures").click()
    expect(page.locator("#seen img")).to_have_count(2)
    expect(page.locator("#found")).to_be_in_viewport()
    expect(page.locator("[name=text]")).to_have_value("big news about Florence this morning")
    for _ in range(2):
        page.get_by_label("Remove this picture").first.click()
    expect(tag(page, " ")).to_have_text("Write a post to tag, add a picture, or choose an example.")


def test_the_result_says_what_the_picture_changed(demo, url, tagger):
    (text_only,) = tagger("we saw Ana", threshold=0)
    kind = {"PER": "LOC", "LOC": "PER"}[text_only["entity_group"]]
    page = demo(url)
    attach(page, png(kind))
    result = tag(page)
    expect(result.locator("#found mark")).to_have_text(re.compile(rf"Ana{kind}\s\d+%"))
    expect(result.locator(".change")).to_have_text(re.compile(f"Ana is (found as )?{kind}. With no picture"))
    expect(result).to_contain_text("Each score is how sure")
    expect(result).not_to_contain_text("Relevance")


def test_each_kind_of_change_has_its_sentence():
    def entities(*rows):
        return [
            {"word": w, "start": ord(w), "end": ord(w) + 1, "entity_group": t, "score": s} for w, t, s in rows
        ]

    before = entities(("a", "PER", 0.9), ("c", "PER", 0.9), ("d", "PER", 0.5), ("e", "PER", 0.9))
    now = entities(("b", "LOC", 0.9), ("c", "LOC", 0.9), ("d", "PER", 0.9), ("e", "PER", 0.95))
    assert [f"{change.words} {change.sentence}" for change in changes(now, before)] == [
        "a is no longer an entity. With no picture it is PER.",
        "b is found as LOC. With no picture it is no entity.",
        "c is LOC. With no picture it would be PER.",
        "d stays PER, and the model is more sure: 90%, against 50% with no picture.",
    ]


@both_widths
def test_an_empty_or_corrupt_picture_is_named_with_its_cause(demo, url, width):
    page = demo(url, width)
    attach(page, b"", png(), png()[:60])
    result = tag(page)
    expect(result.get_by_role("alert")).to_contain_text(
        [f"Picture {n} was left out. The picture is broken" for n in (1, 3)]
    )
    expect(result.locator("#seen img")).to_have_attribute("alt", "Picture 2")


def test_a_picture_outlives_the_server_that_first_got_it(demo, tagger):
    port = free_port()
    server = start(tagger, "127.0.0.1", port)
    page = demo(server.local_url)
    attach(page, png())
    first = tag(page).inner_text()
    server.close(verbose=False)
    expect(tag(page)).to_contain_text("The server did not answer")
    server = start(tagger, "127.0.0.1", port)
    assert tag(page).inner_text() == first
    server.close(verbose=False)


def test_a_result_goes_when_its_inputs_change(demo, url):
    page = demo(url)
    edits = [
        lambda: attach(page, png()),
        lambda: page.get_by_label("Caption").fill("a dog"),
        lambda: page.get_by_label("Remove this picture").click(),
        lambda: page.locator("[name=text]").press("x"),
        lambda: attach(page, *[png()] * 11),
    ]
    for edit in edits:
        expect(tag(page).locator("#found")).to_be_visible()
        edit()
        expect(page.locator("#found")).to_have_count(0)
    expect(page.get_by_role("alert")).to_contain_text("takes up to 10 pictures")
    expect(tag(page, "a" * 5001)).to_have_text("The text has 5,001 characters; this page takes 5,000.")


def test_a_tag_pressed_during_another_replaces_it(demo, url):
    page, held = demo(url), []
    page.route("**/tag", lambda route: held.append(route), times=1)
    with page.expect_request("**/tag"):
        press_tag(page, "we saw Ana")
    with page.expect_event("requestfailed") as cancelled:
        result = tag(page, "Bo is here")
    assert "we saw Ana" in cancelled.value.post_data
    expect(result.locator("#found .tagged")).to_have_text(re.compile("^Bo.*here"))


def test_labels_keep_right_to_left_words_in_order(demo, host, build, monkeypatch):
    def each_arabic_word(self):
        words = re.finditer("محمد|علي", self.text)
        return [
            {
                "entity_group": "PER",
                "score": 0.9,
                "word": w[0],
                "start": w.start(),
                "end": w.end(),
                "picture": None,
            }
            for w in words
        ]

    page = demo(host(build()))
    monkeypatch.setattr(
        Tagged,
        "_explanation",
        lambda self, _: {"entities": each_arabic_word(self), "entities_without_picture": [], "pictures": []},
    )
    line = tag(page, "Say hello to محمد علي today").locator(".tagged")
    expect(line.locator("mark")).to_have_count(2)
    assert left_to_right(line, ["to", "محمد", "علي", "today"]) == ["to", "علي", "محمد", "today"]
    line = tag(page, "قال محمد علي OK").locator(".tagged")
    assert left_to_right(line, ["قال", "محمد", "علي", "OK"]) == ["OK", "علي", "محمد", "قال"]


@pytest.mark.parametrize(("width", "scheme"), [(PHONE, "dark"), (TABLET, "light"), (DESKTOP, "dark")])
def test_the_evidence_is_folded_fits_the_screen_and_can_be_read(demo, eager_url, width, scheme):
    page = demo(eager_url, width, scheme)
    attach(page, png())
    result = tag(page, MANY_NAMES)
    expect(result.locator(".gates")).to_be_hidden()
    result.locator("summary").click()
    expect(result).to_contain_text("A gate sets")
    assert page_width(page) == width
    for table in (".gates", "#attention"):
        last = result.locator(f"{table} td").last
        last.scroll_into_view_if_needed()
        expect(last).to_be_in_viewport(ratio=0.9)
    expect(result.locator("#seen .box").first).to_be_visible()
    assert least_contrast(page.locator(".badge, dt, mark, mark small, .chip, .quiet, td[style], #tag")) >= 4.5


def test_without_a_picture_nothing_speaks_of_one(demo, url):
    result = tag(demo(url), "we saw")
    expect(result).to_contain_text("The model found no names in this post.")
    assert not re.search("picture|relevance|gate", result.inner_text(), re.IGNORECASE)


def test_writing_and_context_are_read(visit, eager_url, eager):
    page = visit(eager_url)
    page.get_by_role("button", name="A sign").click()
    expect(page.locator("#written")).to_contain_text(re.compile("lays.*off.*300.*staff"))
    page.get_by_role("button", name="With context").click()
    post = {"text": MANY_NAMES, "context": page.locator("[name=context]").input_value()}
    tag(page, MANY_NAMES)
    scores, without = ([f"{e['score']:.0%}" for e in eager(each)] for each in (post, MANY_NAMES))
    assert scores != without
    expect(page.locator("#found mark i")).to_have_text(scores)


def test_a_caption_needs_no_picture_and_text_stays_text(demo, eager_url):
    page = demo(eager_url)
    page.get_by_role("button", name="Describe a picture").click()
    expect(tag(page)).to_contain_text("neither a file nor a caption")
    page.get_by_label("Caption").fill(MARKUP)
    result = tag(page, f"😀 {MARKUP}")
    expect(result.locator("#seen dd")).to_have_text(MARKUP)
    expect(result.locator("img, script")).to_have_count(0)
    result.locator("small").evaluate_all("labels => labels.forEach(label => label.remove())")
    assert result.locator("#found .tagged").inner_text().replace("\u200e", "") == f"😀 {MARKUP}"


def test_a_text_only_model_opens_on_the_names_in_a_picture(visit, host, build):
    page = visit(host(build(variant="bert-crf", use_context=False)))
    expect(page.locator("#written")).to_contain_text(re.compile("LADY.*GAGA"))
    assert "gaga" not in page.locator("[name=text]").input_value().lower()
    assert not re.search("changed|caption|context", page.inner_text("body"), re.IGNORECASE)


def test_a_names_box_lies_on_the_picture_that_was_read(demo, host, sign_model):
    image, box_of = draw((300, 90), {(20, 25): "we saw Ana"})
    exif, file = Image.Exif(), io.BytesIO()
    exif[274] = 6  # Browsers do not turn a WebP.
    image.rotate(90, expand=True).save(file, "WEBP", exif=exif)
    page = demo(host(mvpn.load(sign_model)))
    attach(page, file.getvalue())
    result = tag(page, "")
    expect(result.locator("#written .box")).to_have_text("PER")
    shown, box = (result.locator(f"#written {part}").bounding_box() for part in ("img", ".box"))
    assert (shown["width"], shown["height"]) == image.size
    assert (box["x"] - shown["x"], box["y"] - shown["y"]) == pytest.approx(box_of("Ana")[:2], abs=20)


def test_a_model_without_evidence_has_no_fold(eager, monkeypatch):
    form = Form(text="we saw Ana", pictures=[FormPicture(image=base64.b64encode(png()))])
    assert "<details" in result_html(eager, form)
    monkeypatch.setattr(
        Tagged,
        "__setattr__",
        lambda self, name, value: self.__dict__.update(
            {name: None if name in ("gates", "slot_attention") else value}
        ),
    )
    html = result_html(eager, form)
    assert "<details" not in html and "What the picture changed" in html


def test_a_visitor_cannot_name_a_path_or_a_url(url, hub, tmp_path):
    tiny.picture().save(path := tmp_path / "secret.png")
    for name in (str(path), f"{hub.url}/secret.png"):
        for image in (name, {"path": name, "meta": {"_type": "gradio.FileData"}}):
            status, text = fetch(url + "tag", {"text": "Ana", "image": name, "pictures": [{"image": image}]})
            assert status == 400 or ("was left out" in text and "<img" not in text)
        for route in ("file=", "file/", "proxy="):
            assert fetch(f"{url}gradio_api/{route}{name}") == (404, "There is no such page.")
    assert fetch(url + "gradio_api/upload", {"a": 1})[0] == 404
    assert not hub.requests


def test_each_line_keeps_its_own_direction(demo, url):
    found = tag(demo(url), "Great night!\nשלום Ana עולם").locator("#found .tagged")
    assert left_to_right(found, ["שלום", "Ana", "עולם"]) == ["עולם", "Ana", "שלום"]


def test_the_page_says_what_was_read_only_in_part(demo, eager_url):
    page = demo(eager_url)
    page.locator("[name=context]").fill("we saw Bo")
    attach(page, png())
    result = tag(page)
    expect(result.locator(".cut")).to_have_count(0)
    expect(result).not_to_contain_text("text alone")
    page.locator("[name=context]").fill("we saw Bo " * 60)
    page.get_by_label("Caption").fill("a dog " * 30)
    expect(tag(page).locator(".cut")).to_contain_text("only the start of the context and the captions")


def test_a_broken_pictures_caption_is_said_to_count(demo, eager_url):
    page = demo(eager_url)
    attach(page, b"no picture")
    page.get_by_label("Caption").fill("a dog")
    result = tag(page)
    expect(result.get_by_role("alert")).to_contain_text(
        "Picture 1 was left out, and only its caption was read"
    )
    expect(result.locator("#changes")).to_be_visible()
    expect(result.locator("#seen")).to_contain_text("a dog")


def test_long_writing_is_shown_whole(demo, url):
    page, file = demo(url), io.BytesIO()
    tiny.sign(*(f"we saw {number}" for number in range(16))).save(file, "PNG")
    attach(page, file.getvalue())
    writing = tag(page).locator("#written .tagged")
    expect(writing).to_contain_text("we saw 13")
    assert writing.evaluate("element => element.scrollHeight <= element.clientHeight + 4")


def test_on_a_phone_enter_starts_a_line_and_a_problem_comes_into_view(demo, url):
    page = demo(url, PHONE)
    page.locator("[name=text]").fill("we")
    page.keyboard.press("Enter")
    expect(page.locator("[name=text]")).to_have_value("we\n")
    attach(page, *[png()] * 8)
    assert "counter(picture)" in page.locator(".picture").last.evaluate(
        "tile => getComputedStyle(tile, '::before').content"
    )
    attach(page, *[png()] * 3)
    expect(page.get_by_role("alert")).to_be_in_viewport()


def test_back_returns_to_the_typed_post(demo, url):
    page = demo(url)
    page.locator("[name=text]").fill("we saw Bo")
    attach(page, png())
    page.goto(f"{url}config")
    page.go_back()
    expect(page.locator("[name=text]")).to_have_value("we saw Bo")
    expect(page.locator("#result")).to_contain_text("Add the post's pictures again")


def test_a_proxys_error_page_is_not_shown(demo, url):
    page = demo(url)
    page.route(
        "**/tag", lambda route: route.fulfill(status=502, content_type="text/html", body="<h1>Bad</h1>")
    )
    expect(tag(page)).to_have_text("The server answered with error 502. Press Tag to try again.")


def test_a_request_that_was_cancelled_while_it_waited_is_not_tagged(demo, url, monkeypatch):
    page, tagged, may_end = demo(url), [], threading.Event()

    def slow_result(tagger, form):
        tagged.append(form.text)
        may_end.wait(30)
        return result_html(tagger, form)

    monkeypatch.setattr("mvpn.serving.demo.server.result_html", slow_result)
    for text in ("first", "cancelled", "last"):
        with page.expect_request("**/tag"):
            press_tag(page, text)
        page.wait_for_timeout(500)
    may_end.set()
    expect(page.locator("#found")).to_contain_text("last")
    assert "cancelled" not in tagged
