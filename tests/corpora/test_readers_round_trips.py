"""Drawn posts come back from each format as they went in."""

import gzip
import json
from dataclasses import dataclass

import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support.corpus_files import read, write_rows

from mvpn.inputs.tags import Span, spans_of, tags_of

WORDS = [
    "Ana",
    "Rome",
    "text",
    "O",
    "B-PER",
    "#",
    '"',
    "'",
    ",",
    ";",
    "[",
    "]",
    "\\",
    "7",
    "null",
    "北",
    "🎉",
    "é",
    "=",
]
TYPES = ["PER", "LOC", "Home town"]


@dataclass
class Drawn:
    words: list[str]
    gaps: list[str]
    tags: list[str]

    @property
    def text(self):
        return "".join(gap + word for gap, word in zip(self.gaps, self.words, strict=True))

    @property
    def spans(self):
        def end_of(index):
            return len("".join(self.gaps[: index + 1] + self.words[: index + 1]))

        return [
            Span(name, end_of(a) - len(self.words[a]), end_of(b - 1)) for name, a, b in spans_of(self.tags)
        ]

    def marked(self, type_key, text_key="text", units=len):
        return [
            {
                "start": units(self.text[:a]),
                "end": units(self.text[:b]),
                type_key: name,
                text_key: self.text[a:b],
            }
            for name, a, b in self.spans
        ]


@st.composite
def posts(draw):
    words = draw(st.lists(st.sampled_from(WORDS), min_size=2, max_size=8))
    sized = {"min_size": len(words), "max_size": len(words)}
    gaps = draw(st.lists(st.sampled_from([" ", " ", "  ", "\n", "\r\n", "\t"]), **sized))
    tags = draw(st.lists(st.sampled_from(["O", "O", *(f"{m}-{t}" for m in "BI" for t in TYPES)]), **sized))
    return Drawn(words, gaps, tags_of(spans_of(tags), len(words)))


def utf16(text):
    return len(text.encode("utf-16-le")) // 2


def word_table(drawn):
    rows = [
        (n, word, tag)
        for n, post in enumerate(drawn)
        for word, tag in zip(post.words, post.tags, strict=True)
    ]
    return pd.DataFrame(rows, columns=["sentence_id", "word", "tag"])


def list_table(drawn):
    return pd.DataFrame({"tokens": [post.words for post in drawn], "ner_tags": [post.tags for post in drawn]})


def span_table(drawn):
    spans = [[(a, b, name) for name, a, b in post.spans] for post in drawn]
    return pd.DataFrame({"text": [post.text for post in drawn], "spans": spans})


def column_file(drawn):
    return "\n".join(
        "".join(f"{w}\t{t}\n" for w, t in zip(post.words, post.tags, strict=True)) for post in drawn
    )


def gliner(post):
    return {"tokenized_text": post.words, "ner": [[a, b - 1, name] for name, a, b in spans_of(post.tags)]}


def predicted(post):
    return {"text": post.text, "entities": post.marked("entity_group", "word"), "picture_error": None}


def label_studio(post):
    results = [{"type": "labels", "value": span} for span in post.marked("labels", units=utf16)]
    return {"data": {"text": post.text}, "annotations": [{"result": results}]}


OF_WORDS = {
    "a.conll": lambda drawn, path: path.write_text(column_file(drawn), "utf-8"),
    "a.conll.gz": lambda drawn, path: path.write_bytes(gzip.compress(column_file(drawn).encode())),
    "words.csv": lambda drawn, path: word_table(drawn).to_csv(path, index=False),
    "words.xlsx": lambda drawn, path: word_table(drawn).to_excel(path, index=False),
    "lists.csv": lambda drawn, path: list_table(drawn).to_csv(path),
    "lists.parquet": lambda drawn, path: list_table(drawn).to_parquet(path),
    "gliner.json": lambda drawn, path: path.write_text(json.dumps(list(map(gliner, drawn)))),
}
OF_SPANS = {
    "spans.csv": lambda drawn, path: span_table(drawn).to_csv(path, index=False),
    "spans.tsv": lambda drawn, path: span_table(drawn).to_csv(path, index=False, sep="\t"),
    "spacy.jsonl": lambda drawn, path: write_rows(
        path, [[p.text, {"entities": p.marked("label")}] for p in drawn]
    ),
    "predicted.jsonl": lambda drawn, path: write_rows(path, map(predicted, drawn)),
    "predicted.parquet": lambda drawn, path: pd.DataFrame(map(predicted, drawn)).to_parquet(path),
    "label_studio.json": lambda drawn, path: path.write_text(json.dumps(list(map(label_studio, drawn)))),
}
SEEDED = settings(max_examples=40, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize("name", OF_WORDS)
@SEEDED
@given(drawn=st.lists(posts(), min_size=1, max_size=4))
def test_words_and_tags_come_back(tmp_path_factory, name, drawn):
    path = tmp_path_factory.mktemp("words") / name
    OF_WORDS[name](drawn, path)
    assert [(list(one.tokens), list(one.tags)) for one in read(path)] == [
        (post.words, post.tags) for post in drawn
    ]


@pytest.mark.parametrize("name", OF_SPANS)
@SEEDED
@given(drawn=st.lists(posts(), min_size=1, max_size=4))
def test_texts_and_spans_come_back(tmp_path_factory, name, drawn):
    if name == "spans.tsv":  # With a tab on each of its lines, a quoted text is also rows with stray quotes.
        assume(not any("\t" in post.text and "\n" in post.text for post in drawn))
    path = tmp_path_factory.mktemp("spans") / name
    OF_SPANS[name](drawn, path)
    assert [(one.text, list(one.spans)) for one in read(path)] == [(post.text, post.spans) for post in drawn]
