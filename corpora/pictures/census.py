"""Counts a corpus's pictures, and checks that they were found."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from ...inputs.posts import Post, Source
from ...inputs.tags import types_of
from ...vision.pictures import PictureError, open_image, read_picture
from ..corpus import Corpus

Check = Callable[[Source], PictureError | None]


@dataclass
class PictureCensus:
    """Numbers of posts. A post with several pictures can count as readable, missing and broken at once."""

    posts: int = 0
    named: int = 0  # They name a picture,
    readable: int = 0  # which can be read,
    missing: int = 0  # or does not exist,
    broken: int = 0  # or cannot be read.
    lost: int = 0  # None of the pictures that they name can be read, and no caption stands in.
    pixels: int = 0  # They have a picture or a crop to look at.
    regions: int = 0
    captions: int = 0
    dense_captions: int = 0
    relevance: int = 0
    writing: int = 0
    contexts: int = 0
    picture_entities: int = 0  # The names in their pictures are labelled, and can be read.
    first_problem: str | None = None  # What is wrong with a picture of the first lost post.

    def add(self, post: Post, problem_of: Check) -> None:
        regions = [region for picture in post.pictures for region in picture.regions or ()]
        sources = [picture.source for picture in post.pictures if picture.source is not None]
        problems = [problem for source in sources if (problem := problem_of(source))]
        is_readable = len(problems) < len(sources)
        has_crop = any(region.source is not None and not problem_of(region.source) for region in regions)
        has_caption = any(picture.caption for picture in post.pictures)
        has_dense_caption = any(region.caption for region in regions)
        if problems and not (is_readable or has_crop or has_caption or has_dense_caption):
            self.lost += 1
            self.first_problem = self.first_problem or str(problems[0])
        self.posts += 1
        self.named += bool(sources)
        self.readable += is_readable
        self.missing += any(problem.is_missing for problem in problems)
        self.broken += any(not problem.is_missing for problem in problems)
        self.pixels += is_readable or has_crop
        self.regions += bool(regions)
        self.captions += has_caption
        self.dense_captions += has_dense_caption
        self.relevance += any(picture.relevance is not None for picture in post.pictures)
        self.writing += any(picture.writing for picture in post.pictures)
        self.contexts += bool(post.context)
        has_writing = any(picture.writing for picture in post.pictures)
        self.picture_entities += post.picture_entities is not None and (is_readable or has_writing)


def picture_problem(source: Source, decode: bool = False) -> PictureError | None:
    """What is wrong with a picture's header or, with `decode`, with any of it."""
    try:
        if decode:
            read_picture(source, 1)
        else:
            with open_image(source):
                pass
    except PictureError as error:
        return error
    return None


def count_pictures(posts: Iterable[Post], decode: bool = False) -> PictureCensus:
    remembered = lru_cache(16)(picture_problem)  # Neighbouring posts often share a picture.

    def problem_of(source: Source) -> PictureError | None:
        return remembered(source, decode) if isinstance(source, Path) else picture_problem(source, decode)

    census = PictureCensus()
    for post in posts:
        census.add(post, problem_of)
    return census


def require_pictures(
    corpus: Corpus,
    split: str,
    census: PictureCensus,
    beside: Iterable[Corpus] = (),
    otherwise: str = "use a text-only model",
) -> None:
    """Stop where most pictures are lost: that is a wrong folder, and the results would be text-only.

    A captions file must serve this corpus, or one of those that are read `beside` it.
    """
    if census.lost > census.named / 2:
        raise ValueError(
            f"In {corpus.data}, {census.lost} of {census.named} posts that name a picture have neither "
            f"that picture nor a caption. {census.first_problem} "
            f"Searched: {corpus.finder(corpus.splits[split][0]).searched()}. "
            f"Pass --images or --captions, or {otherwise}."
        )
    was_used = any(other.captions and other.captions.was_used for other in (corpus, *beside))
    if corpus.captions and census.named > 20 and not was_used:
        raise ValueError(f"No image_id in {corpus.captions.path} matches a picture of {corpus.data}.")


def entity_types(*datasets: Iterable[Post]) -> set[str]:
    types: set[str] = set()
    for post in (post for dataset in datasets for post in dataset):
        types.update(types_of(map(str, post.tags or ())), (name.type for name in post.picture_entities or ()))
    return types
