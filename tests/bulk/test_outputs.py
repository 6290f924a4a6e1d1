"""What `mvpn predict` writes, read back by MVPN and by other tools."""

import base64
import csv
import datetime
import io
import json
from xml.etree import ElementTree

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pyarrow import parquet
from support.tiny import picture, write_rows

from mvpn.bulk.writers.formats import FORMATS, choose_output
from mvpn.bulk.writers.rows import Prediction
from mvpn.cli.tagging_flags import OUTPUT_FORMATS
from mvpn.corpora.corpus import Corpus
from mvpn.corpora.options import DataOptions
from mvpn.inputs.tags import Span, spans_of
from mvpn.inputs.words import WordStyle
from mvpn.tagging.picture_names import FoundName
from mvpn.tagging.results import Tagged

PICTURES = ["images/a.png", "images/my dog+é&%20.png"]
WORDS = [
    "Ana",
    "é",
    "🐶",
    "👩‍🚀",
    "北京",
    "#",
    "=",
    "@bo",
    '"',
    "'",
    "O",
    "B-PER",
    "[1]",
    "IMGID:",
    ",",
    ";",
    "-3",
]
BLANKS = [" ", "  ", "\t", "\n", "\r\n", "\u2028", "\xa0"]
NAMES = {"jsonl": "o.jsonl", "parquet": "o.parquet", "columns": "o.txt", "csv": "o.csv", "tsv": "o.tsv"}

texts = st.lists(st.tuples(st.sampled_from(WORDS), st.sampled_from(BLANKS)).map("".join), max_size=6).map(
    "".join
)
extras = st.sampled_from([None, 1, 2**70, 0.5, True, "x", "=1", [], [1], {}, {"a": 1}, {"b": "x"}, "\ud83d"])
rows = st.fixed_dictionaries(
    {"text": texts, "images": st.lists(st.sampled_from(PICTURES), max_size=2, unique=True)},
    optional={"extra": extras, "score": extras, "entities": extras, "context": st.just("a thread")},
)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("posts")
    (folder / "images").mkdir()
    for name in PICTURES:
        picture().save(folder / name)
    return folder


def predicted(post):
    """The second and third words are a PER, and the fourth a type with a space."""
    words = WordStyle().split(post.text)
    spans = {span: 0.5 for span in (Span("PER", 1, 3), Span("Home town", 3, 4)) if span.end <= len(words)}
    return Prediction.of(post, Tagged(post.text, words, spans, []))


def write(source, folder, kind, options=None):
    """As a bulk run does, with one post a chunk."""
    posts = list(Corpus(source, options).posts("train", tagged=False))
    output = choose_output(folder / NAMES.get(kind, "o.json"), kind)
    for post in posts:
        output.observe([post])
    predictions = list(map(predicted, posts))
    with output.path.open("wb") as file:
        output.join([output.render([one]) for one in predictions], file)
    return output, predictions


def read_table(path, separator=","):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=separator))


@pytest.mark.parametrize("kind", ["jsonl", "json", "parquet", "columns", "label-studio"])
@settings(max_examples=30, deadline=None, derandomize=True)
@given(drawn=st.lists(rows, min_size=1, max_size=4), is_elsewhere=st.booleans())
def test_posts_come_back_with_their_entities_and_pictures(home, tmp_path_factory, kind, drawn, is_elsewhere):
    folder = tmp_path_factory.mktemp("out") if is_elsewhere else home
    output, predictions = write(write_rows(home / "in.jsonl", [*drawn, {"text": "Bo"}]), folder, kind)
    for found, wrote in zip(Corpus(output.path).posts("train"), predictions, strict=True):
        assert found.is_predicted and (found.text, found.context) == (wrote.post.text, wrote.post.context)
        assert [one.source for one in found.pictures] == [one.source for one in wrote.post.pictures]
        if kind == "columns":
            assert spans_of(found.tag_names) == list(wrote.tagged.spans)
        else:
            assert list(found.spans) == [(e["entity_group"], e["start"], e["end"]) for e in wrote.entities]


@pytest.mark.parametrize(("kind", "separator"), [("csv", ","), ("tsv", "\t")])
@settings(max_examples=30, deadline=None, derandomize=True)
@given(drawn=st.lists(rows, min_size=1, max_size=4))
def test_a_table_has_one_row_an_entity(home, kind, separator, drawn):
    output, predictions = write(write_rows(home / "in.jsonl", drawn), home, kind)
    expected = [(one.post.text, entity) for one in predictions for entity in one.entities or [None]]
    for row, (text, entity) in zip(read_table(output.path, separator), expected, strict=True):
        assert list(row)[-5:] == ["word", "entity_group", "score", "start", "end"]
        assert row["text"] in (text, f"'{text}")
        if entity:
            assert text[int(row["start"]) : int(row["end"])] in (row["word"], row["word"][1:])
            assert (row["entity_group"], row["score"]) == (entity["entity_group"], "0.5")
        else:
            assert row["word"] == row["score"] == ""


def test_no_cell_is_a_formula(tmp_path):
    formulas = ["=1+1", "+1+1", "-1+1", "@SUM(1)", " =1", "\t=1", "\r=1", "\uff1d1"]
    rows = [{"text": "a =b c", "=name": cell, "n": "-3.5", "score": 7} for cell in formulas]
    output, _ = write(write_rows(tmp_path / "in.jsonl", rows), tmp_path, "csv")
    found = read_table(output.path)
    assert [row["'=name"] for row in found[::2]] == [f"'{cell}" for cell in formulas]
    assert (found[0]["word"], found[0]["n"], found[0]["input_score"]) == ("'=b", "-3.5", "7")
    assert output.path.read_bytes().startswith(b'\xef\xbb\xbf"text"')


def test_types_and_embedded_pictures_survive(tmp_path):
    content = io.BytesIO()
    picture().save(content, "PNG")
    row = {"text": "a b c", "image": {"bytes": content.getvalue(), "path": None}, "id": 2**62 + 1}
    row |= {"on": datetime.date(2024, 5, 1), "ratio": float("nan")}
    parquet.write_table(pa.Table.from_pylist([row]), tmp_path / "in.parquet")
    for kind in ("jsonl", "label-studio", "parquet"):
        output, _ = write(tmp_path / "in.parquet", tmp_path, kind)
        source = Corpus(output.path).dataset("train")[0].pictures[0].source
        assert (source.read_bytes() if kind == "label-studio" else source) == content.getvalue()
        assert b"NaN" not in output.path.read_bytes()
    (found,) = parquet.read_table(output.path).to_pylist()
    assert (found["id"], found["on"]) == (row["id"], row["on"])
    assert "bytes)" in read_table(write(tmp_path / "in.parquet", tmp_path, "csv")[0].path)[0]["image"]


def test_named_columns_need_no_flags_when_read_back(home, tmp_path):
    source = write_rows(tmp_path / "in.jsonl", [{"text": "other", "says": "a b c", "shot": "a.png"}])
    options = DataOptions(text_column="says", image_column="shot", images=str(home / "images"))
    for kind in ("jsonl", "columns", "label-studio"):
        (found,) = Corpus(write(source, tmp_path, kind, options)[0].path).dataset("train")
        assert (found.text, found.pictures[0].source) == ("a b c", home / "images/a.png")
        assert found.record["input_text"] == "other"


def test_label_studio_tasks_fit_their_config(home):
    rows = [{"text": "🐶 Ana Bo", "images": PICTURES[::-1], "caption": ["a dog", None]}, {"text": "a"}]
    output, _ = write(write_rows(home / "in.jsonl", rows), home, "label-studio")
    first, second = json.loads(output.path.read_text(encoding="utf-8"))
    assert first["data"]["image"] == "/data/local-files/?d=images/my%20dog%2B%C3%A9%26%2520.png"
    assert first["data"]["caption"] == ["a dog", None] and second["data"]["images"] == [""]
    (region,) = first["predictions"][0]["result"]
    assert region["value"] == {"start": 2, "end": 8, "text": "Ana Bo", "labels": ["PER"]}

    config = ElementTree.fromstring(output.companion(['<"&>', "PER"]))
    assert [label.get("value") for label in config.iter("Label")] == ['<"&>', "PER"]
    assert (region["from_name"], region["to_name"]) == (config[0].get("name"), config[1].get("name"))
    assert config.find("Image").get("valueList") == "$images"


@pytest.mark.parametrize("kind", ["jsonl", "parquet", "columns"])
def test_the_names_of_some_pictures_are_not_trained_on_as_those_of_all(home, kind):
    [post] = Corpus(write_rows(home / "in.jsonl", [{"text": "Bo", "images": PICTURES}])).posts("train", False)
    name = FoundName("LOC", "Oslo", 0, 4, 0, None, (1, 1), 1)
    prediction = Prediction.of(post, Tagged("Bo", [(0, 2)], {}, [], True, [name]), "Picture 2 is broken.")
    output = choose_output(home / NAMES[kind], kind, in_pictures=True)
    output.observe([post])
    with output.path.open("wb") as file:
        output.join([output.render([prediction])], file)
    [found] = Corpus(output.path).posts("train")
    assert found.picture_entities is None and "Oslo" in str(found.record)


def test_the_command_line_offers_every_format():
    assert tuple(FORMATS) == OUTPUT_FORMATS


def test_parquet_keeps_each_column_as_it_was(tmp_path):
    columns = {
        "text": pa.array(["a b c", "d"], pa.large_string()),
        "entities": pa.array([1, None], pa.int8()),
        "at": pa.array([1_700_000_000_123_456_789, None], pa.timestamp("ns", "UTC")),
        "time": pa.array([123_456_789, 1], pa.time64("ns")),
        "share": pa.array([0.1, None], pa.float32()),
        "id": pa.array([None, 2**64 - 1], pa.uint64()),
        "counts": pa.array([[("a", 1)], None], pa.map_(pa.string(), pa.int32())),
        "key": pa.array([bytes(16), None], pa.uuid()),
        "kind": pa.array(["x", "y"]).dictionary_encode(),
    }
    parquet.write_table(pa.table(columns), tmp_path / "in.parquet")
    given = parquet.read_table(tmp_path / "in.parquet").rename_columns({"entities": "input_entities"})
    found = parquet.read_table(write(tmp_path / "in.parquet", tmp_path, "parquet")[0].path)
    assert found.select(given.column_names).equals(given)


@pytest.mark.parametrize(("other", "expected"), [(None, 2**62 + 1), (0.5, str(2**62 + 1))])
def test_parquet_rounds_no_long_id(tmp_path, other, expected):
    source = write_rows(tmp_path / "in.jsonl", [{"text": "a", "id": other}, {"text": "a", "id": 2**62 + 1}])
    assert parquet.read_table(write(source, tmp_path, "parquet")[0].path)["id"][1].as_py() == expected


def test_a_column_file_of_a_text_with_a_nul_reads_back(tmp_path):
    output, _ = write(write_rows(tmp_path / "in.jsonl", [{"text": "a \0 b c"}]), tmp_path, "columns")
    assert Corpus(output.path).dataset("train")[0].tags[1:3] == ("B-PER", "I-PER")


def test_label_studio_gets_pictures_that_a_browser_shows_below_a_narrow_root(tmp_path):
    for folder in ("data/images", "out"):
        (tmp_path / folder).mkdir(parents=True)
    paths = [tmp_path / f"data/images/a.{kind}" for kind in ("png", "tiff")]
    for path in paths:
        picture().save(path)
    embedded = f"data:image/png;base64,{base64.b64encode(paths[0].read_bytes()).decode()}"
    rows = [{"text": "a", "images": [*map(str, paths), embedded]}]
    output, _ = write(write_rows(tmp_path / "data/in.jsonl", rows), tmp_path / "out", "label-studio")
    assert f"  LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT={tmp_path}" in output.advice()
    [task] = json.loads(output.path.read_text())
    shown = [tmp_path / address.removeprefix("/data/local-files/?d=") for address in task["data"]["images"]]
    assert [Image.open(path).format for path in shown] == ["PNG", "JPEG", "PNG"]
    assert [one.source for one in Corpus(output.path).dataset("train")[0].pictures] == [*paths, shown[2]]
