import csv
import gzip
import hashlib
import io
import json
import pickle
import random
import subprocess
import sys
import tracemalloc

import datasets
import pandas as pd
import pytest
from support.corpus_files import LABELS, corpus_of, gold, picture, read, write_rows

from mvpn.corpora.corpus import Corpus
from mvpn.corpora.inspection import format_inspection, inspect_corpus

TOKENS = [["Ana", "Bo", "saw", "Rome", "!"], ["#", '"', "it's", "a,b"]]
TAGS = [["B-PER", "I-PER", "O", "B-LOC", "O"], ["O"] * 4]
ROWS = [{"tokens": tokens, "ner_tags": tags} for tokens, tags in zip(TOKENS, TAGS, strict=True)]
TEXT = "Ana Bo saw Rome!"
SPANS = [
    {"start": 0, "end": 6, "text": "Ana Bo", "labels": ["PER"]},
    {"start": 11, "end": 15, "labels": ["LOC"]},
]


def columns(line="{}\t{}", header="IMGID:{}\n", rename=()):
    blocks = [
        header.format(number)
        + "".join(line.format(word, dict(rename).get(tag, tag)) + "\n" for word, tag in pairs)
        for number, pairs in enumerate(map(zip, TOKENS, TAGS))
    ]
    return "\n".join(blocks)


def table(cell, delimiter=",", header=("tokens", "ner_tags")):
    text = io.StringIO()
    rows = [header, *([cell(value) for value in row.values()] for row in ROWS)]
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return text.getvalue()


FILES = {
    "tabs.txt": columns(),
    "spaces.conll": columns("{}  {}", header=""),
    "sheet.tsv": columns(header="").replace('"', '""""'),
    "weibo.txt": columns(header="WID:{}\n"),
    "conll2003.txt": "-DOCSTART- -X- -X- O\n\n" + columns("{} NN B-NP {}", header=""),
    "two_tags.tsv": columns("{}\t{}\tO", header="# id = {}\n"),
    "bioes.txt": columns(rename={"I-PER": "E-PER", "B-LOC": "S-LOC"}),
    "lower.txt": columns(header="imgid:{}\n", rename={tag: tag.lower() for tag in LABELS}),
    "lines.jsonl": "".join(json.dumps(row) + "\n" for row in ROWS),
    "lines.json": "".join(json.dumps({"Words": r["tokens"], "label": r["ner_tags"]}) + "\n" for r in ROWS),
    "list.json": json.dumps(ROWS, indent=1),
    "json.csv": table(json.dumps),
    "python.csv": table(repr, ";", ("Tokens", "NER Tags")),
    "numpy.csv": table(lambda values: f"[{' '.join(map(repr, values))}]"),
    "spaced.tsv": "Our posts\n\n" + table(" ".join, "\t", ("text", "tags")),
}
SAVINGS = {
    "clean": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "blank rows": lambda text: "\n" + text.replace("\n\n", "\n \n\n") + "\n\n",
    "no last line end": str.rstrip,
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", FILES)
def test_every_layout_and_saving_gives_the_same_posts(tmp_path, name, saving):
    assert gold(read(tmp_path / name, SAVINGS[saving](FILES[name]))) == ROWS


@pytest.mark.parametrize("seed", range(10))
def test_random_words_survive_each_format(tmp_path, seed):
    generator = random.Random(seed)
    words = [
        "#",
        "=",
        "\xa0",
        "O",
        "B-PER",
        "text",
        "'",
        '"',
        "[",
        "]",
        "\\",
        "北",
        "\u2028",
        "null",
        "1",
        ",",
    ]
    rows = [
        {"tokens": generator.choices(words, k=n), "ner_tags": generator.choices(LABELS, k=n)}
        for n in (5, 1, 9)
    ]
    text = "\n".join("".join(f"{w}\t{t}\n" for w, t in zip(*row.values(), strict=True)) for row in rows)
    assert gold(read(tmp_path / "a.txt", text)) == rows
    assert gold(read(tmp_path / "a.csv", pd.DataFrame(rows).to_csv())) == rows


@pytest.mark.parametrize("form", ["parquet", "saved"])
def test_class_labels_and_embedded_pictures(tmp_path, form):
    tags = datasets.List(datasets.ClassLabel(names=LABELS))
    features = datasets.Features(
        tokens=datasets.List(datasets.Value("string")), ner_tags=tags, image=datasets.Image()
    )
    dataset = datasets.Dataset.from_list([row | {"image": picture()} for row in ROWS], features=features)
    if form == "parquet":
        dataset.to_parquet(tmp_path / "data/dev-00000-of-00001.parquet")
    else:
        datasets.DatasetDict(dev=dataset).save_to_disk(tmp_path)
    assert list(Corpus(tmp_path).splits) == ["validation"]
    assert gold(read(tmp_path)) == ROWS and read(tmp_path)[0].pictures[0].source.startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("data", "names", "settings"),
    [
        ("owner/name:en", ("owner/name", "en"), {"revision": None}),
        ("owner/name@v1.0", ("owner/name", None), {"revision": "v1.0"}),
        (
            "owner/name:en@refs/convert/parquet",
            ("owner/name",),
            {"data_dir": "en", "revision": "refs/convert/parquet"},
        ),
    ],
)
def test_a_dataset_id_goes_to_datasets(monkeypatch, data, names, settings):
    def load_dataset(*given_names, **given_settings):
        assert (given_names, given_settings) == (names, settings)
        return datasets.DatasetDict(test=datasets.Dataset.from_list(ROWS))

    monkeypatch.setattr(datasets, "load_dataset", load_dataset)
    assert gold(read(data)) == ROWS


def test_a_dataset_that_is_a_script_names_its_parquet_copy(monkeypatch):
    def load_dataset(*names, **settings):
        raise RuntimeError("Dataset scripts are no longer supported, but found name.py")

    monkeypatch.setattr(datasets, "load_dataset", load_dataset)
    with pytest.raises(ValueError, match="owner/name:en@refs/convert/parquet"):
        Corpus("owner/name:en")


@pytest.mark.parametrize(
    "record",
    [
        {"text": TEXT, "label": [[11, 15, "LOC"], [0, 7, "PER"]]},
        {
            "text": TEXT,
            "entities": [
                {"start_offset": s["start"], "end_offset": s["end"], "label": s["labels"][0]} for s in SPANS
            ],
        },
        {
            "data": {"text": TEXT},
            "annotations": [{"result": [{"type": "labels", "value": s} for s in SPANS]}],
        },
        {"text": TEXT, "label": SPANS, "annotation_id": 1},
        [
            TEXT,
            "https://example.org/a.svg",
            "news",
            [["Ana Bo", "PER", 0, 6, "nil"], ["Rome", "LOC", 11, 15, "nil"]],
        ],
    ],
    ids=["doccano", "doccano relations", "label studio", "label studio short", "wikidiverse"],
)
def test_span_exports(tmp_path, record):
    dataset = read(tmp_path / "export.json", json.dumps([record]))
    assert gold(dataset) == ROWS[:1]
    if isinstance(record, list):
        assert dataset[0].pictures[0].name == hashlib.md5(b"a.svg").hexdigest() + ".png"


def test_a_span_inside_a_word_cuts_it(tmp_path):
    dataset = read(write_rows(tmp_path / "a.jsonl", [{"text": "#VisitRome", "label": [[6, 10, "LOC"]]}]))
    assert gold(dataset) == [{"tokens": ["#", "Visit", "Rome"], "ner_tags": ["O", "O", "B-LOC"]}]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "a\tO\nb\tO\nc\n", "a.txt:3: This line has 1 columns"),
        ("a.txt", "a\tO\nb\tB-X\n\nc\tPER\n", "a.txt:4: 'PER' is not a tag such as B-X"),
        ("a.txt", "a\tO\nb\tO\nc\tB\n", "a.txt:3: 'B' is not a tag"),
        ("a.txt", "a\tB-X\n\nb\tI-X\n", "Every post is one word"),
        ("a.jsonl", '{"text": "we won", "tags": ["sport", "news"]}', "'news' is not a tag"),
        ("a.csv", "text,label\nwe won today,happy\n", "'happy' is neither tags nor spans"),
        ("a.csv", "text,tags\nAna won,B-X O\nBo lost,\n", "a.csv:3: This post has no tags"),
        ("a.txt", "IMGID:1\na\tO\n\nb\tO\n", "a.txt:4: .*blank line"),
        ("a.txt", "a\tB-PER\n\nb\tB-Per\n", "a.txt:3: .*--label-map Per=PER"),
        ("a.txt", "a\tO\né\tO\n".encode("latin-1"), "a.txt:2: .*not UTF-8"),
        ("a.txt", "a\tO\n".encode("utf-16"), "a.txt:1: .*not UTF-8"),
        ("a.txt", "a,O\nb,B-X\n", "the word first, then a tab"),
        ("a.txt", "", "no posts"),
        ("a.txt", "a\tB-PER\nb\tB-LOC\n\nc\tB-PER.\n", "a.txt:4: .*spelt PER elsewhere"),
        ("a.txt", "Our posts\n\na\tperson\nb\tO\nc\tO\n", "a.txt:1: This line has no tab"),
        ("a.txt", "1\ta\tO\n\n2\tb\tO\n\n1\tc\tO\n", "a.txt:3: This post starts at word 2"),
        ("a.csv", "sentence_id,word,tag\n,a,O\n,b,O\n", "nothing says where a post ends"),
        ("a.jsonl", json.dumps(ROWS[0]) + '\n{"tokens": [\n', "a.jsonl:2: .*not valid JSON"),
        ("a.jsonl", '{"tokens": ["a"], "ner_tags": []}', "a.jsonl:1: There are 1 tokens but 0 tags"),
        ("a.jsonl", '{"tokens": ["a"], "ner_tags": [0]}', "--tag-names"),
        ("a.jsonl", '{"line": "a"}', "--text-column"),
        ("a.jsonl", '{"text": "ab cd", "label": [[0, 5, "A"], [3, 5, "B"]]}', "overlaps"),
        ("a.jsonl", '{"text": "ab", "label": [[0, 5, "A"]]}', "covers no word"),
        ("a.json", '[["ab cd", "", "", [["cd", "A", 0, 2, ""]]]]', "item 1: .*should cover 'cd'"),
        ("a.json", '[{"data": {"text": "a"}, "annotations": [], "project": 1}]', "not annotated"),
        ("a.csv", "text,tags\na,O\na, b,O O\n", "a.csv:3: This row has 3 cells"),
        ("a.csv", 'text,tags\n"a,O\n', "a.csv:2: .*quotes"),
        ("a.tsv", "tokens\ttags\na\tB-X\nb\tI-X\n", "nothing says where a post ends"),
    ],
)
def test_a_malformed_row_names_its_place_and_cause(tmp_path, name, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path / name, text)


def test_flags_name_columns_tags_and_types(tmp_path):
    path = write_rows(tmp_path / "a.jsonl", [{"w": ["a", "b"], "y": [1, 2]}])
    found = read(path, tokens_column="w", tags_column="y", tag_names="O,B-X,B-Y", label_map="X=PER,Y=O")
    assert found[0].tags == ("B-PER", "O")
    assert read(tmp_path / "a.txt", "a\tB-X\tB-fine\n", tags_column="3")[0].tags == ("B-fine",)


def test_inspect(tmp_path):
    (tmp_path / "ner_img").mkdir()
    picture().save(tmp_path / "ner_img/0.png")
    (tmp_path / "train.txt").write_text(columns(rename={"B-LOC": "I-LOC"}))
    (tmp_path / "dev").write_text(columns().replace("IMGID:1", "IMGID:2"))
    (tmp_path / "ner_img/2.jpg").write_bytes(b"broken")
    report = json.loads(json.dumps(inspect_corpus(Corpus(tmp_path))))
    train, validation = report["train"], report["validation"]
    assert (train["posts"], train["types"], train["repaired_tags"]) == (2, {"LOC": 1, "PER": 1}, 1)
    assert train["pictures"] == {"found": 1, "missing": 1, "broken": 0}
    assert validation["pictures"] == {"found": 1, "missing": 0, "broken": 1}
    assert train["overlap"] == {"validation": {"texts": 2, "pictures": 1}}
    assert "train: 2 posts, 2 entities" in format_inspection(report)


def test_a_captions_file_gives_relevance_by_text(tmp_path):
    rows = [{"image_id": 0, "caption": "a dog"}, {"image_id": "0", "text": "b", "relevance": 0.5}]
    captions = str(write_rows(tmp_path / "captions.jsonl", rows))
    found = read(tmp_path / "a.txt", "IMGID:0\na\tO\n\nIMGID:0.jpg\nb\tO\n", captions=captions)
    assert [(p.caption, p.relevance) for post in found for p in post.pictures] == [
        ("a dog", None),
        ("a dog", 0.5),
    ]


def test_inspect_says_how_it_read_the_file(tmp_path):
    rows = [{"tweet": TEXT, "spans": SPANS, "context": "a" * size, "likes": 1} for size in (0, 5, 50)]
    report = inspect_corpus(Corpus(write_rows(tmp_path / "a.jsonl", rows)), lambda context: len(context) > 10)
    train = report["train"]
    assert (train["format"], train["other_columns"]) == ("json", ["likes"])
    assert train["columns"] == {"text": "tweet", "tags": "spans", "context": "context"}
    assert train["commonest"] == {"LOC": {"Rome": 3}, "PER": {"Ana Bo": 3}}
    assert "PER: 'Ana Bo' 3" in format_inspection(report)
    assert "context   2 posts, of which 1 are cut" in format_inspection(report)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "Ana won\nBo lost today\n"),
        ("a.csv", "text,label,tags\nAna won,1,sport\nBo lost today,0,\n"),
        (
            "a.jsonl",
            '{"text": "Ana won", "entities": {"urls": []}}\n{"text": "Bo lost today", "tags": ["x"]}',
        ),
        ("a.json", [{"data": {"text": text}, "annotations": []} for text in ("Ana won", "Bo lost today")]),
    ],
)
def test_inspect_takes_unlabelled_data(tmp_path, name, text):
    report = inspect_corpus(corpus_of(tmp_path / name, text))
    assert report["train"]["words"] == {"total": 5, "median": 2.5, "max": 3}
    assert "train: 2 posts, no labels" in format_inspection(report)


@pytest.mark.parametrize("name", ["tabs.txt", "lines.jsonl", "list.json", "json.csv"])
def test_gzipped_splits(tmp_path, name):
    packed = gzip.compress(FILES[name].encode())
    (tmp_path / f"dev_{name}.gz").write_bytes(packed)
    assert gold(Corpus(tmp_path).dataset("validation")) == ROWS
    with pytest.raises(ValueError, match="gzip file is broken or cut short"):
        read(tmp_path / f"cut_{name}.gz", packed[:-20])


@pytest.mark.parametrize("name", ["a.txt.gz", "a.jsonl.gz", "a.csv.gz"])
def test_an_endless_line_is_refused_in_bounded_memory(tmp_path, name):
    (tmp_path / name).write_bytes(gzip.compress(b"word " * 1_000_000) * 100)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r":1: This line is past the limit of 20,000,000"):
            read(tmp_path / name, tagged=False)
        assert tracemalloc.get_traced_memory()[1] < 150_000_000  # The line has 500 million characters.
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("depth", [200, 2000, 200_000])
def test_deeply_nested_json_is_refused(tmp_path, depth):
    nested = "[" * depth + "]" * depth
    with pytest.raises(ValueError, match=r"a.jsonl:2: The JSON is nested too deeply; the limit is 100"):
        read(tmp_path / "a.jsonl", f'{{"text": "a"}}\n{{"text": "b", "more": {nested}}}', tagged=False)
    with pytest.raises(ValueError, match=r"a.csv:2: "):
        read(tmp_path / "a.csv", f"text,spans\nAna won,{nested}\n")


def test_a_dataset_can_be_indexed_and_sent_to_a_worker(tmp_path):
    examples = read(tmp_path / "a.jsonl", FILES["lines.jsonl"])
    assert gold([examples[-1], *examples[:1]]) == ROWS[::-1]
    assert list(pickle.loads(pickle.dumps(examples))) == list(examples)
    with pytest.raises(IndexError):
        examples[2]


def test_reading_imports_no_model_library():
    code = "import sys, mvpn.corpora.inspection; print(sorted({'torch', 'transformers'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


NO_PROSE = {
    "app.js": "var tweets = [\n  1\n]\n",
    "tweets.txt": 'window.YTD.tweets.part0 = [\n  {\n    "tweet": {\n      "id": "1"\n    }\n  }\n]\n',
    "trees.txt": "# text = Rain\n1\tRain\train\tNOUN\n",
    "page.txt": "<html>\n<p>Rain in Oslo</p>\n</html>\n",
    "rows.txt": "id,text\n1,Rain in Oslo\n2,Snow in Bern\n",
}


@pytest.mark.parametrize("name", NO_PROSE)
def test_only_prose_is_read_as_one_post_a_line(tmp_path, name):
    with pytest.raises(ValueError, match="CSV or JSON Lines"):
        read(tmp_path / name, NO_PROSE[name], tagged=False)
    assert read(tmp_path / name, tagged=False, format="text")


@pytest.mark.parametrize(
    "line", ["1,000 came", "<3 Oslo", '"Oslo": a film', "[video] Oslo", "Oslo,Bern,Rome"]
)
def test_prose_may_look_a_little_like_code(tmp_path, line):
    assert len(read(tmp_path / "posts.log", f"{line}\nRain in Oslo\n", tagged=False)) == 2


def test_the_words_after_eos_are_context(tmp_path):
    [post] = read(tmp_path / "a.txt", "Oslo\tB-LOC\n<EOS>\tX\nOslo\tX\nis\tX\na\tX\ncity\tX\n", tagged=False)
    assert (post.text, post.context) == ("Oslo", "Oslo is a city")


def test_a_text_column_that_leads_through_a_list_gives_a_post_an_item(tmp_path):
    pages = [
        {"data": [{"id": n, "text": f"Fog {n}"} for n in page], "meta": {}} for page in ((1, 2), (), (3,))
    ]
    posts = read(write_rows(tmp_path / "a.jsonl", pages), tagged=False, text_column="data.text")
    assert [(post.text, post.tokens) for post in posts] == [(f"Fog {n}", None) for n in (1, 2, 3)]


def test_a_missing_corpus_is_called_missing_without_retries(hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets, "load_dataset", None)
    with pytest.raises(FileNotFoundError, match="data/twitter2015 is no file or folder in"):
        Corpus("data/twitter2015")
