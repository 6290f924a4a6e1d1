# ruff: noqa: F811
import re

import pytest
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

from mvpn.corpora.examples import Example
from mvpn.evaluation.error_page import write_error_page
from mvpn.evaluation.mistakes import find_mistakes, only_in
from mvpn.evaluation.scoring import evaluate
from mvpn.inputs.posts import Attachment
from mvpn.inputs.tags import Span, tags_of
from mvpn.tagging.results import Tagged
from mvpn.vision.scenes import Scene

MARKUP = "<img/src=x/onerror=alert(1)></template></script>'\"{{7*7}}"


def spans(notation):
    """ "PER:0-2 LOC:3-4" stands for two spans."""
    return [
        Span(name, int(start), int(end)) for name, start, end in re.findall(r"(\S+):(\d+)-(\d+)", notation)
    ]


def case(text, gold, found, text_only=None, **fields):
    """A post, its result, and its result without pictures."""
    tokens, words = tuple(text.split()), [word.span() for word in re.finditer(r"\S+", text)]
    post = Example(text, tokens, tuple(tags_of(spans(gold), len(tokens))), **fields)
    scenes = [Scene(text, caption=picture.caption, writing=picture.writing) for picture in post.pictures]
    results = (found, found if text_only is None else text_only)
    return post, *(Tagged(text, words, dict.fromkeys(spans(each), 0.9), scenes) for each in results)


def write(path, cases, compare=True):
    posts, tagged, text_only = zip(*cases, strict=True)
    write_error_page(path, posts, tagged, text_only if compare else None, str(path.parent / "my-model"))
    return path.as_uri()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("private-folder")


@pytest.fixture(scope="module")
def url(folder):
    tiny.picture().save(folder / "good.png")
    (folder / "broken.jpg").write_bytes(b"no picture")
    good = Attachment(folder / "good.png", caption="a red wall", writing="OPEN DAILY")
    several = (
        good,
        Attachment(folder / "broken.jpg"),
        Attachment(folder / "gone.jpg"),
        Attachment(caption="a dog"),
    )
    marked_up = Attachment(caption=MARKUP, writing=MARKUP)
    cases = [
        case("Ana is missed", "PER:0-1", "", where=f"{folder}/test.jsonl:1"),
        case("nothing is here", "", "LOC:2-3", text_only="", pictures=(good,)),
        case("Paris has a type", "PER:0-1", "LOC:0-1", pictures=several, context="a quoted post"),
        case("New York has edges", "LOC:0-2", "LOC:1-2"),
        case("Bo was mended", "PER:0-1", "PER:0-1", text_only="LOC:0-1", pictures=(good,)),
        case("Cy is right", "PER:0-1", "PER:0-1"),
        case("Say hello to محمد علي today", "PER:3-5", "PER:3-4 LOC:4-5"),
        case(
            f"{MARKUP} \ud83d https://example.com/{'long' * 60}",
            "",
            f"{MARKUP}:0-1",
            pictures=(marked_up,),
            context=MARKUP,
        ),
    ]
    return write(folder / "errors.html", cases)


def article(page, words):
    return page.locator(f"article[data-text*='{words}']")


def shown(page):
    return [
        text.split()[0]
        for text in page.locator("article").evaluate_all("all => all.map(a => a.dataset.text)")
    ]


@pytest.mark.parametrize(
    ("gold", "found", "kinds"),
    [
        ("PER:0-2", "PER:0-2", []),
        ("PER:0-2", "PER:2-4", ["missed", "spurious"]),
        ("PER:0-2", "LOC:0-2", ["wrong type"]),
        ("PER:0-2", "LOC:1-3", ["wrong boundary"]),
        ("PER:0-2", "PER:0-1 PER:1-2", ["wrong boundary"]),
        ("PER:0-1 LOC:1-2", "PER:0-2", ["wrong boundary", "wrong boundary"]),
    ],
)
def test_each_gold_entity_has_at_most_one_mistake(gold, found, kinds):
    assert [mistake.kind for mistake in find_mistakes(spans(gold), spans(found))] == kinds


def test_one_error_in_place_of_another_is_neither_help_nor_harm():
    one, other = (find_mistakes(spans("PER:0-1"), spans(found)) for found in ("LOC:0-1 A:2-3", "B:2-3"))
    assert len(one) == 2 and not only_in(one, other) and not only_in(other, one)


@both_widths
def test_each_kind_is_named_counted_and_filtered(visit, url, width):
    page = visit(url, width)
    expect(page.locator("h1")).to_have_text("6 of 8 posts have a mistake")
    expect(page.locator("#kinds strong")).to_have_text(["1", "2", "1", "2"])
    kinds = {
        "missed": ["Ana"],
        "spurious": ["nothing", MARKUP],
        "wrong type": ["Paris"],
        "wrong boundary": ["New", "Say"],
    }
    looks = set()
    for kind, posts in kinds.items():
        page.locator("#kinds button", has_text=kind).click()
        mark = page.locator(".model-row mark").first
        assert shown(page) == posts and kind in mark.inner_text()
        looks.add(mark.evaluate("mark => getComputedStyle(mark).borderWidth"))
    assert len(looks) == 4

    page.get_by_label("Entity type").select_option("PER")
    assert shown(page) == ["Say"]
    page.get_by_role("button", name="Clear").click()
    page.get_by_label("Search the posts").fill("PARIS")
    assert shown(page) == ["Paris"]
    page.get_by_label("Kind of error", exact=True).select_option("missed")
    expect(page.get_by_role("status")).to_have_text("No post matches.")


def test_the_confusion_table_counts_each_entity_and_leads_to_its_posts(visit, url):
    page = visit(url)
    rows = page.locator("#confusion tr").evaluate_all(
        "rows => rows.map(r => [...r.cells].map(c => c.innerText))"
    )
    assert rows[0][1:] == [MARKUP, "LOC", "PER", "wrong boundary", "missed"]
    assert rows[2:] == [
        ["LOC", "·", "0", "·", "1", "·"],
        ["PER", "·", "1", "2", "1", "1"],
        ["spurious", "1", "1", "·"],
    ]
    for title, posts in {"wrong type: PER → LOC": ["Paris"], "wrong boundary: LOC": ["New"]}.items():
        page.get_by_title(title).click()
        assert shown(page) == posts


def test_the_page_marks_where_the_picture_helped_or_hurt(visit, url):
    page = visit(url)
    assert "Bo" not in shown(page)
    for effect, post, words in (("helped", "Bo", "Bo"), ("hurt", "nothing", "here")):
        page.locator("#effects button", has_text=effect).click()
        assert shown(page) == [post]
        expect(page.locator("article .chip")).to_contain_text(f"picture {effect}: {words}")
        expect(page.locator("article .text-row .tagged")).to_be_visible()


def test_every_error_of_5000_posts_can_be_reached(visit, tmp_path):
    cases = [case(f"post{index} is wrong", "PER:0-1", "") for index in range(5000)]
    page = visit(write(tmp_path / "errors.html", cases, compare=False))
    expect(page.get_by_role("status").first).to_have_text("5,000 errors in 5,000 posts")
    expect(page.locator("#effects")).to_have_count(0)
    page.get_by_role("button", name="Next").last.click()
    assert shown(page) == [f"post{index}" for index in range(50, 100)]
    page.get_by_label("Page", exact=True).first.select_option(label="Page 100 of 100")
    assert shown(page)[-1] == "post4999"


def test_a_model_without_errors_gets_a_page_that_says_so(visit, tmp_path):
    page = visit(write(tmp_path / "errors.html", [case("Cy is right", "PER:0-1", "PER:0-1")]))
    expect(page.get_by_role("status")).to_have_text("There are no errors to show.")


def test_broken_missing_and_absent_pictures_differ(visit, url):
    page = visit(url)
    several = article(page, "Paris")
    expect(several.locator("figure")).to_contain_text(
        [
            "a red wall",
            re.compile("Broken picture.*broken.jpg", re.S),
            re.compile("Missing picture.*gone.jpg", re.S),
            "a dog",
        ]
    )
    expect(several.locator("img")).to_have_js_property("naturalWidth", 64)
    assert "OPEN DAILY" in several.inner_text() and "a quoted post" in several.inner_text()
    expect(article(page, "Ana is")).to_contain_text("The post has no picture.")


def test_the_page_names_its_model_and_no_local_folder(visit, url, folder):
    page = visit(url)
    expect(page.locator("#model")).to_have_text("my-model")
    expect(article(page, "Ana is")).to_contain_text("test.jsonl:1")
    assert folder.name not in (folder / "errors.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("width", "scheme"), [(PHONE, "dark"), (TABLET, "light"), (DESKTOP, "dark")])
def test_the_page_fits_its_screen_and_can_be_read(visit, url, width, scheme):
    page = visit(url, width, scheme)
    assert page_width(page) == width
    assert least_contrast(page.locator("mark, mark small, .chip, .quiet, td button, .no-image")) >= 4.5


def test_labels_keep_right_to_left_words_in_order(visit, url):
    post = article(visit(url), "Say hello")
    for row in (".gold-row", ".model-row"):
        assert left_to_right(post.locator(row), ["to", "محمد", "علي", "today"]) == [
            "to",
            "علي",
            "محمد",
            "today",
        ]
    assert left_to_right(post.locator(".model-row"), ["محمد", "PER", "علي", "LOC"]) == [
        "LOC",
        "علي",
        "PER",
        "محمد",
    ]


def test_text_stays_text(visit, url):
    post = article(visit(url), "example.com")
    assert post.inner_text().count(MARKUP) == 6  # Twice the text; a type, the context, a caption and writing.
    expect(post.locator("img")).to_have_count(0)


@pytest.fixture(scope="module")
def lines_url(folder):
    texts = ["Milan in this light", *(f"Ana number{line}" for line in range(2, 13))]
    cases = [case(text, "PER:0-1", "", where=f"test.jsonl:{line}") for line, text in enumerate(texts, 1)]
    return write(folder / "lines.html", cases)


@pytest.mark.parametrize("words", ["milan light", "test.jsonl:1", " LIGHT  test.jsonl "])
def test_a_search_takes_words_in_any_order_and_a_whole_line_number(visit, lines_url, words):
    page = visit(lines_url)
    page.get_by_label("Search the posts").fill(words)
    assert shown(page) == ["Milan"]


@both_widths
def test_pressing_a_count_brings_its_first_post_into_view(visit, lines_url, width):
    page = visit(lines_url, width)
    page.locator("[data-kind=missed]").click()
    expect(page.locator("article").first).to_be_in_viewport(ratio=1)


def test_after_back_the_filters_and_the_list_agree(visit, lines_url):
    page = visit(lines_url)
    page.get_by_label("Search the posts").fill("milan")
    page.goto("data:text/html,elsewhere")
    page.go_back()
    is_filtered = bool(page.get_by_label("Search the posts").input_value())
    expect(page.locator("article")).to_have_count(1 if is_filtered else 12)


@pytest.mark.parametrize("reads_context", [True, False])
def test_a_context_is_shown_as_far_as_the_model_read_it(build, tmp_path, reads_context):
    post = Example("we saw Ana", ("we", "saw", "Ana"), ("B-PER", "B-LOC", "B-PER"), context="a quote " * 99)
    evaluate(build(use_context=reads_context), [post], errors=tmp_path / "errors.html")
    html = (tmp_path / "errors.html").read_text()
    assert ("a quote" in html) == ("only the start of the context" in html) == reads_context
