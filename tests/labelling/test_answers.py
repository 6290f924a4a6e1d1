"""From what a chat model said to a post's labels, and the types that it is asked for."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.chat_server import names

from mvpn.labelling.answers import StoredAnswer, Unusable, labels_in
from mvpn.labelling.entity_types import read_types


def labels(text, content, shown=(), finish_reason="stop"):
    content = content if isinstance(content, str) else json.dumps(content)
    return labels_in(StoredAnswer(content, finish_reason, list(shown), None), text, ["PER", "LOC"])


def words(text, *found):
    return [(text[start:end], kind) for kind, start, end in labels(text, names(found)).spans]


def test_a_name_labels_each_occurrence_as_whole_words_and_longest_first():
    text = "York, New York and #York; Yorkshire, @York_FC, york, https://a.example/York"
    assert words(text, ("York", "PER"), ("New York", "loc")) == [
        ("York", "PER"),
        ("New York", "LOC"),
        ("York", "PER"),
    ]


@pytest.mark.parametrize(
    ("text", "name", "word"),
    [
        ("Hi @_ana_!", "@_ana_", "_ana_"),
        ("at AT&amp;T", "AT&T", "AT&amp;T"),
        ("𝗔𝗻𝗮's day", "Ana", "𝗔𝗻𝗮"),
        ("Yahoo! is", "Yahoo!", "Yahoo!"),
        ("in #puertorico", "Puerto Rico", "puertorico"),
        ("今日は東京へ", "東京", "東京"),
        ("我爱Nike鞋", "Nike", "Nike"),
        ("❤️Ana❤️", "Ana", "Ana"),
    ],
)
def test_a_name_is_found_in_the_callers_own_text(text, name, word):
    assert words(text, (name, "PER")) == [(word, "PER")]


def test_names_that_do_not_hold_are_dropped_and_counted():
    answer = names(
        [("Ana", "PER"), ("Bo", "PER"), ("Oslo", "CITY"), ("", "PER")],
        [("Rome", "LOC", 1), ("Bern", "LOC", 2)],
    )
    found = labels("Ana in Oslo", answer, shown=[0, 2])
    assert found.spans == [("PER", 0, 3)] and found.picture_names == [("Rome", "LOC", 2)]
    assert list((+found.dropped).values()) == [1, 1, 1, 1]


ANSWER = json.dumps(names([("Ana", "PER")]))


@pytest.mark.parametrize(
    "content",
    [
        f"```json\n{ANSWER}\n```",
        f"Here {{it}} is: {ANSWER} Done.",
        f"<think>{json.dumps(names())}</think>{ANSWER}",
        ANSWER * 2,
    ],
)
def test_the_object_may_stand_among_other_words(content):
    assert labels("Ana", content).spans == [("PER", 0, 3)]


@pytest.mark.parametrize(
    "content",
    [
        *("", "I cannot help with that.", "{}", "[]", ANSWER[:-5], f"<think>{ANSWER}", '{"text": "Ana"}'),
        *(
            '{"text": []}',
            json.dumps(names()) + ANSWER,
            json.dumps(names([("Bo", "PER")])),
            '{"text": ' + "[" * 9999,
        ),
    ],
)
def test_a_failure_is_never_a_post_without_entities(content):
    with pytest.raises(Unusable):
        labels("Ana", content, shown=[0])
    assert labels("Ana", names(), shown=[0]).spans == []


@given(
    st.text("Ana Bo#@&;_'é東\n", max_size=20), st.lists(st.text("Ana Bo#@&;_'é東(", max_size=5), max_size=4)
)
def test_spans_lie_in_the_text_and_never_overlap(text, found):
    try:
        spans = labels(text, names([(name, "PER") for name in found])).spans
    except Unusable:
        return
    edges = [edge for _, start, end in spans for edge in (start, end)]
    assert edges == sorted(edges) and all(text[start:end].strip() for _, start, end in spans)


def test_types_as_a_list_or_a_table(tmp_path):
    person, product = read_types("PER, PRODUCT")
    assert "person" in person.description and product == ("PRODUCT", "", "")
    path = tmp_path / "types.csv"
    path.write_text(
        '\ufeffType;Description;Examples\r\nPER\r\nDRUG;a medicine;"Advil; aspirin"\r\n', encoding="utf-8"
    )
    assert read_types(str(path)) == [person, ("DRUG", "a medicine", "Advil; aspirin")]


@pytest.mark.parametrize("given", ["PER,per", "PER,O", "PER;LOC", "", "missing.csv"])
def test_bad_types_are_refused(given):
    with pytest.raises((ValueError, OSError)):
        read_types(given)
