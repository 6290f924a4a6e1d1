"""Headless Chromium for the pages' tests. A test module imports `chromium` and `visit`."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

PHONE, TABLET, DESKTOP = 390, 820, 1280
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
both_widths = pytest.mark.parametrize("width", [DESKTOP, PHONE])
expect.set_options(timeout=30_000)  # For a busy machine. A check that passes does not wait.

# The left edge of each of some words in an element.
LEFT_EDGES = """(element, words) => words.map((word) => {
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    while (!walker.nextNode().data.includes(word));
    const range = new Range(), start = walker.currentNode.data.indexOf(word);
    range.setStart(walker.currentNode, start);
    range.setEnd(walker.currentNode, start + word.length);
    return range.getBoundingClientRect().left;
})"""

# The least WCAG contrast of some elements' text against the backgrounds behind it.
LEAST_CONTRAST = """(elements) => {
    const paint = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    const luminance = (colours) => {
        for (paint.fillStyle of colours) paint.fillRect(0, 0, 1, 1);
        const pixel = [...paint.getImageData(0, 0, 1, 1).data];
        const [r, g, b] = pixel.map((v) => ((v / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const behind = (e) => (e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : []);
    return Math.min(...elements.map((element) => {
        const ratio = luminance(behind(element)) / luminance([getComputedStyle(element).color]);
        return Math.max(ratio, 1 / ratio);
    }));
}"""


@pytest.fixture(scope="module")
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("There is no chromium on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def visit(chromium):
    """Opens an address. The test fails if the page's script does, or if it loads from elsewhere."""
    pages, faults = [], []

    def visit(url, width=DESKTOP, scheme="light"):
        page = chromium.new_page(
            viewport={"width": width, "height": 900},
            color_scheme=scheme,
            is_mobile=width == PHONE,
            has_touch=width == PHONE,
        )
        pages.append(page)
        own = (url, "data:", "blob:")
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.goto(url)
        return page

    yield visit
    for page in pages:
        page.close()
    assert not faults


def left_to_right(element, words):
    """Words of one line, in the order in which they stand on the screen."""
    return [word for _, word in sorted(zip(element.evaluate(LEFT_EDGES, words), words, strict=True))]


def least_contrast(elements):
    assert elements.count()
    return elements.evaluate_all(LEAST_CONTRAST)


def page_width(page):
    return page.evaluate("document.documentElement.scrollWidth")
