"""Keeps a model to the inputs that its training data has enough of. Other layers would stay untrained."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import torch
from transformers import PreTrainedTokenizerBase

from ..configuration_mvpn import MVPNConfig
from ..corpora.pictures.census import PictureCensus, count_pictures
from ..encoding.scene_maker import SceneMaker
from ..evaluation.progress import progress
from ..inputs.batches import chunks
from ..inputs.notices import Notices
from ..inputs.pieces import PieceEncoder
from ..inputs.posts import Attachment, Post
from ..inputs.rows import Row
from ..vision.object_captions import is_composed
from ..vision.reader import SceneReader
from .recipes import DETECTIONS, USUAL_REGIONS, Recipe
from .store import DiskStore

logger = logging.getLogger("mvpn")

POSTS_AT_ONCE = 16
PICTURE_LABELS = "labels for the names in their pictures"


def posts_needed(posts: int) -> int:
    """How many of a corpus's posts must have an input: a twentieth, from 30 to 500, or half of a tiny set."""
    return math.ceil(min(max(posts / 20, 30), 500, posts / 2))


def is_enough(count: int, posts: int, what: str) -> bool:
    if 0 < count < posts_needed(posts):
        logger.warning(
            f"Only {count:,} of {posts:,} training posts have {what}, and it takes {posts_needed(posts)} to "
            "learn from them. That input stays off."
        )
    return count >= posts_needed(posts)


def narrowed(recipe: Recipe, posts: Sequence[Post], census: PictureCensus) -> Recipe:
    """Switch off each input that is too rare in `posts`, and computed captions that are unlike theirs."""
    needed = posts_needed(census.posts)
    own_global, own_dense = _computable_captions(recipe, posts, census)
    counts = {
        "use_pixels": (census.pixels, "a readable picture"),
        "use_global_caption": (max(census.captions, own_global), "a caption of their picture"),
        "use_dense_captions": (max(census.dense_captions, own_dense), "captions of regions"),
        "use_writing": (max(census.writing, census.readable), "a picture whose words could be read"),
        "use_context": (census.contexts, "a context"),
        "use_picture_entities": (census.picture_entities, PICTURE_LABELS),
    }
    values: dict[str, Any] = {
        name: getattr(recipe, name) and is_enough(count, census.posts, what)
        for name, (count, what) in counts.items()
    }
    values |= {"write_global_captions": own_global >= needed, "write_dense_captions": own_dense >= needed}
    if not recipe.max_regions and "max_regions" not in recipe.named:
        values["max_regions"] = USUAL_REGIONS if is_enough(census.regions, census.posts, "regions") else 0
    recipe = replace(recipe, **values)
    can_filter = recipe.uses_pictures and recipe.relevance_filter != "none"
    if not (can_filter and is_enough(max(census.readable, census.relevance), census.posts, "a relevance")):
        recipe = replace(recipe, relevance_filter="none")
    return recipe


def _computable_captions(recipe: Recipe, posts: Sequence[Post], census: PictureCensus) -> tuple[int, int]:
    """How many posts have a global caption, and dense ones, of the kind that the recipe would compute.

    A generative captioner's are like any others. Those composed from detections are like no others.
    """
    if recipe.captioner is None:
        return 0, 0
    whole = dense = census
    if recipe.captioner == DETECTIONS and census.captions:
        whole = _census_where(posts, lambda picture: _is_ours(picture.caption))
    if recipe.captioner == DETECTIONS and census.dense_captions:
        dense = _census_where(posts, lambda picture: all(_is_ours(r.caption) for r in picture.regions or ()))
    return max(whole.readable, whole.captions), max(dense.pixels, dense.dense_captions)


def _is_ours(caption: str | None) -> bool:
    return caption is None or is_composed(caption)


def _census_where(posts: Sequence[Post], is_kept: Callable[[Attachment], bool]) -> PictureCensus:
    return count_pictures(replace(post, pictures=tuple(filter(is_kept, post.pictures))) for post in posts)


def has_enough_writing(posts: Sequence[Post], reader: SceneReader, cache_dir: str | Path | None) -> bool:
    """Read pictures until enough posts have words in them. What is read goes into the cache."""
    layout = replace(
        reader.layout,
        pixels=False,
        global_caption=False,
        dense_captions=False,
        relevance=False,
        max_regions=0,
    )
    reader = replace(reader, layout=layout, notices=Notices(is_quiet=True))
    maker = SceneMaker(reader, store=DiskStore(reader, cache_dir, torch.float32), strict=False)
    count = 0
    for part in chunks(progress("Looking for words in the pictures", len(posts), posts), POSTS_AT_ONCE):
        count += sum(any(scene.writing for scene in scenes) for scenes in maker.finish(maker.start(part)))
        if count >= posts_needed(len(posts)):
            break
    return is_enough(count, len(posts), "words in their pictures")


def usual_relevance(rows: Sequence[Row], config: MVPNConfig) -> float:
    """The median relevance of the pictures that count, for captions that have no picture to score."""
    counts = config.layout.counts
    scores = [score for row in rows for score in row.relevance if counts(score)]
    return round(median(scores), 3) if scores else config.default_relevance


def context_cutter(tokenizer: PreTrainedTokenizerBase, limit: int) -> Callable[[str], bool]:
    """A test of whether a context has more than `limit` pieces."""
    encoder = PieceEncoder(tokenizer)
    return lambda context: encoder.is_cut([context], limit)
