"""A post as the error page shows it: its gold entities, the model's, and its pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from ..corpora.examples import Example
from ..inputs.posts import Attachment
from ..inputs.spans import CharSpan
from ..tagging.results import Tagged
from ..vision.pictures import PictureError, Size, read_picture
from ..vision.scenes import Scene
from .alignment import gold_spans
from .markup import Mark, Outline, jpeg_url
from .mistakes import Kind, Mistake, find_mistakes, only_in
from .picture_cases import Verdict, verdicts

THUMBNAIL_SIDE = 224
SIDE_WITH_NAMES = 560  # Letters must be legible.
THUMBNAIL_QUALITY = 65


@dataclass(frozen=True)
class Attempt:
    """What the model found in a post, in characters, and how that is wrong."""

    found: list[CharSpan]
    mistakes: list[Mistake]

    @classmethod
    def of(cls, gold: Sequence[CharSpan], tagged: Tagged) -> "Attempt":
        found = tagged.char_spans()
        return cls(found, find_mistakes(gold, found))

    def marks(self) -> list[Mark]:
        """Each found entity, right or wrong, and each missed one."""
        kinds: dict[CharSpan, Kind | None] = dict.fromkeys(self.found)
        for mistake in self.mistakes:
            kinds |= dict.fromkeys(mistake.found or [mistake.span], mistake.kind)
        return [
            Mark(span.start, span.end, span.type, kind or "", kind.slug if kind else "right")
            for span, kind in kinds.items()
        ]


@dataclass(frozen=True)
class Case:
    """One post of the page.

    Attributes:
        index: The post's place in its dataset.
        text_only: The attempt without the post's pictures, if it has any and one was made.
        verdicts: On the names in its pictures.
    """

    index: int
    tagged: Tagged
    gold: list[CharSpan]
    model: Attempt
    text_only: Attempt | None
    verdicts: list[Verdict]

    @classmethod
    def of(cls, index: int, post: Example, tagged: Tagged, text_only: Tagged | None) -> "Case":
        gold = gold_spans(post, tagged)
        bare = Attempt.of(gold, text_only) if text_only and post.pictures else None
        return cls(index, tagged, gold, Attempt.of(gold, tagged), bare, verdicts(post, tagged))

    @property
    def picture_mistakes(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.kind]

    @property
    def helped(self) -> list[Mistake]:
        """The mistakes that the pictures mended."""
        return only_in(self.text_only.mistakes, self.model.mistakes) if self.text_only else []

    @property
    def hurt(self) -> list[Mistake]:
        """The mistakes that the pictures caused."""
        return only_in(self.model.mistakes, self.text_only.mistakes) if self.text_only else []

    def gold_marks(self) -> list[Mark]:
        return [Mark(span.start, span.end, span.type, style="gold") for span in self.gold]

    def keys(self) -> list[list[str]]:
        """What the page filters by: for each mistake made or mended, its kind, its effect and its types."""
        hurt = set(self.hurt)
        made = [[m.kind.slug, "hurt" if m in hurt else "", *m.types] for m in self.model.mistakes]
        made += [[verdict.style, "", *verdict.types] for verdict in self.picture_mistakes]
        return made + [[mistake.kind.slug, "helped", *mistake.types] for mistake in self.helped]


@dataclass(frozen=True)
class Figure:
    """One picture of a post.

    Attributes:
        url: Its thumbnail, unless it is missing, broken, or was given only as a description.
        error: What is wrong with it, or with one of its regions.
    """

    name: str
    url: str | None
    size: Size
    outlines: list[Outline]
    error: str | None
    is_missing: bool
    caption: str | None
    regions: list[str]
    writing: str | None
    relevance: float | None


def figures(post: Example, case: Case) -> list[Figure]:
    """A text-only model has no scenes, and its posts' pictures are shown all the same."""
    return [
        _figure(given, scene or Scene(post.text), case.verdicts, index)
        for index, (given, scene) in enumerate(zip_longest(post.pictures, case.tagged.scenes))
    ]


def _figure(given: Attachment, scene: Scene, verdicts: Sequence[Verdict], index: int) -> Figure:
    url, size, error, side = None, (1, 1), scene.error, SIDE_WITH_NAMES if verdicts else THUMBNAIL_SIDE
    if given.source is not None:
        try:
            picture = read_picture(given.source, side)
            url, size = jpeg_url(picture.image, side, THUMBNAIL_QUALITY), picture.size
        except PictureError as failure:
            error = failure
    return Figure(
        name=given.source.name if isinstance(given.source, Path) else "",
        url=url,
        size=size,
        outlines=[
            Outline(v.box, v.types[-1], f"name {v.style}") for v in verdicts if v.box and v.picture == index
        ],
        error=_without_folders(str(error), given) if error else None,
        is_missing=bool(error and error.is_missing),
        caption=scene.caption or given.caption,
        regions=[region.caption for region in scene.regions or given.regions or () if region.caption],
        writing=scene.description()["writing"] or given.writing,
        relevance=given.relevance if scene.relevance is None else scene.relevance,
    )


def _without_folders(message: str, given: Attachment) -> str:
    for source in (given.source, *(region.source for region in given.regions or ())):
        if isinstance(source, Path):
            message = message.replace(str(source), source.name)
    return message
