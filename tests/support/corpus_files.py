"""Writes small data files and reads them back. It needs no model."""

import json

from PIL import Image

from mvpn.corpora.corpus import Corpus
from mvpn.corpora.options import DataOptions
from mvpn.inputs.tags import spans_of

LABELS = ["O", "B-LOC", "I-LOC", "B-PER", "I-PER"]


def picture(colour="red"):
    return Image.new("RGB", (32, 24), colour)


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def corpus_of(path, content=None, **options):
    """`content` is bytes, text, or a value to write as JSON."""
    if content is not None:
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Corpus(path, DataOptions(**options))


def read(path, content=None, tagged=True, **options):
    corpus = corpus_of(path, content, **options)
    return corpus.dataset(corpus.choose(None), tagged)


def gold(examples):
    return [{"tokens": list(example.tokens), "ner_tags": list(example.tags)} for example in examples]


def entities(examples):
    """Each post's entities, as their words and their type."""
    return [
        [(" ".join(example.tokens[start:end]), name) for name, start, end in spans_of(example.tags)]
        for example in examples
    ]
