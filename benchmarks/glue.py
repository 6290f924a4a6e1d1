"""The baseline for the whole job: what a user would glue together, with each library's defaults.

RapidOCR reads a post's pictures, and transformers' pipeline tags its text and those lines, a post at a time.
"""

from collections.abc import Iterator, Sequence

from rapidocr import RapidOCR
from transformers import pipeline

from mvpn.evaluation.labels import as_tagged
from mvpn.inputs.posts import PictureName, Post
from mvpn.inputs.spans import CharSpan
from mvpn.tagging.results import Tagged

STOCK_MODEL = "dslim/bert-base-NER"


class Glue:
    """Tags posts whose pictures are files."""

    def __init__(self) -> None:
        self.ocr = RapidOCR(params={"Global.log_level": "critical"})
        self.ner = pipeline("ner", STOCK_MODEL, aggregation_strategy="first", device="cpu")

    def __call__(self, posts: Sequence[Post]) -> list[Tagged]:
        return [as_tagged(post, self._spans(post.text), list(self._names(post)), True) for post in posts]

    def _spans(self, text: str) -> list[CharSpan]:
        return [CharSpan(found["entity_group"], found["start"], found["end"]) for found in self.ner(text)]

    def _names(self, post: Post) -> Iterator[PictureName]:
        for number, picture in enumerate(post.pictures):
            if writing := " ".join(getattr(self.ocr(picture.source), "txts", None) or ()):
                for span in self._spans(writing):
                    yield PictureName(writing[span.start : span.end], span.type, number)
