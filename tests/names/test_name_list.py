"""A user's list of names: its file, where its names are found, and each route."""

import csv
import json
import unicodedata
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook
from pyarrow import parquet
from support import tiny
from support.signs import draw

import mvpn
from mvpn.corpora.corpus import Corpus
from mvpn.inputs.spans import CharSpan, in_words
from mvpn.inputs.tags import Span
from mvpn.inputs.words import WordStyle
from mvpn.names.list_file import read_names
from mvpn.names.name_list import NameList
from mvpn.tagging.results import Tagged
from mvpn.vision.scenes import Scene

NAMES = ["Puerto Rico", "Nike", "AT&T", "Tromsø", "Disney", "Disney+", "C++", "The Who", "Shell", "Don",
         "U.S.", "McDonalds", "東京", "Straße", "New York", "New York Times", "@_ana_"]  # fmt: skip
LIST = NameList([{"name": name, "type": "X"} for name in NAMES])


def overruled(text, names=LIST, of_model=()):
    """The model holds a hashtag, and a word with its 's, for one word."""
    words = WordStyle("#@'_").split(text)
    spans = [CharSpan("PER", text.index(word), text.index(word) + len(word)) for word in of_model]
    entities = names.overrule(Tagged(text, words, dict.fromkeys(in_words(spans, words), 0.5), [])).entities()
    assert all(entity["word"] == text[entity["start"] : entity["end"]] for entity in entities)
    return [(entity["word"], entity["name"]) for entity in entities]


@pytest.mark.parametrize(
    ("text", "word", "name"),
    [
        ("in PUERTO  RICO!", "PUERTO  RICO", "Puerto Rico"),
        ("in #PuertoRico.", "PuertoRico", "Puerto Rico"),
        ("@puerto_rico", "puerto_rico", "Puerto Rico"),
        ("Nike's shoe", "Nike", "Nike"),
        ("Hi @_Ana_!", "_Ana_", "@_ana_"),
        ("Nike™", "Nike", "Nike"),
        ("𝗡𝗶𝗸𝗲-made", "𝗡𝗶𝗸𝗲", "Nike"),
        ("on AT&amp;T", "AT&amp;T", "AT&T"),
        ("TROMSO", "TROMSO", "Tromsø"),
        ("Disney+ shows", "Disney+", "Disney+"),
        ("c, c++ and c#", "c++", "C++"),
        ("who? The Who", "The Who", "The Who"),
        ("the U.S. team", "U.S.", "U.S."),
        ("McDonald’s", "McDonald’s", "McDonalds"),
        ("今日は東京へ", "東京", "東京"),
        ("STRASSE", "STRASSE", "Straße"),
        ("the New York Times", "New York Times", "New York Times"),
    ],
)
def test_a_name_is_found_however_it_is_spelt(text, word, name):
    assert overruled(text) == [(word, name)]


@pytest.mark.parametrize(
    "text",
    [
        *(
            "Nikes",
            "#NikeAir",
            "@nike_store",
            "@my_nike",
            "she'll",
            "don't",
            "new. York",
            "New\nYork",
            "#New #York",
        ),
        *("https://nike.example/a", "shop.example/nike", "nike@shop.example", "", "\ud83d"),
    ],
)
def test_a_name_is_not_found_inside_something_else(text):
    assert overruled(text) == []


@given(
    name=st.sampled_from(["São Paulo", "Puerto Rico", "Zürich"]),
    respell=st.sampled_from([str.upper, str.lower, lambda name: unicodedata.normalize("NFD", name)]),
    blank=st.sampled_from(["", " ", "\xa0", "_"]),
    before=st.text("é🐶ß&; \n", max_size=6),
    after=st.text("é🐶ß&; \n", max_size=6),
)
def test_offsets_index_the_callers_text(name, respell, blank, before, after):
    word = respell(name).replace(" ", blank)
    assert overruled(f"{before} {word} {after}", NameList([{"name": name, "type": "LOC"}])) == [(word, name)]


def test_the_list_wins_and_o_suppresses():
    rows = [("Paris", "O"), ("Apple", "ORG"), ("apple pie", "o")]
    names = NameList([{"name": name, "type": kind} for name, kind in rows])
    text = "#Paris with Ana, Paris Hilton, Big Apple and apple pie"
    found = overruled(text, names, ["#Paris", "Ana", "Paris Hilton", "Big Apple"])
    assert found == [("Ana", None), ("Paris Hilton", None), ("Apple", "Apple")]


CLEAN = [
    ("Coca-Cola", "Coca-Cola", "ORG"),
    ("Coke", "Coca-Cola", "ORG"),
    ("@cc", "Coca-Cola", "ORG"),
    ("Ana", "Ana", "PER"),
]


@pytest.mark.parametrize(
    "content",
    [
        "name,type,aliases\nCoca-Cola,ORG,Coke;@cc\nAna,PER\n",
        '\ufeffBrands\r\n\r\nName;Type;Aliases\r\nCoca-Cola;ORG;"Coke; @cc;"\r\n;;\r\nAna ;PER;\r\n',
        "type\talias\tname\nORG\tCoke;@cc\tCoca-Cola\nPER\t\tAna",
        "name, type, aliases\nCoca-Cola, ＯＲＧ., Coke; @cc\nAna, PER\n",
    ],
)
def test_a_list_as_people_save_it(tmp_path, content):
    (tmp_path / "names.csv").write_bytes(content.encode())
    assert [one[:3] for one in read_names(tmp_path / "names.csv")] == CLEAN


def test_a_list_in_a_workbook(tmp_path):
    book = Workbook()
    for row in (["name", "type", "aliases"], ["Coca-Cola", "ORG", "Coke\n@cc"], ["Ana", "PER"]):
        book.active.append(row)
    book.save(tmp_path / "names.xlsx")
    assert [one[:3] for one in read_names(tmp_path / "names.xlsx")] == CLEAN


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("Nike,ORG\nAna", r"names.csv:3: This row has no type"),
        ("Nike,0", r":2: '0' is not one type"),
        ("Washington, D.C.,LOC,DC", r":2: This row has 4 cells"),
        ('Nike,ORG,"Swoosh, Air"', r":2: Are 'Swoosh, Air' several aliases"),
        ("🐶,MISC", r":2: .* no letter"),
        ("#NAME?,ORG", r":2: .* spreadsheet's error"),
        ("Paris,LOC\nParis Hilton,PER,PARIS", r":3: 'PARIS' stands for Paris Hilton .* at .*names.csv:2"),
        ("", "has no names"),
    ],
)
def test_a_bad_list_gets_its_row_before_a_model_loads(tmp_path, rows, message):
    (tmp_path / "names.csv").write_text(f"name,type,aliases\n{rows}\n", encoding="utf-8")
    with pytest.raises(ValueError, match=message):
        mvpn.load(tmp_path / "no-model", names=tmp_path / "names.csv")


SIGN, BOX_OF = draw((400, 150), {(20, 25): "we saw BLUE", (20, 60): "MOON today"})
TEXT = "we saw Ana #bluemoon"
FOUND = [("bluemoon", "LOC", None, "Blue Moon"), ("BLUE\nMOON", "LOC", 0, "Blue Moon")]


def brief(entities):
    return [(e["word"], e["entity_group"], e["picture"], e["name"]) for e in entities if e["name"]]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SIGN.save("sign.png")
    (tmp_path / "names.csv").write_text("name,type\nBlue Moon,loc\nNike,BRAND\n")
    tiny.write_rows(tmp_path / "posts.jsonl", [{"text": TEXT, "image": "sign.png", "name": "mine"}])
    return tmp_path


def test_calls_and_requests(trained, folder):
    tagger, post = mvpn.load(trained, names="names.csv"), {"text": TEXT, "image": SIGN}
    entities = tagger(post, in_pictures=True, threshold=0)
    assert brief(entities) == FOUND and entities[0]["name"] is None
    [box] = [entity["box"] for entity in entities if entity["name"] and entity["picture"] == 0]
    assert box[1] < BOX_OF("BLUE")[3] and box[3] > BOX_OF("MOON")[1]
    assert tagger.answer({"inputs": TEXT}) == tagger(TEXT)
    assert [entity["word"] for entity in tagger("a nike", threshold=1)] == ["nike"]
    assert not any(entity["name"] for entity in tagger(TEXT, ignore_labels=["LOC"]))
    assert "name" not in mvpn.load(trained)(TEXT)[0]


def test_the_evidence_stays_with_its_words():
    attention = torch.tensor([0.25, 0.5]).reshape(2, 1, 1)
    tagged = Tagged(
        "#Nike Ana", [(0, 5), (6, 9)], {Span("PER", 1, 2): 0.5}, [Scene("")], slot_attention=attention
    )
    explained = replace(LIST.overrule(tagged), text_only=tagged).result()["entities"]
    assert [(entity["word"], entity["attention"]["picture"]) for entity in explained] == [
        ("Nike", 0.25),
        ("Ana", 0.5),
    ]


def test_each_output_of_the_command(cli, trained, folder):
    command = ["predict", trained, "--names", "names.csv", "--in-pictures"]
    assert brief(json.loads(cli(*command, "--text", TEXT, "--image", "sign.png"))) == FOUND
    for name in ("out.jsonl", "out.parquet", "out.csv", "out.txt"):
        cli(*command, "--input", "posts.jsonl", "--output", name)
    [row] = tiny.read_rows(folder / "out.jsonl")
    assert brief(row["entities"]) == FOUND
    assert parquet.read_table("out.parquet")["entities"].to_pylist() == [row["entities"]]
    with open("out.csv", encoding="utf-8-sig", newline="") as file:
        assert {(row["input_name"], row["name"]) for row in csv.DictReader(file)} >= {("mine", "Blue Moon")}
    assert Corpus("out.txt").dataset("train")[0].tags[-1] == "B-LOC"
    config = cli(*command, "--input", "posts.jsonl", "--output", "t.json", "--output-format", "label-studio")
    assert '"BRAND"' in config


def test_the_server_gets_the_list(cli, trained, folder, monkeypatch):
    served = []
    monkeypatch.setattr("mvpn.serving.server.serve", lambda tagger, *_: served.append(tagger))
    cli("serve", trained, "--names", "names.csv")
    assert served[0].answer({"inputs": "NIKE"})[0]["name"] == "Nike"
    with pytest.raises(ValueError, match="no parameter 'names'"):
        served[0].answer({"inputs": "NIKE", "parameters": {"names": "names.csv"}})
