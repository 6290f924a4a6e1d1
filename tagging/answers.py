"""Answers checked requests, for the endpoint handler and the server alike.

A post with a bad picture fails alone. In a list, `{"error": CAUSE}` takes its place; by itself, it raises.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from ..encoding.builder import RowBuilder
from ..inputs.posts import Post, Unavailable
from ..vision.pictures import PictureError
from .requests import Parameters, Request
from .results import Tagged

# Few posts hold few of any one length, so a CPU would spend a quarter of a full-size pass on padding.
FEW_POSTS = 64
BATCH_SIZE_FOR_FEW_ON_CPU = 8


class Tagger(Protocol):
    """What is needed here of `MVPNPipeline`."""

    builder: RowBuilder

    def tag(
        self,
        posts: Iterable[Post],
        *,
        batch_size: int | None = None,
        strict: bool,
        explain: bool,
        threshold: float | None,
    ) -> Iterator[Tagged]: ...


@dataclass
class Outcome:
    """What became of one post: the pipeline's result, or why there is none."""

    result: object = None
    error: str | None = None


def tag_requests(tagger: Tagger, requests: Sequence[Request]) -> list[list[Outcome]]:
    """Each request's outcomes. Posts share the model's passes, whichever request they came in."""
    outcomes = [[Outcome() for _ in request.posts] for request in requests]
    groups: dict[tuple[bool, float | None], list[tuple[Post, Parameters, Outcome]]] = defaultdict(list)
    for request, of_request in zip(requests, outcomes, strict=True):
        _mention_unread_keys(tagger, request)
        asked = request.parameters
        for post, outcome in zip(request.posts, of_request, strict=True):
            if isinstance(post, Unavailable):
                outcome.error = post.reason
            else:
                groups[asked.explain, asked.threshold].append((post, asked, outcome))

    for (explain, threshold), group in groups.items():
        posts = [post for post, _, _ in group]
        is_few = len(posts) <= FEW_POSTS and tagger.builder.device.type == "cpu"
        size = BATCH_SIZE_FOR_FEW_ON_CPU if is_few else None
        tag = partial(tagger.tag, batch_size=size, strict=False, threshold=threshold)
        whole, bare = tag(posts, explain=explain), tag(map(Post.without_pictures, posts), explain=False)
        for (_, asked, outcome), tagged in zip(group, whole, strict=True):
            kept = _without(tagged, asked.ignore_labels)
            outcome.error = tagged.picture_error
            if explain:
                outcome.result = kept.explanation(_without(next(bare), asked.ignore_labels))
            else:
                outcome.result = kept.entities()
    return outcomes


def answer_of(request: Request, outcomes: Sequence[Outcome]) -> object:
    """The answer as plain data. Raises `PictureError` if the request is a single post, and that failed."""
    if not request.is_single:
        return [{"error": outcome.error} if outcome.error else outcome.result for outcome in outcomes]
    if outcomes[0].error:
        raise PictureError(outcomes[0].error)
    return outcomes[0].result


def _without(tagged: Tagged, types: frozenset[str]) -> Tagged:
    return replace(tagged, spans={span: p for span, p in tagged.spans.items() if span.type not in types})


def _mention_unread_keys(tagger: Tagger, request: Request) -> None:
    reader = tagger.builder.reader
    if request.unread and reader.layout.visual:
        reader.notices.no_picture(request.unread, "that picture as base64")
