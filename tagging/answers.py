"""Answers checked requests, for the endpoint handler and the server alike.

A post with a bad picture fails alone. In a list, `{"error": CAUSE}` takes its place; by itself, it raises.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..inputs.posts import Post, Unavailable
from ..vision.pictures import PictureError
from .options import TagOptions
from .requests import Request

if TYPE_CHECKING:
    from ..pipeline_mvpn import MVPNPipeline


@dataclass
class Outcome:
    """What became of one post: the pipeline's result, or why there is none."""

    result: object = None
    error: str | None = None


def tag_requests(tagger: "MVPNPipeline", requests: Sequence[Request]) -> list[list[Outcome]]:
    """Each request's outcomes. Posts with the same options share passes, whichever request they came in."""
    reader = tagger.builder.reader
    outcomes = [[Outcome() for _ in request.posts] for request in requests]
    groups: dict[TagOptions, list[tuple[Post, Outcome]]] = defaultdict(list)
    for request, of_request in zip(requests, outcomes, strict=True):
        options = tagger.options.changed(**request.parameters, skip_bad_pictures=True)
        if request.unread and (reader.layout.visual or options.in_pictures):
            reader.notices.no_picture(request.unread, "that picture as base64")
        for post, outcome in zip(request.posts, of_request, strict=True):
            if isinstance(post, Unavailable):
                outcome.error = post.reason
            else:
                groups[options].append((post, outcome))

    for options, group in groups.items():
        results = tagger.tag([post for post, _ in group], options)
        for (_, outcome), tagged in zip(group, results, strict=True):
            outcome.result, outcome.error = tagged.result(), tagged.picture_error
    return outcomes


def answer_of(request: Request, outcomes: Sequence[Outcome]) -> object:
    """The answer as plain data. Raises `PictureError` if the request is a single post, and that failed."""
    if not request.is_single:
        return [{"error": outcome.error} if outcome.error else outcome.result for outcome in outcomes]
    if outcomes[0].error:
        raise PictureError(outcomes[0].error)
    return outcomes[0].result
