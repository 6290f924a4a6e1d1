"""Column files, tables and spreadsheets as people and programs save them."""

import pandas as pd
import pytest
from openpyxl import Workbook
from support.corpus_files import corpus_of, entities, read, write_rows

from mvpn.corpora.inspection import inspect_corpus

POSTS = [
    [("Ana", "B-PER"), ("Bo", "I-PER"), ("won", "O"), ("#", "O")],
    [("#", "O"), ("Rome", "B-LOC"), ("is", "O")],
]
FOUND = [[("Ana Bo", "PER")], [("Rome", "LOC")]]
WORDS = [("Ana", "Bo", "won", "#"), ("#", "Rome", "is")]


def lines(line, opening="", closing="\n", spell=str):
    return "".join(
        opening.format(post=post)
        + "".join(
            line.format(post=post, n=n, word=word, tag=spell(tag)) + "\n"
            for n, (word, tag) in enumerate(pairs, 1)
        )
        + closing
        for post, pairs in enumerate(POSTS)
    )


LAYOUTS = {
    "universal.iob2": lines("{n}\t{word}\t{tag}\t-\t-", "# newdoc id = d{post}\n# text = Ana Bo\n"),
    "germeval.tsv": lines("{n}\t{word}\t{tag}\tO", "#\thttp://example.org/{post}\t[2010-01-01]\t\n"),
    "quoted.tsv": lines('"{n}"\t"{word}"\t"{tag}"', '"#"\t"source {post}"\t""\n'),
    "remarks.txt": lines("{word}\t{tag}", "# Post number {post}\n"),
    "io.txt": lines("{word}\t{tag}", spell=lambda tag: tag[2:] or tag),
    "underscore.txt": lines("{word} {tag}", spell=lambda tag: tag.replace("-", "_")),
    "suffix.txt": lines("{word} {tag}", spell=lambda tag: f"{tag[2:]}-{tag[0]}".lstrip("-")),
    "wikiann.txt": lines("zh-yue:{word}\t{tag}"),
    "simple.csv": "sentence_id,words,labels\n" + lines("{post},{word},{tag}", closing=""),
    "by_id.csv": "id,text,tag\n" + lines("{post},{word},{tag}", closing=""),
    "documents.csv": "doc_id,sent_id,token,ner\n" + lines("{post},0,{word},{tag}", closing=""),
    "blank_rows.tsv": "id\tword\ttag\n" + lines("{n}\t{word}\t{tag}"),
    "kaggle.csv": "Sentence #,Word,POS,Tag\n" + lines(",{word},NN,{tag}", "Sentence: {post}", ""),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_layouts_with_one_word_a_line(tmp_path, name):
    examples = read(tmp_path / name, LAYOUTS[name])
    assert entities(examples) == FOUND and [example.tokens for example in examples] == WORDS
    assert [example.tokens for example in read(tmp_path / name, tagged=False)] == WORDS


def test_types_with_a_space(tmp_path):
    text = "-DOCSTART- -X- O\n" + lines(
        "{word} -X- _ {tag}", spell=lambda tag: tag.replace("PER", "Full name")
    )
    assert entities(read(tmp_path / "a.conll", text))[0] == [("Ana Bo", "Full name")]
    with pytest.raises(ValueError, match=r"b.conll:3: This line has 4 columns"):
        read(tmp_path / "b.conll", "we O\nsaw O\nAna B-PER today O\n")


def test_weibo_characters_lose_their_positions(tmp_path):
    [example] = read(tmp_path / "a.conll", "北0\tB-GPE\n京1\tI-GPE\n10\tO\n月1\tO\n")
    assert example.tokens == ("北", "京", "1", "月")


def test_io_tags_in_records(tmp_path):
    rows = [{"tokens": ["Ana", "Bo"], "ner_tags": ["person", "person"]}, {"tokens": ["a"], "ner_tags": ["O"]}]
    assert entities(read(tmp_path / "a.json", rows)) == [[("Ana Bo", "person")], []]


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        (
            "a.tsv",
            'id\ttext\n1\t"we won\n2\tso\n3\tit is 6"\n4\t"ok"\n',
            ['"we won', "so", 'it is 6"', '"ok"'],
        ),
        ("a.tsv", 'id\ttext\n1\t"we\nwon"\n2\t"a ""b"""\n', ["we\nwon", 'a "b"']),
        ("a.csv", 'text\nwe won\n\ntext\n""\nlast\n\n\n', ["we won", "", "text", "", "last"]),
        ("a.csv", "id,text\n1, we won\n\nid,text\n2,\n", [" we won", ""]),
        ("a.csv", 'text\nwe, too\n"a; b"\n', ["we, too", "a; b"]),
        ("a.tsv", '"id"\t"text"\n"1"\t"a\n2\tb"\n', ["a\n2\tb"]),
        ("a.csv", 'id, text\n1, "we, too"\n', ["we, too"]),
        ("a.csv", "text,e-mail,s_no\nwe won,a,1\n", ["we won"]),
        ("a.csv", "text,words\nhello,1\nbye,1\n", ["hello", "bye"]),
        ("a.txt", "[1] is a note\n\n{a} is a set\n", ["[1] is a note", "{a} is a set"]),
    ],
)
def test_every_row_keeps_its_text(tmp_path, name, content, texts):
    examples = read(tmp_path / name, content, tagged=False)
    assert [(example.text, example.tokens) for example in examples] == [(text, None) for text in texts]


def test_offsets_count_a_cells_leading_space(tmp_path):
    table = pd.DataFrame({"id": [1], "text": [" Ana won"], "spans": [[(1, 4, "PER")]]})
    assert entities(read(tmp_path / "a.csv", table.to_csv(index=False))) == [[("Ana", "PER")]]


def test_words_that_cover_only_part_of_the_text_give_way_to_it(tmp_path, caplog):
    rows = [{"text": "we saw Ana", "tokens": tokens} for tokens in ([], ["we"], ["we saw", "Ana"])]
    examples = read(write_rows(tmp_path / "a.jsonl", rows), tagged=False)
    assert [example.tokens for example in examples] == [None, None, ("we saw", "Ana")]
    assert "do not spell out their text: 1" in caplog.text


def test_a_named_column_has_only_that_role(tmp_path):
    row = {"caption": "Ana won", "image": "a.jpg", "content": "the final", "body": "other"}
    [example] = read(tmp_path / "a.json", row, tagged=False, text_column="caption")
    assert (example.text, example.pictures[0].caption) == ("Ana won", None)
    [example] = read(tmp_path / "a.json", tagged=False, context_column="content")
    assert (example.text, example.context) == ("other", "the final")
    with pytest.raises(ValueError, match="has no column 'notes'"):
        read(tmp_path / "a.json", tagged=False, context_column="notes")


def test_nested_fields(tmp_path):
    embed = {"images": [{"fullsize": "a.jpg", "alt": "a dog"}, {"fullsize": "b.jpg", "alt": ""}]}
    feed = {
        "feed": [
            {"post": {"record": {"text": "Ana won"}, "embed": embed}},
            {"post": {"record": {"text": "Hi"}}},
        ]
    }
    with pytest.raises(ValueError, match=r"'post.record.text'. Pass --text-column"):
        read(tmp_path / "a.json", feed, tagged=False)
    names = {"image_column": "post.embed.images.fullsize", "caption_column": "post.embed.images.alt"}
    first, second = read(tmp_path / "a.json", tagged=False, text_column="post.record.text", **names)
    assert [(one.name, one.caption) for one in first.pictures] == [("a.jpg", "a dog"), ("b.jpg", None)]
    assert (first.text, second.text, second.pictures) == ("Ana won", "Hi", ())


def test_a_workbook(tmp_path):
    book = Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Posts")
    for row in (
        ["Our posts"],
        [],
        ["Text", "Image ID", "Likes"],
        ["Ana won", 17.0],
        [],
        [2024, None, 3],
        ["=^.^="],
    ):
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    examples = read(tmp_path / "a.xlsx", tagged=False)
    assert [example.text for example in examples] == ["Ana won", "2024", "=^.^="]
    assert examples[0].pictures[0].name == "17" and examples[0].where.endswith("sheet Posts, row 4")
    book.copy_worksheet(sheet)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match="several sheets"):
        read(tmp_path / "a.xlsx", tagged=False)
    with pytest.raises(ValueError, match="not a readable xlsx"):
        read(tmp_path / "b.xlsx", "text\na\n")


def test_an_accent_stored_in_two_ways_is_one_type(tmp_path):
    rows = [
        {"text": "Ana won", "spans": [[0, 3, "Cafe\u0301"]]},
        {"text": "Ana", "spans": [[0, 3, "Caf\xe9"]]},
    ]
    assert entities(read(tmp_path / "a.json", rows)) == [[("Ana", "Caf\xe9")]] * 2
    assert entities(read(tmp_path / "a.txt", "Ana\tB-Cafe\u0301\nBo\tI-Caf\xe9\n")) == [
        [("Ana Bo", "Caf\xe9")]
    ]


def test_ids_that_pandas_made_floats(tmp_path):
    table = pd.DataFrame({"text": ["a", "b"], "image_id": [17, None]})
    first, second = read(tmp_path / "a.csv", table.to_csv(index=False), tagged=False)
    assert (first.pictures[0].name, second.pictures) == ("17", ())


@pytest.mark.parametrize(
    ("name", "columns", "others"),
    [
        ("kaggle.csv", {"tokens": "Word", "tags": "Tag"}, ["Sentence #", "POS"]),
        ("germeval.tsv", {"tokens": "column 2", "tags": "column 3"}, []),
    ],
)
def test_inspect_names_the_columns_of_words_and_tags(tmp_path, name, columns, others):
    report = inspect_corpus(corpus_of(tmp_path / name, LAYOUTS[name]))["train"]
    assert (report["columns"], report["other_columns"]) == (columns, others)
