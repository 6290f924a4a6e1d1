"""Counts what a corpus holds: `mvpn inspect`, and the check that its pictures were found."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from statistics import median
from typing import Any

from ..inputs.posts import Post, unwrap
from ..inputs.tags import repair, spans_of, types_of
from ..vision.pictures import PictureError, open_image, read_picture
from .corpus import Corpus


@dataclass
class PictureCensus:
    """Numbers of posts."""

    posts: int = 0
    named: int = 0  # They name a picture,
    missing: int = 0  # which does not exist,
    broken: int = 0  # or cannot be read,
    lost: int = 0  # and no caption stands in for it.
    pixels: int = 0  # They have a picture or a crop to look at.
    captions: int = 0
    dense_captions: int = 0
    relevance: int = 0

    @property
    def pictures(self) -> int:
        return self.named - self.missing - self.broken


def picture_problem(source: Any, decode: bool = False) -> PictureError | None:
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
    census, problem_of = PictureCensus(), lru_cache(16)(picture_problem)
    for post in posts:
        regions, is_readable = post["regions"] or [], False
        has_caption, has_dense = bool(post["caption"]), any(region["caption"] for region in regions)
        has_crop = any(region["image"] and not picture_problem(region["image"]) for region in regions)
        if post["image"] is not None:
            problem = problem_of(unwrap(post["image"]), decode)
            is_readable = problem is None
            census.named += 1
            census.missing += problem is not None and problem.is_missing
            census.broken += problem is not None and not problem.is_missing
            census.lost += not (is_readable or has_caption or has_dense or has_crop)
        census.posts += 1
        census.pixels += is_readable or has_crop
        census.captions += has_caption
        census.dense_captions += has_dense
        census.relevance += post["relevance"] is not None
    return census


def require_pictures(corpus: Corpus, split: str, census: PictureCensus) -> None:
    """Stop where most pictures are lost: that is a wrong folder, and the results would be text-only."""
    if census.lost > census.named / 2:
        raise ValueError(
            f"In {corpus.data}, {census.lost} of {census.named} posts that name a picture have neither "
            f"that picture nor a caption. Searched: {corpus.finder(corpus.splits[split][0]).searched()}. "
            "Pass --images or --captions, or use a text-only model (--variant bert-crf)."
        )
    if corpus.captions and census.named > 20 and not corpus.captions.was_used:
        raise ValueError(f"No image_id in {corpus.captions.path} matches a picture of {corpus.data}.")


def entity_types(*datasets: Any) -> set[str]:
    return set(types_of(tag for dataset in datasets for tags in dataset["ner_tags"] for tag in tags))


def inspect_corpus(corpus: Corpus) -> dict[str, dict[str, Any]]:
    """For each split: posts, entities by CoNLL counting, lengths, pictures, and what other splits share."""
    report: dict[str, dict[str, Any]] = {}
    seen = {}
    for split in corpus.splits:
        dataset = corpus.dataset(split)
        tags = list(dataset["ner_tags"])
        types = Counter(span.type for row in tags for span in spans_of(row))
        census = count_pictures(dataset, decode=True)
        report[split] = {
            "posts": len(dataset),
            "entities": types.total(),
            "types": dict(sorted(types.items())),
            "words": {
                "total": sum(map(len, tags)),
                "median": median(map(len, tags)),
                "max": max(map(len, tags)),
            },
            "repaired_tags": sum(a != b for row in tags for a, b in zip(row, repair(row), strict=True)),
            "pictures": {"found": census.pictures, "missing": census.missing, "broken": census.broken},
            "captions": census.captions,
            "overlap": {},
        }
        seen[split] = {
            "texts": set(map(tuple, dataset["tokens"])),
            "pictures": set(dataset["image_id"]) - {None},
        }
    for first, second in combinations(report, 2):
        shared = {kind: len(seen[first][kind] & seen[second][kind]) for kind in ("texts", "pictures")}
        report[first]["overlap"][second] = report[second]["overlap"][first] = shared
    return report


def format_inspection(report: dict[str, dict[str, Any]]) -> str:
    def listed(counts: dict[str, Any]) -> str:
        return ", ".join(f"{name} {count:,}" for name, count in counts.items()) or "none"

    lines = []
    for split, row in report.items():
        lines += [
            f"{split}: {row['posts']:,} posts, {row['entities']:,} entities",
            f"  types     {listed(row['types'])}",
            f"  words     {listed(row['words'])}",
            f"  repaired  {row['repaired_tags']:,} I- tags open an entity",
            f"  pictures  {listed(row['pictures'])}; {row['captions']:,} posts have a caption",
            *(f"  shared with {other}: {listed(shared)}" for other, shared in row["overlap"].items()),
        ]
    return "\n".join(lines)
