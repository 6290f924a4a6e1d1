"""What the benchmarks run on: real tweets and pictures, and full-size models."""

import random
from argparse import ArgumentParser, Namespace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps

from mvpn.corpora.corpus import Corpus
from mvpn.inputs.tags import bio_labels
from mvpn.training.assembly import assemble
from mvpn.training.recipes import make_recipe
from mvpn.vision.decoding import in_threads

# `lite` as it comes out of posts with pictures alone, and with the paper's regions and captions.
MODELS: dict[str, dict[str, Any]] = {"plain": {"variant": "no-mgvc"}, "regions": {"captioner": "detections"}}
BOXES = [(0.05, 0.1, 0.45, 0.95), (0.5, 0.15, 0.9, 0.9), (0.35, 0.6, 0.65, 0.95)]
CAPTION_WORDS = [
    "young old tall small happy tired busy quiet large little",
    "man woman child dog player crowd singer driver horse student",
    "holding watching carrying painting kicking selling opening cleaning buying pushing",
    "ball cup phone flag guitar box door cake bicycle sign",
    "field street beach stage table bridge roof boat hill train",
]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--texts", required=True, help="a corpus of tweets; its training split is used")
    parser.add_argument("--pictures", required=True, type=Path, nargs="+", help="folders of photos")
    parser.add_argument("--work-dir", type=Path, default=Path("runs/benchmark"), help="models are kept here")


def make_posts(args: Namespace, count: int, supplied: bool, skip: int = 0) -> list[dict[str, Any]]:
    """Tagged tweets with photos. No two share a picture file or, if `supplied`, their captions."""
    tweets = islice(cycle(Corpus(args.texts).posts("train")), skip, skip + count)
    photos = sorted(path for folder in args.pictures for path in folder.glob("*.jpg"))
    numbers = range(skip, skip + count)
    made = in_threads(lambda number: _picture(photos, number, args.work_dir, supplied), numbers)
    return [
        {
            "text": tweet.text,
            "tokens": tweet.tokens,
            "ner_tags": tweet.tags,
            "images": [picture],
        }
        for tweet, picture in zip(tweets, made, strict=True)
    ]


def _picture(photos: list[Path], number: int, folder: Path, supplied: bool) -> dict[str, Any]:
    """Once the photos run out, each further picture is another cut of one of them, at its size."""
    generator, path = random.Random(number), photos[number % len(photos)].resolve()
    with Image.open(path) as photo:
        size = photo.size
        if number >= len(photos):
            path = (folder / "photos" / f"{number}.jpg").resolve()
            cut = [
                side * (edge + generator.uniform(0, 0.2))
                for side, edge in zip(size * 2, (0, 0, 0.8, 0.8), strict=True)
            ]
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                ImageOps.mirror(photo.convert("RGB").resize(size, box=cut)).save(path, quality=85)
    if not supplied:
        return {"image": str(path)}

    def caption(form: str) -> str:
        return form.format(*(generator.choice(words.split()) for words in CAPTION_WORDS))

    boxes = [[share * side for share, side in zip(box, size * 2, strict=True)] for box in BOXES]
    regions = [{"box": box, "caption": caption("a {} {} {} a {}")} for box in boxes]
    return {"image": str(path), "caption": caption("a {} {} {} a {} on a {}"), "regions": regions}


def untagged(posts: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{name: post[name] for name in ("text", "images")} for post in posts]


def model_of(args: Namespace, name: str) -> Path:
    """One of `MODELS`, as training would start it. Training does not change its speed."""
    folder = args.work_dir / name
    if not (folder / "config.json").exists():
        model, processor = assemble(
            make_recipe("lite", **MODELS[name]), bio_labels(["LOC", "MISC", "ORG", "PER"])
        )
        # Like a trained model, it tags most words O, and computes in bfloat16.
        model.classifier.linear.bias.data[0] = 0.5
        model.config.bfloat16_holds = True
        model.save_pretrained(folder, processor=processor)
    return folder


def int8_of(args: Namespace, name: str) -> Path:
    from mvpn.serving.export import export_model

    folder = args.work_dir / f"{name}-int8"
    if not (folder / "config.json").exists():
        export_model(str(model_of(args, name)), folder, int8=True)
    return folder
