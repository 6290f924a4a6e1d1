"""Posts with one input taken away or swapped, to see what that input is worth."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from ..inputs.layout import Layout
from ..inputs.posts import Attachment, Post, Region
from ..tagging.results import Tagged
from ..vision.scenes import Scene


@dataclass(frozen=True)
class Ablations:
    """Each is made from what the model was given the first time, so no picture is described twice."""

    posts: Sequence[Post]
    tagged: Sequence[Tagged]

    def for_layout(self, layout: Layout) -> dict[str, Iterator[Post]]:
        """By name: the posts without each input that the model uses and that they have."""
        scenes = [scene for result in self.tagged for scene in result.scenes]
        has_captions = any(area.caption for scene in scenes for area in scene.areas())
        single = {
            "no_pixels": layout.pixels and self._changed(_without_pixels),
            "no_captions": has_captions and self._changed(_without_captions),
            "no_writing": any(scene.writing for scene in scenes) and self._changed(without_writing),
        }
        found: dict[str, Iterator[Post]] = {}
        if layout.visual:
            found["no_pictures"] = (post.without_pictures() for post in self.posts)
            found["shuffled_pictures"] = self._shuffled()
        # Where a picture gives the model one thing only, `no_pictures` has said what it is worth.
        if sum(map(bool, single.values())) > 1:
            found |= {name: posts for name, posts in single.items() if posts}
        if layout.context and any(post.context for post in self.posts):
            found["no_context"] = (replace(self._described(i), context=None) for i in range(len(self.posts)))
        return found

    def _described(self, index: int) -> Post:
        post = self.posts[index]
        return replace(post, pictures=tuple(map(_attachment, post.pictures, self.tagged[index].scenes)))

    def _changed(self, change: Callable[[Attachment], Attachment]) -> Iterator[Post]:
        for post in map(self._described, range(len(self.posts))):
            yield replace(post, pictures=tuple(map(change, post.pictures)))

    def _shuffled(self) -> Iterator[Post]:
        """Each post with pictures gets another such post's. Relevance is scored anew where it was computed,
        and stays with the post where it was supplied."""
        pictured = [index for index, post in enumerate(self.posts) if post.pictures]
        random.Random(0).shuffle(pictured)
        donors = dict(zip(pictured, pictured[1:] + pictured[:1], strict=True))
        for index, post in enumerate(self.posts):
            relevance = post.pictures[0].relevance if post.pictures else None
            pictures = self._described(donors.get(index, index)).pictures
            yield replace(post, pictures=tuple(replace(picture, relevance=relevance) for picture in pictures))


def _attachment(given: Attachment, scene: Scene) -> Attachment:
    """A picture with all that was computed of it, as if that had been supplied."""
    crops = [region.source for region in given.regions or ()] or [None] * len(scene.regions or [])
    regions = [Region(r.box, r.caption, crop) for r, crop in zip(scene.regions or [], crops, strict=False)]
    return Attachment(
        given.source,
        scene.caption,
        None if scene.regions is None else tuple(regions),
        scene.relevance,
        scene.writing,
    )


def _without_pixels(picture: Attachment) -> Attachment:
    regions = picture.regions and tuple(replace(region, source=None) for region in picture.regions)
    return replace(picture, source=None, regions=regions)


def _without_captions(picture: Attachment) -> Attachment:
    regions = picture.regions and tuple(replace(region, caption="") for region in picture.regions)
    return replace(picture, caption="", regions=regions)


def without_writing(picture: Attachment) -> Attachment:
    return replace(picture, writing="")
