"""What the benchmarks run on: real tweets and pictures, and full-size models that need no training."""

import json
from argparse import ArgumentParser
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import transformers as tf
from PIL import Image
from safetensors.torch import save_file

from mvpn.corpora.corpus import Corpus
from mvpn.inputs.posts import text_of
from mvpn.inputs.tags import bio_labels
from mvpn.training.assembly import assemble
from mvpn.training.recipes import make_recipe

CAPTION = "a group of people standing on a field with a ball"
REGIONS = {
    "a man in a blue shirt on the left": (0.05, 0.1, 0.45, 0.95),
    "a woman holding a cup": (0.5, 0.15, 0.9, 0.9),
    "a small dog in the middle": (0.35, 0.6, 0.65, 0.95),
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--texts", required=True, help="a corpus of tweets; its validation split is used")
    parser.add_argument("--pictures", required=True, type=Path, nargs="+", help="folders of photos")
    parser.add_argument("--work-dir", type=Path, default=Path("runs/benchmark"), help="models are kept here")
    parser.add_argument("--set", nargs="*", default=[], metavar="PART=ID", help="other parts, as in a recipe")


def make_posts(
    texts: str, folders: list[Path], count: int, supplied: bool, skip: int = 0
) -> list[dict[str, Any]]:
    """Tweets with photos. If `supplied`, each post comes with a caption and three captioned regions."""
    corpus = Corpus(texts)
    tweets = islice(cycle(corpus.posts(corpus.choose("validation"))), skip, skip + count)
    photos = sorted(path.resolve() for folder in folders for path in folder.glob("*.jpg"))
    posts = []
    for tweet, photo in zip(tweets, cycle(photos)):
        post = {
            "text": text_of(tweet),
            "tokens": tweet["tokens"],
            "ner_tags": tweet["ner_tags"],
            "image": str(photo),
        }
        if supplied:
            with Image.open(photo) as image:
                boxes = {
                    k: [a * b for a, b in zip(box, image.size * 2, strict=True)] for k, box in REGIONS.items()
                }
            post |= {"caption": CAPTION, "regions": [{"box": box, "caption": k} for k, box in boxes.items()]}
        posts.append(post)
    return posts


def untagged(posts: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{name: v for name, v in post.items() if name not in ("tokens", "ner_tags")} for post in posts]


def untrained_model(preset: str, folder: Path, settings: list[str]) -> Path:
    """A preset as training would start it. BLIP and CLIP are full-size, with random weights."""
    if not (folder / preset / "config.json").exists():
        parts = {} if preset == "lite" else _random_blip_and_clip(folder)
        recipe = make_recipe(preset, **parts | dict(item.split("=", 1) for item in settings))
        model, processor = assemble(recipe, bio_labels(["LOC", "MISC", "ORG", "PER"]))
        model.classifier.linear.bias.data[0] = 0.5  # Like a trained model, it tags most words O.
        model.save_pretrained(folder / preset, processor=processor)
    return folder / preset


def _random_blip_and_clip(folder: Path) -> dict[str, str]:
    import open_clip

    blip, clip = folder / "blip", folder / "clip"
    if not clip.exists():
        # A random captioner never stops early, so each caption takes the full 20 tokens.
        tf.BlipForConditionalGeneration(
            tf.BlipConfig(text_config={"num_attention_heads": 12})
        ).save_pretrained(blip)
        words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
        vocabulary = {word: index for index, word in enumerate(words)} | {str(i): i for i in range(5, 30524)}
        tf.BlipProcessor(tf.BlipImageProcessor(), tf.BertTokenizer(vocabulary)).save_pretrained(blip)
        clip.mkdir()
        save_file(open_clip.create_model("ViT-B-32").state_dict(), clip / "open_clip_model.safetensors")
        (clip / "open_clip_config.json").write_text(
            json.dumps({"model_cfg": open_clip.get_model_config("ViT-B-32")})
        )
    return {"captioner": str(blip), "clip": str(clip)}
