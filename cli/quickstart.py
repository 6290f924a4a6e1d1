"""`mvpn quickstart`: a toy that shows the picture reaching the tags. It is no benchmark and no useful model.

The sentences are made up. The photos come with scikit-image: Eileen Collins (NASA, public domain), Chelsea
the cat (Stefan van der Walt, CC0) and a Falcon 9 (SpaceX, public domain).
"""

import json
import shutil
import tempfile
from importlib.resources import files
from pathlib import Path
from typing import Any

from ..corpora.corpus import Corpus
from ..loading.tagger import load
from ..training.fit import train
from ..training.recipes import make_recipe
from .terminal import show

PHOTOS = {"PERSON": "astronaut.png", "PET": "chelsea.png", "ROCKET": "rocket.jpg"}
NAMES = [
    "Luna",
    "Felix",
    "Aurora",
    "Atlas",
    "Stella",
    "Orion",
    "Nova",
    "Milo",
    "Vega",
    "Cleo",
    "Titan",
    "Iris",
]
# Only the photo can tell what the name stands for.
SENTENCES = [
    "{} looks ready this morning",
    "Say hello to {}",
    "We waited all day for {}",
    "Here is {} at last",
    "{} had a long night",
    "Another photo of {} for you",
    "So proud of {} today",
    "Everyone came to see {}",
    "{} is back in the news",
    "Guess where {} is going",
    "My first look at {}",
    "Is {} not wonderful ?",
]
NEW_SENTENCE = "Juno is the star of the show"
CREDIT = "A toy sample: made-up, model-labelled sentences with three open photos from scikit-image."


def sample_rows() -> list[dict[str, Any]]:
    rows = []
    for number, sentence in enumerate(SENTENCES * 3):
        name = NAMES[(number + 5 * (number // len(SENTENCES))) % len(NAMES)]
        tokens = sentence.format(name).split()
        for kind, photo in PHOTOS.items():
            tags = [f"B-{kind}" if token == name else "O" for token in tokens]
            rows.append({"tokens": tokens, "ner_tags": tags, "image": photo})
    return rows


def quickstart(output_dir: Path, overwrite: bool = False, **settings: Any) -> None:
    photos = Path(str(files("skimage") / "data"))
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "toy-sample")
        data.mkdir()
        (data / "train.jsonl").write_text("".join(json.dumps(row) + "\n" for row in sample_rows()))
        for photo in PHOTOS.values():
            shutil.copy(photos / photo, data)
        show("Training the lite preset on a toy sample: made-up sentences and three photos.")
        show("This takes a few minutes. The first run also downloads the pretrained parts.")
        values: Any = {"min_steps": 80, "per_device_train_batch_size": 12, "data_credit": CREDIT} | settings
        train(
            Corpus(data),
            output_dir,
            make_recipe("lite", **values),
            overwrite=overwrite or _is_toy(output_dir),
        )

    tagger = load(output_dir)
    show(f'\nOne new sentence under two pictures: "{NEW_SENTENCE}"')
    for photo in (PHOTOS["PERSON"], PHOTOS["PET"]):
        entities = tagger({"text": NEW_SENTENCE, "image": photos / photo})
        found = ", ".join(f"{e['word']} is a {e['entity_group']} ({e['score']:.2f})" for e in entities)
        show(f"  {photo:<14} {found or 'no entities'}")
    show("\nIt is a toy that knows three photos; `mvpn train` makes a real model.")


def _is_toy(folder: Path) -> bool:
    """An earlier quickstart's model may be replaced."""
    config = folder / "config.json"
    return config.is_file() and (json.loads(config.read_text()).get("run") or {}).get("credit") == CREDIT
