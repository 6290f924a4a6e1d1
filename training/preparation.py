"""`mvpn prepare`: describes a corpus's pictures once, in a file that `--captions` reads back."""

import json
import logging
from pathlib import Path
from typing import Any

import torch

from ..corpora.corpus import Corpus
from ..corpora.pictures.census import count_pictures, require_pictures
from ..encoding.scene_maker import SceneMaker
from ..evaluation.progress import progress
from ..hub.files import write_atomically
from ..inputs.batches import chunks
from ..inputs.layout import Layout
from ..inputs.posts import Attachment
from ..vision.reader import SceneReader
from ..vision.scenes import Scene
from .assembly import vision_parts
from .cache import POSTS_BETWEEN_WRITES_ON_CPU
from .recipes import Recipe
from .store import DiskStore

logger = logging.getLogger("mvpn")


def prepare(
    corpus: Corpus,
    output: Path,
    recipe: Recipe,
    cache_dir: str | Path | None = None,
    device: Any = None,
    overwrite: bool = False,
    dtype: str | None = None,
) -> None:
    """Write one row a picture; with relevance, one for each text that the picture comes with."""
    corpus.check_output(output, overwrite)
    total = 0
    for split in corpus.splits:
        census = count_pictures(corpus.posts(split, tagged=False))
        require_pictures(corpus, split, census)
        total += census.named
    if not total:
        raise ValueError(f"No post of {corpus.data} names a picture. Pass --image-column.")

    place = torch.device(device or torch.accelerator.current_accelerator(True) or "cpu")
    kind = getattr(torch, dtype or "float32")
    reader = SceneReader(_layout(recipe), *vision_parts(recipe))
    if not reader.parts_in_use():
        raise ValueError("This preset has no slow part, so there is nothing to prepare. Name a --captioner.")
    for part in reader.parts_in_use().values():
        part.pin()
    reader.place(place, kind)
    maker = SceneMaker(reader, store=DiskStore(reader, cache_dir, kind), strict=False)

    every = (post for split in corpus.splits for post in corpus.posts(split, tagged=False))
    named = (post for post in every if any(picture.source is not None for picture in post.pictures))
    rows: dict[tuple[str, str | None], dict[str, Any]] = {}
    first: dict[str, dict[str, Any]] = {}
    failed = set()
    size = POSTS_BETWEEN_WRITES_ON_CPU if place.type == "cpu" else 64
    with progress("Describing", total) as bar:
        for posts in chunks(named, size):
            for post, scenes in zip(posts, maker.finish(maker.start(posts)), strict=True):
                for picture, scene in zip(post.pictures, scenes, strict=True):
                    if picture.name is not None:
                        failed.update([picture.name] if scene.error else [])
                        # A picture with several texts has one description, and a relevance for each.
                        first[picture.name] = first.get(picture.name) or _described(picture, scene)
                        row = first[picture.name] | _scored(scene)
                        if row:
                            rows[picture.name, row.get("text")] = {"image_id": picture.name} | row
            bar.update(len(posts))
    lines = (json.dumps(row, ensure_ascii=False) + "\n" for row in rows.values())
    write_atomically(output, "".join(lines).encode(errors="backslashreplace"))
    logger.info(f"Wrote {len(rows):,} rows to {output}; {len(failed):,} pictures were missing or broken.")


def _layout(recipe: Recipe) -> Layout:
    """All that the recipe could compute of a picture, other than its features."""
    return Layout(
        pixels=False,
        global_caption=recipe.captioner is not None,
        dense_captions=recipe.captioner is not None and recipe.max_regions > 0,
        relevance=recipe.relevance_filter != "none",
        max_regions=recipe.max_regions,
        crops=recipe.region_pooling == "crop",
        image_size=224,
        window=recipe.window,
        writing_pieces=recipe.writing_pieces if recipe.use_writing else 0,
    )


def _described(picture: Attachment, scene: Scene) -> dict[str, Any]:
    described = scene.description() | {"relevance": None}
    if any(region.source is not None for region in picture.regions or ()):
        described["regions"] = None  # Crops that come as files stay with their post.
    return {name: value for name, value in described.items() if value is not None}


def _scored(scene: Scene) -> dict[str, Any]:
    return {} if scene.relevance is None else {"relevance": scene.relevance, "text": scene.text}
