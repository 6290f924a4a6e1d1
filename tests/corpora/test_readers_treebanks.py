"""CoNLL-U, brat, and spans that count words."""

import pytest
from support.corpus_files import corpus_of, entities, read, write_rows
from support.exports import write_files


def conllu(*words):
    return "".join(f"{number}\t{word}\t_\tX\t_\t_\t0\troot\t_\t{last}\n" for number, word, last in words)


SENTENCE = "# sent_id = a\n# text = Vamos al Prado.\n" + conllu(
    (1, "Vamos", "_"), ("2-3", "al", "_"), (2, "a", "NE=O"), (3, "el", "name=B-LOC"), ("3.1", "es", "_"),
    (4, "Prado", "SpaceAfter=No|name=I-LOC"), (5, '"', "O"),
)  # fmt: skip


@pytest.mark.parametrize("name", ["a.conllu", "a.txt"])
@pytest.mark.parametrize("is_from_a_spreadsheet", [False, True])
def test_conllu(tmp_path, name, is_from_a_spreadsheet):
    content = f"{SENTENCE}\n# text = Oslo!\n{conllu((1, 'Oslo', 'B-LOC'), (2, '!', '_'))}"
    if is_from_a_spreadsheet:
        lines = content.replace('"', '""""').splitlines()
        content = "\ufeff" + "".join(line + "\t" * (9 - line.count("\t")) + "\r\n" for line in lines)
    posts = read(tmp_path / name, content)
    assert [post.text for post in posts] == ['Vamos a el Prado "', "Oslo!"]
    assert entities(posts) == [[("el Prado", "LOC")], [("Oslo", "LOC")]]


def test_conllu_without_entities_is_not_gold(tmp_path):
    assert read(tmp_path / "a.conllu", conllu((1, "Oslo", "SpaceAfter=No")), tagged=False)[0].text == "Oslo"
    with pytest.raises(ValueError, match="No column holds a list of tags"):
        read(tmp_path / "a.conllu")
    with pytest.raises(ValueError, match=r"a.conllu:3: .* word 1 of its sentence"):
        read(tmp_path / "a.conllu", f"{conllu((1, 'New', 'B-LOC'))}\n{conllu((2, 'York', 'I-LOC'))}")


BRAT = {
    "a.txt": "Rain.\nAna Bo in Oslo.",
    "a.ann": "T1\tPER 6 9;10 12\tAna Bo\nR1\tIn Arg1:T1 Arg2:T2\n"
    "T2\tLOC 16 20\tOslo\n#1\tAnnotatorNotes T1\tsure\n",
    "b.txt": "Nothing.",
    "b.ann": "",
}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("inner", ["", "train/"])
def test_brat(tmp_path, line_end, inner):
    write_files(tmp_path, {inner + name: text.replace("\n", line_end) for name, text in BRAT.items()})
    assert entities(read(tmp_path)) == [[("Ana Bo", "PER"), ("Oslo", "LOC")], []]
    assert entities(read(tmp_path / inner / "a.ann")) == entities(read(tmp_path))[:1]


def test_brat_files_that_are_named_for_their_splits(tmp_path):
    write_files(
        tmp_path,
        {f"{split}{end}": BRAT[f"a{end}"] for split in ("train", "test") for end in (".txt", ".ann")},
    )
    assert corpus_of(tmp_path).splits == {name: [tmp_path / f"{name}.txt"] for name in ("train", "test")}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"c.txt": "Bern"}, "needs both c.txt and c.ann"),
        ({"b.ann": "T1 LOC 0 7 Nothing"}, r"b.ann:1: In brat"),
        ({"b.ann": "T1\tLOC 0 2;5 7\tNo ng"}, "should cover 'No ng'"),
    ],
)
def test_faults_in_brat_are_named(tmp_path, files, message):
    with pytest.raises(ValueError, match=message):
        read(write_files(tmp_path, BRAT | files))


WORDS = {"tokens": ["Rain", "in", "New", "York", "!"]}
MENTION = {"start": 2, "end": 4, "entity_type": "LOC", "text": "New York"}


@pytest.mark.parametrize(
    "labels",
    [
        {"entities": [{"start": 2, "end": 4, "type": "LOC"}]},
        {"spans": [[2, 4, "LOC"]]},
        {"entity_mentions": [MENTION]},
        {"entity_mentions": [MENTION | {"end": 3}]},
        {"entity_mentions": [MENTION], "sentence": "Rain in New York!"},
    ],
)
def test_spans_that_count_words(tmp_path, labels):
    assert entities(read(write_rows(tmp_path / "a.jsonl", [WORDS | labels]))) == [[("New York", "LOC")]]


@pytest.mark.parametrize("span", [[0, 0, "LOC"], [8, 16, "LOC"], MENTION | {"start": 1}])
def test_spans_that_count_something_else_are_refused(tmp_path, span):
    with pytest.raises(ValueError, match=r"a.jsonl:1: .*offsets count words from 0"):
        read(write_rows(tmp_path / "a.jsonl", [WORDS | {"spans": [span]}]), drop_bad_spans=True)
