"""Drawn pictures whose every word has a known box, and a corpus whose pictures' names are labelled."""

import random

from PIL import Image, ImageDraw, ImageFont

from support.tiny import WORDS, picture, write_rows


def draw(size, lines, height=30):
    """`lines` are texts by their top left corners. Returns the picture, and the box of any part of a line."""
    image, font = Image.new("RGB", size, "white"), ImageFont.load_default(height)
    pen = ImageDraw.Draw(image)
    for corner, line in lines.items():
        pen.text(corner, line, "black", font)

    def box_of(words):
        (x, y), line = next((corner, line) for corner, line in lines.items() if words in line)
        return pen.textbbox((x + font.getlength(line[: line.index(words)]), y), words, font)

    return image, box_of


def write_corpus(root):
    """In a picture, a name after "we saw" is a PER, and one before "is here" a LOC."""
    generator = random.Random(0)
    root.mkdir(parents=True)
    picture().save(root / "sign.png")
    for split, count in (("train", 64), ("valid", 16)):
        rows = []
        for _ in range(count):
            name = generator.choice(WORDS[:4])
            phrase, kind = generator.choice([("we saw {}", "PER"), ("{} is here", "LOC")])
            text = generator.choice([("a photo", ["O", "O"]), ("Ana today", ["B-PER", "O"])])
            rows.append(
                {
                    "tokens": text[0].split(),
                    "ner_tags": text[1],
                    "image": "sign.png",
                    "writing": phrase.format(name),
                    "picture_entities": [{"word": name, "label": kind}],
                }
            )
        write_rows(root / f"{split}.jsonl", rows)
    return root
