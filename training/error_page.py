"""A self-contained HTML page of the posts that a model got wrong: the paper's case study, for any data."""

import base64
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Template

from ..inputs.tags import Span, spans_of
from ..pipeline_mvpn import Tagged
from ..vision.pictures import PictureError, read_picture

MAX_POSTS = 500
THUMBNAIL = 240


def write_error_page(
    path: Path, dataset: Any, tagged: Sequence[Tagged], text_only: Sequence[Tagged] | None
) -> None:
    gold = list(map(spans_of, dataset["ner_tags"]))
    wrong = [index for index, post in enumerate(tagged) if list(post.spans) != gold[index]]
    cases = []
    for index in wrong[:MAX_POSTS]:
        post, found = dataset[index], tagged[index]
        views: dict[str, Iterable[Span]] = {"Gold": gold[index], "Model": found.spans}
        if text_only is not None:
            views["No picture"] = text_only[index].spans
        rows = {name: _segments(found, spans, gold[index]) for name, spans in views.items()}
        place = Path(post["where"]).name
        cases.append(
            {"place": place, "picture": _thumbnail(post["image"]), "scene": found.scene, "rows": rows}
        )
    template = Template(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"), autoescape=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(template.render(cases=cases, wrong=len(wrong), posts=len(dataset)), encoding="utf-8")


def _segments(post: Tagged, spans: Iterable[Span], gold: list[Span]) -> list[tuple[str, str | None, bool]]:
    """The text in runs, each with its entity type, if any, and whether that is right."""
    segments: list[tuple[str, str | None, bool]] = []
    done = 0
    for span in spans:
        start, end = post.words[span.start][0], post.words[span.end - 1][1]
        segments += [(post.text[done:start], None, True), (post.text[start:end], span.type, span in gold)]
        done = end
    return [*segments, (post.text[done:], None, True)]


def _thumbnail(source: Any) -> str | None:
    try:
        image = read_picture(source, THUMBNAIL).image
    except PictureError:
        return None
    image.thumbnail((THUMBNAIL, THUMBNAIL))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=80)
    return base64.b64encode(buffer.getvalue()).decode()
