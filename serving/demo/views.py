"""The page, and a post's result, as HTML."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...evaluation.changes import changes
from ...evaluation.markup import Mark, Outline, jpeg_url, model_name, templates
from .examples import CREDIT, QUALITY, SIDE, examples_for
from .form import MAX_PICTURE_BYTES, MAX_PICTURES, Form

if TYPE_CHECKING:
    from ...inputs.layout import Layout
    from ...pipeline_mvpn import MVPNPipeline
    from ...tagging.results import Entity

TEMPLATES = templates(Path(__file__).with_name("templates"))
USUAL_TYPES = {"PER": "people", "LOC": "places", "ORG": "organisations", "MISC": "other names"}
FIRST_HUE = 150
HUE_STEP = 100
"""Degrees. Types that follow one another get colours that lie far apart."""
REGION_COLOURS = 4


@dataclass(frozen=True)
class Drawing:
    """A picture as a data URL, the boxes of its names and regions, and the names' marks in its writing."""

    url: str
    size: tuple[int, int]
    names: list[Outline]
    marks: list[Mark]
    regions: list[Outline]


def page_html(tagger: "MVPNPipeline") -> str:
    layout = tagger.model.config.layout
    return TEMPLATES.get_template("demo.html").render(
        model=model_name(tagger.model.name_or_path),
        layout=layout,
        hues=_hues(tagger),
        meanings=USUAL_TYPES,
        inputs=_inputs(layout),
        examples=list(map(asdict, examples_for(layout))),
        credit=CREDIT if layout.prompted else "The examples are made up.",
        limits={"pictures": MAX_PICTURES, "bytes": MAX_PICTURE_BYTES},
    )


def result_html(tagger: "MVPNPipeline", form: Form) -> str:
    """Tag the form's post. A broken picture is named in the result, and the post goes on without it."""
    result = tagger(form.post(), explain=True, in_pictures=True, skip_bad_pictures=True)
    entities, text_only = _standing_in(None, result["entities"]), result["entities_without_picture"]
    drawings = {
        index: _drawing(tagger, given.image, picture, _standing_in(index, result["entities"]))
        for index, (given, picture) in enumerate(zip(form.pictures, result["pictures"], strict=True))
        if given.image is not None and not picture["error"]
    }
    return TEMPLATES.get_template("result.html").render(
        form=form,
        layout=tagger.model.config.layout,
        hues=_hues(tagger),
        entities=entities,
        marks=_marks(entities),
        text_only_marks=_marks(text_only),
        changes=changes(entities, text_only),
        pictures=result["pictures"],
        read_in_part=result.get("read_in_part"),  # A Space runs the code that its model was saved with.
        drawings=drawings,
        has_picture_names=len(result["entities"]) > len(entities),
    )


def _standing_in(picture: int | None, entities: Iterable["Entity"]) -> list["Entity"]:
    return [entity for entity in entities if entity["picture"] == picture]


def _drawing(
    tagger: "MVPNPipeline", image: bytes, evidence: dict[str, Any], names: list["Entity"]
) -> Drawing:
    """On the picture as it was read. A browser may turn the same file otherwise, or not show it at all."""
    picture, hues = tagger.builder.reader.read_picture(image, SIDE), _hues(tagger)
    regions = [
        Outline(region["box"], str(number), f"region-{(number - 1) % REGION_COLOURS}")
        for number, region in enumerate(evidence["regions"], 1)
        if region["box"]
    ]
    outlines = [
        Outline(box, name["entity_group"], "name", hues[name["entity_group"]])
        for name in names
        if (box := name["box"])
    ]
    return Drawing(jpeg_url(picture.image, SIDE, QUALITY), picture.size, outlines, _marks(names), regions)


def _hues(tagger: "MVPNPipeline") -> dict[str, int]:
    """Each of the model's entity types, and its colour."""
    types = tagger.model.config.entity_types
    return {name: (FIRST_HUE + index * HUE_STEP) % 360 for index, name in enumerate(types)}


def _marks(entities: Iterable["Entity"]) -> list[Mark]:
    return [Mark(e["start"], e["end"], e["entity_group"], f"{e['score']:.0%}") for e in entities]


def _inputs(layout: "Layout") -> list[str]:
    """What the model reads, in a visitor's words."""
    sees = layout.pixels or layout.computes_global_caption or layout.computes_dense_captions
    reads = {
        "the text of a post": True,
        "what its pictures show": sees,
        "the captions you give its pictures": layout.global_caption and not layout.computes_global_caption,
        "any writing in the pictures": True,
        "the context you add": layout.context,
    }
    return [name for name, is_read in reads.items() if is_read]
