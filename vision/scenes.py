"""Completes posts with what a model needs of their pictures. What a caller supplied is never recomputed."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from ..inputs.layout import Layout
from ..inputs.posts import Post, text_of, without_picture
from .captioners import Captioner, caption_box, caption_objects
from .parts import Part
from .pictures import Picture, PictureError, identity, in_threads, read_picture
from .regions import Detector
from .relevance import RelevanceScorer


@dataclass
class SceneReader:
    """The processor's vision parts. Without a `captioner`, captions are composed from detections."""

    layout: Layout
    detector: Detector | None
    captioner: Captioner | None
    clip: RelevanceScorer | None

    def parts_in_use(self) -> dict[str, Part]:
        layout = self.layout
        used = [
            self.detector if layout.max_regions or (layout.captions and not self.captioner) else None,
            self.captioner if layout.captions else None,
            self.clip if layout.visual and layout.relevance else None,
        ]
        return {part.role: part for part in used if part is not None}

    def unload(self) -> None:
        """Free the parts' memory. They load again when they are next used."""
        for part in self.parts_in_use().values():
            part._loaded = None

    @property
    def side(self) -> int:
        """The least side to decode at. It is the same for every post, so that supplying regions or
        captions does not change the pixels."""
        used = self.parts_in_use()
        cropped = self.layout.crops or "captioner" in used
        return max(self.layout.image_size * (4 if cropped else 1), getattr(used.get("detector"), "size", 0))

    def select(self, post: Post) -> Post:
        """Keep only the visual fields that the model uses, or needs to compute one that it uses."""
        layout = self.layout
        if not layout.visual or post["relevance"] == 0:
            return without_picture(post) | {"relevance": post["relevance"]}
        regions = post["regions"] and post["regions"][: layout.max_regions]
        if regions and not layout.dense_captions:
            regions = [region | {"caption": None} for region in regions]
        post = post | {
            "caption": post["caption"] if layout.global_caption else None,
            "regions": regions if layout.max_regions else None,
            "relevance": post["relevance"] if layout.relevance else None,
        }
        if not (layout.pixels or self.lacks_description(post) or self.lacks_relevance(post)):
            post["image"] = None
        return post

    def lacks_description(self, post: Post) -> bool:
        layout, regions = self.layout, post["regions"]
        return (
            (layout.global_caption and post["caption"] is None)
            or (layout.max_regions > 0 and regions is None)
            or (layout.dense_captions and any(region["caption"] is None for region in regions or []))
        )

    def lacks_relevance(self, post: Post) -> bool:
        return self.layout.relevance and post["relevance"] is None

    def open(self, posts: Sequence[Post], strict: bool = True) -> list[Post]:
        """Copies of `posts` with each picture decoded, once. Unless `strict`, a post that has a bad picture
        goes on without it, and says why in `picture_error`."""
        posts = [post | {"regions": post["regions"] and [dict(r) for r in post["regions"]]} for post in posts]
        holders = [(post, holder) for post in posts for holder in (post, *(post["regions"] or []))]
        sources = {identity(holder["image"]): holder["image"] for _, holder in holders}
        sources.pop(None, None)

        def attempt(source: Any) -> Picture | PictureError:
            try:
                return read_picture(source, self.side)
            except PictureError as error:
                return error

        read: dict[Hashable, Any] = dict(
            zip(sources, in_threads(attempt, list(sources.values())), strict=True)
        )
        for post, holder in holders:
            try:
                found, holder["image"] = read.get(identity(holder["image"])), None
                if isinstance(found, PictureError):
                    raise found
                holder["image"] = found
                if holder is not post and holder["box"] and post["image"]:
                    box, holder["box"] = holder["box"], None
                    post["image"].fractions(box)
                    holder["box"] = box
            except PictureError as error:
                if strict:
                    raise
                post["picture_error"] = str(error)
        return posts

    def describe(self, posts: Sequence[Post]) -> None:
        """Fill in the regions and captions of opened posts."""
        layout = self.layout
        pictured = [post for post in posts if post["image"] is not None]
        searched = [post for post in pictured if layout.max_regions and post["regions"] is None]
        objects = self._part("detector")([post["image"] for post in searched]) if searched else {}
        for post in searched:
            found = objects[post["image"]][: layout.max_regions]
            post["regions"] = [{"box": item.box, "caption": None, "image": None} for item in found]

        # Each caption to write: who holds it, the picture, and the box in it if there is one.
        wanted: list[Any] = [(post, post["image"], None) for post in pictured if layout.global_caption]
        for post in posts if layout.dense_captions else []:
            for region in post["regions"] or []:
                if region["image"] is not None:
                    wanted.append((region, region["image"], None))
                elif region["box"] and post["image"] is not None:
                    wanted.append((region, post["image"], tuple(region["box"])))
        wanted = [item for item in wanted if item[0]["caption"] is None]

        if self.captioner is not None:
            views = {(picture, box): picture.crop(box) if box else picture for _, picture, box in wanted}
            captions = self.captioner(list(views.values()))
            for holder, picture, box in wanted:
                holder["caption"] = captions[views[picture, box]]
        elif wanted:
            objects |= self._part("detector")([picture for _, picture, _ in wanted if picture not in objects])
            for holder, picture, box in wanted:
                found = objects[picture]
                holder["caption"] = caption_box(box, picture, found) if box else caption_objects(found)

    def score(self, posts: Sequence[Post]) -> None:
        """Fill in the relevance of opened posts that have a picture to score."""
        wanted = [post for post in posts if post["image"] is not None and self.lacks_relevance(post)]
        if wanted:
            scores = self._part("clip")(
                [text_of(post) for post in wanted], [post["image"] for post in wanted]
            )
            for post, score in zip(wanted, scores, strict=True):
                post["relevance"] = score

    def complete(self, posts: Sequence[Post], strict: bool = True) -> list[Post]:
        opened = self.open([self.select(post) for post in posts], strict)
        self.describe(opened)
        self.score(opened)
        return opened

    def _part(self, role: str) -> Any:
        if getattr(self, role) is None:
            raise ValueError(f"This processor has no {role}. Give it one, or supply what it would compute.")
        return getattr(self, role)


def description(post: Post) -> dict[str, Any]:
    """The caption, regions and relevance of a completed post, as plain data."""
    regions = post["regions"] and [{"box": r["box"], "caption": r["caption"]} for r in post["regions"]]
    return {"caption": post["caption"], "regions": regions, "relevance": post["relevance"]}
