"""Annotation tools' exports, and what `mvpn predict` writes."""

import base64
import json

import pandas as pd
import pytest
from support import ROOT
from support.corpus_files import corpus_of, entities, picture, read, write_rows

from mvpn.corpora.corpus import Corpus
from mvpn.corpora.inspection import inspect_corpus
from mvpn.corpora.options import FORMATS
from mvpn.inputs.tags import Span

AWKWARD = ROOT.parent / "shared/data/awkward"
TEXT = "Ana Bo saw Rome!"
ANA = {"start": 0, "end": 6, "text": "Ana Bo", "labels": ["PER"]}
ROME = {"start": 11, "end": 15, "text": "Rome", "labels": ["Home town"]}
BOTH = [("Ana Bo", "PER"), ("Rome", "Home town")]
TRIPLES = [[0, 6, "PER"], [11, 15, "Home town"]]


def annotation(*spans, control="label", **more):
    results = [{"type": "labels", "from_name": control, "to_name": "text", "value": span} for span in spans]
    return {"result": [*results, {"type": "choices", "value": {"choices": ["happy"]}}]} | more


def task(number, *annotations, **data):
    return {
        "id": number,
        "data": {"text": TEXT} | data,
        "annotations": annotations,
        "predictions": [annotation(ANA)],
    }


def left_out(corpus):
    return inspect_corpus(corpus)["train"]["left_out"]


def test_a_partly_done_label_studio_export(tmp_path, caplog):
    tasks = [
        task(1),
        task(2, annotation(ANA, ROME), label="x"),
        task(3, annotation(was_cancelled=True)),
        task(4, annotation()),
    ]
    corpus = corpus_of(tmp_path / "export.json", tasks)
    assert entities(corpus.dataset("train")) == [BOTH, []]
    assert left_out(corpus) == {"not annotated": 1, "skipped": 1}
    assert caplog.text.count("Rows left out: 1 not annotated, 1 skipped") == 1
    assert len(corpus.dataset("train", tagged=False)) == 4


@pytest.mark.parametrize("name", ["min.json", "min.csv", "min.tsv"])
def test_label_studio_flat_exports(tmp_path, name):
    rows = [{"annotation_id": 7}, {"annotation_id": 8, "who": [ANA, ROME]}, {"annotation_id": None}]
    rows = [
        {"id": number, "text": TEXT, "label": "happy", "annotator": 1} | row
        for number, row in enumerate(rows)
    ]
    table = pd.DataFrame(rows).map(lambda cell: json.dumps(cell) if isinstance(cell, list) else cell)
    content = (
        rows if name == "min.json" else table.to_csv(index=False, sep="," if name == "min.csv" else "\t")
    )
    corpus = corpus_of(tmp_path / name, content)
    assert entities(corpus.dataset("train")) == [[], BOTH]
    assert left_out(corpus) == {"not annotated": 1}


def test_tags_column_picks_a_label_studio_control(tmp_path):
    both = {"result": annotation(ANA)["result"] + annotation(ROME, control="places")["result"]}
    assert entities(read(tmp_path / "a.json", [task(1, both)], tags_column="places")) == [BOTH[1:]]
    with pytest.raises(ValueError, match="No labels are called 'place'"):
        read(tmp_path / "a.json", tags_column="place")


TWICE = {
    "label studio": lambda *versions: [task(1, *(annotation(*spans) for spans in versions))],
    "json-min": lambda *versions: [
        {"id": 1, "text": TEXT, "annotation_id": 1, "label": spans} for spans in versions
    ],
    "prodigy": lambda *versions: [
        {"text": TEXT, "_input_hash": 5, "answer": "accept", "spans": spans} for spans in versions
    ],
    "doccano": lambda *versions: [
        {"id": 1, "text": TEXT, "Comments": [], "label": spans} for spans in versions
    ],
}


@pytest.mark.parametrize("export", TWICE.values(), ids=TWICE)
def test_two_annotators_give_one_post_or_an_error(tmp_path, export):
    path = tmp_path / "a.json"
    assert entities(read(path, export([ANA, ROME], [ROME, ANA]))) == [BOTH]
    with pytest.raises(ValueError, match=r"annotations that disagree.*--keep-first-annotation"):
        read(path, export([ANA, ROME], [ANA]))
    assert entities(read(path, keep_first_annotation=True)) == [BOTH]


def test_the_ground_truth_annotation_wins(tmp_path):
    tasks = [task(1, annotation(ANA), annotation(ANA, ROME, ground_truth=True))]
    assert entities(read(tmp_path / "a.json", tasks)) == [BOTH]


def test_prodigy_keeps_accepted_rows_and_their_words(tmp_path):
    words = [{"text": word, "ws": True} for word in ("Ana", "Bo", "\n", "can", "not")]
    row = {"text": "Ana Bo\ncannot", "tokens": words, "_view_id": "ner_manual", "_input_hash": 1}
    spans = [{"start": 0, "end": 6, "token_start": 0, "token_end": 1, "label": "PER"}]
    rows = [row | {"answer": answer, "spans": spans} for answer in ("reject", "accept", "ignore")]
    rows += [{"text": "Rain", "answer": "accept"}, rows[1] | {"_view_id": "ner"}]
    corpus = Corpus(write_rows(tmp_path / "a.jsonl", rows))
    examples = corpus.dataset("train")
    assert entities(examples) == [BOTH[:1], []] and examples[0].tokens == ("Ana", "Bo", "can", "not")
    assert left_out(corpus) == {"rejected": 1, "ignored": 1, "a yes or no to one span": 1}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("spacy", [[TEXT, {"entities": TRIPLES}]]),
        ("spacy", json.dumps([TEXT, {"entities": TRIPLES}]) + "\n"),
        ("spacy", {"classes": ["PER"], "annotations": [None, [TEXT, {"entities": TRIPLES}]]}),
        (
            "gliner",
            [{"tokenized_text": ["Ana", "Bo", "saw", "Rome"], "ner": [[0, 1, "PER"], [3, 3, "Home town"]]}],
        ),
        ("doccano", {"id": 1, "data": TEXT, "label": TRIPLES}),
        ("label-studio", task(1, annotation(ANA, ROME))),
        ("label-studio", [{"data": {"$undefined$": TEXT}, "completions": [annotation(ANA, ROME)]}]),
        ("json", {"cursor": "x", "posts": [{"text": TEXT, "spans": TRIPLES}]}),
    ],
)
def test_a_format_is_detected_or_named(tmp_path, name, content):
    corpus = corpus_of(tmp_path / "a.json", content)
    assert entities(corpus.dataset("train")) == [BOTH] and corpus.accounts["train"].formats == [name]
    assert entities(read(tmp_path / "export.dat", content, format=name)) == [BOTH]


@pytest.mark.parametrize("name", FORMATS)
def test_a_wrong_format_gives_a_message(tmp_path, name):
    with pytest.raises(ValueError, match=r"a\.dat"):
        read(tmp_path / "a.dat", "[1, 2]\n[3]\n", format=name)


def test_spans_inside_words_keep_their_offsets_into_the_raw_text(tmp_path):
    row = {"text": "At RomeToday with Ana ", "spans": [[3, 7, "GPE"], [18, 22, "PER"], [0, 2, "X"]]}
    [example] = read(tmp_path / "a.json", row, label_map="GPE=LOC,X=O")
    assert example.spans == (Span("LOC", 3, 7), Span("PER", 18, 21))
    assert example.tokens == ("At", "Rome", "Today", "with", "Ana")


@pytest.mark.parametrize(
    ("text", "start", "end", "counting"),
    [
        ("🎉🎉 Ana Bolt won today", 3, 11, "characters"),
        ("🎉🎉 Ana Bolt won today", 5, 13, "utf-16"),
        ("Hello\r\nthere\r\nAna Bolt won", 14, 22, "characters"),
        ("Hello\r\nthere\r\nAna Bolt won", 12, 20, "crlf"),
        ("🎉🎉🎉\r\nAna Bolt won today", 7, 15, "utf-16+crlf"),
    ],
)
def test_offsets_are_counted_as_the_spans_show(tmp_path, text, start, end, counting):
    doccano = {"id": 1, "text": text, "label": [[start, end, "PER"]], "Comments": []}
    span = {"start": start, "end": end, "text": "Ana Bolt", "labels": ["PER"]}
    for content in (doccano, task(1, annotation(span), text=text)):
        assert entities(read(tmp_path / "a.json", content)) == [[("Ana Bolt", "PER")]]
        assert entities(read(tmp_path / "a.json", offsets=counting)) == [[("Ana Bolt", "PER")]]


def test_offsets_in_doubt_follow_the_other_rows_or_are_refused(tmp_path):
    doubtful = {"id": 1, "text": "🎉北京很好", "label": [[2, 4, "LOC"]], "Comments": []}
    telling = {"id": 2, "text": "🎉 Rome is warm", "label": [[3, 7, "LOC"]], "Comments": []}
    assert entities(read(tmp_path / "a.json", [doubtful, telling]))[0] == [("北 京", "LOC")]
    with pytest.raises(ValueError, match=r"'京很' or '北京'.*--offsets"):
        read(tmp_path / "a.json", [doubtful])
    with pytest.raises(ValueError, match="--offsets"):
        read(tmp_path / "a.json", {"text": "🎉 Canberra is warm", "spans": [[5, 8, "LOC"]]})


@pytest.mark.parametrize("spans", [[[0, 5, "PER"], [11, 14, "LOC"]], [[1, 7, "PER"], [12, 16, "LOC"]]])
def test_offsets_that_are_all_off_by_one_are_refused(tmp_path, spans):
    with pytest.raises(ValueError, match="2 of 2 spans cut a word"):
        read(tmp_path / "a.json", {"text": TEXT, "spans": spans})
    assert len(read(tmp_path / "a.json", offsets="characters")[0].spans) == 2


def test_a_mention_may_differ_in_its_blanks(tmp_path):
    spans = [ANA | {"end": 7}, {"start": 8, "end": 16, "text": "New\\nYork", "labels": ["LOC"]}]
    [example] = read(tmp_path / "a.json", task(1, annotation(*spans), text="Ana  Bo New\nYork"))
    assert example.spans == (Span("PER", 0, 7), Span("LOC", 8, 16))


@pytest.mark.parametrize("name", ["out.jsonl", "out.json", "out.parquet"])
def test_predictions_are_read_as_labels_that_are_not_gold(tmp_path, name):
    found = [{"entity_group": "LOC", "score": 0.9, "word": "#Rome", "start": 4, "end": 9}]
    row = {"tokens": ["Ana", "#Rome"], "ner_tags": ["B-PER", "O"], "text": "Ana #Rome", "picture_error": None}
    rows = [row | {"entities": found, "answer": "reject"}, row | {"entities": [], "answer": "reject"}]
    path = tmp_path / name
    if name == "out.parquet":
        pd.DataFrame(rows).to_parquet(path)
    examples = read(
        write_rows(path, rows) if name == "out.jsonl" else path, rows if name == "out.json" else None
    )
    assert [(one.tokens, one.tags, one.is_predicted) for one in examples] == [
        (("Ana", "#Rome"), ("O", "B-LOC"), True),
        (("Ana", "#Rome"), ("O", "O"), True),
    ]
    original = read(path, tags_column="ner_tags")[0]
    assert original.tags == ("B-PER", "O") and not original.is_predicted


def test_a_predicted_column_file_keeps_its_fields(tmp_path):
    text = (
        '# tagged_by = "mvpn"\nIMGID:a.jpg\n# text = "Ana!"\n# images = ["a.jpg", "b.jpg"]\n# context = "x"\n'
        '# picture_error = "gone"\nAna\tB-PER\n!\tO\n\nIMGID:\n# text = ""\n\nIMGID:c\nBo\tO\n\n'
    )
    first, empty, last = read(tmp_path / "out.txt", text)
    assert (first.text, first.tags, first.context, first.is_predicted) == ("Ana!", ("B-PER", "O"), "x", True)
    assert [[one.name for one in post.pictures] for post in (first, empty, last)] == [
        ["a.jpg", "b.jpg"],
        [],
        ["c"],
    ]


def test_a_table_of_entities_is_no_training_data(tmp_path):
    text = "text,tags,word,entity_group,score,start,end\nAna won,B-PER O,Ana,PER,0.9,0,3\n"
    with pytest.raises(ValueError, match=r"no posts.*\.jsonl"):
        read(tmp_path / "out.csv", text)


def test_our_label_studio_tasks_and_their_export_keep_their_pictures(tmp_path):
    (tmp_path / "work").mkdir()
    picture().save(tmp_path / "my dog.png")
    content = (tmp_path / "my dog.png").read_bytes()
    images = [
        "/data/local-files/?d=../my%20dog.png",
        f"data:image/png;base64,{base64.b64encode(content).decode()}",
    ]
    ours = {"data": {"text": TEXT, "image": images[0], "images": images}, "predictions": [annotation(ANA)]}
    [predicted] = read(tmp_path / "work/tasks.json", [ours])
    export = [ours | {"id": 1, "annotations": [annotation(ANA, ROME)]}, ours | {"id": 2, "annotations": []}]
    [corrected] = read(tmp_path / "work/export.json", export)
    assert entities([predicted, corrected]) == [BOTH[:1], BOTH]
    assert (predicted.is_predicted, corrected.is_predicted) == (True, False)
    assert (
        corrected.pictures[0].source.samefile(tmp_path / "my dog.png")
        and corrected.pictures[1].source == content
    )


@pytest.mark.skipif(not AWKWARD.is_dir(), reason="needs ../shared/data/awkward")
def test_the_awkward_files():
    for name, expected in json.loads((AWKWARD / "expected.json").read_text()).items():
        examples = read(AWKWARD / name, tagged=expected["entities"] is not None)
        assert len(examples) == expected["posts"], name
        if expected["entities"] is not None:
            found = [(words.replace(" ", ""), kind) for post in entities(examples) for words, kind in post]
            assert found == [("".join(words.split()), kind) for words, kind in expected["entities"]], name


def test_a_browsers_span_at_the_end_of_a_text_is_not_taken_for_characters(tmp_path):
    span = {"start": 2, "end": 4, "text": "🎉", "labels": ["PER"]}
    [example] = read(tmp_path / "a.json", [task(1, annotation(span), text="a 🎉")])
    assert example.spans == (("PER", 2, 3),)
