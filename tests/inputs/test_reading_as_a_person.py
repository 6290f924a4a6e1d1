"""Escapes, styled letters, line breaks and abbreviations."""

import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.request_parts import eager
from support.stock_models import write_stock
from support.tiny import write_rows

import mvpn

WORDS = ["Ana", "Bo", "we", "saw", "AT&T", "O'Brien", "U.S.", "#Cy", "<3", '"', "5", "\n", "北京", "é"]
ALPHABETS = {
    string.ascii_uppercase: [0x1D5D4, 0x1D400, 0xFF21, 0x24B6],
    string.ascii_lowercase: [0x1D5EE, 0xFF41],
}
NAMED = {
    "&": ["&amp;", "&amp;amp;", "＆"],
    "<": ["&lt;"],
    '"': ["&quot;"],
    "'": ["&apos;"],
    "é": ["&eacute;"],
}


def disguises(character):
    styled = [
        chr(first + letters.index(character))
        for letters, firsts in ALPHABETS.items()
        if character in letters
        for first in firsts
    ]
    return [character, f"&#{ord(character)};", f"&#x{ord(character):X};", *NAMED.get(character, []), *styled]


@pytest.fixture(scope="module", params=["own", "stock"])
def reader(request, build, parts_folder, tmp_path_factory):
    if request.param == "stock":
        return mvpn.load(write_stock(tmp_path_factory.mktemp("stock")))
    return eager(build(text_encoder=str(parts_folder / "roberta")))


@settings(max_examples=60)
@given(words=st.lists(st.sampled_from(WORDS), min_size=1, max_size=8), data=st.data())
def test_a_disguised_post_gives_the_clean_posts_entities_at_its_own_offsets(reader, words, data):
    clean = " ".join(words)
    parts = [data.draw(st.sampled_from(disguises(character))) for character in clean]
    disguised = "".join(parts)

    def moved(entity):
        start, end = (len("".join(parts[: entity[edge]])) for edge in ("start", "end"))
        return entity | {"start": start, "end": end, "word": disguised[start:end]}

    expected = reader({"text": clean, "context": clean})
    assert reader({"text": disguised, "context": disguised}) == list(map(moved, expected))


@pytest.mark.parametrize("text", ["Nike™", "R&D;", "a&copy=1", "Ⓜ️", "北京，人", "½"])
def test_what_only_looks_disguised_stays(build, parts_folder, text):
    processor = build(text_encoder=str(parts_folder / "roberta")).processor
    read = processor.tokenizer.decode(processor(text)["input_ids"][0], skip_special_tokens=True)
    assert read.replace(" ", "") == text


@pytest.fixture(scope="module")
def joiner(tmp_path_factory):
    """A stock model that takes any run of words for one place."""
    return write_stock(tmp_path_factory.mktemp("joiner"), labels=["O", "I-LOC"], bias=[0.0, 9.0])


@pytest.mark.parametrize("gap", ["\n", "\r\n", " \n\n", "\u2028", "&#10;"])
def test_a_line_break_ends_a_name(joiner, gap):
    tagger, text = mvpn.load(joiner), gap.join(["Ana Bo", "Cy", "Di"])
    for post in (text, {"text": text, "tokens": ["Ana", "Bo", "Cy", "Di"]} if "&" not in gap else text):
        found = tagger(post)
        assert [entity["word"] for entity in found] == ["Ana Bo", "Cy", "Di"]
        assert min(entity["score"] for entity in found) > 0.99


@pytest.mark.parametrize("crosses", [False, True])
def test_names_cross_lines_only_if_the_training_datas_do(cli, training_flags, tmp_path, crosses):
    gap = "\n" if crosses else " "
    rows = [{"text": f"we saw Ana{gap}Bo\ntoday {n}", "spans": [[7, 13, "PER"]]} for n in range(24)]
    cli("train", write_rows(tmp_path / "a.jsonl", rows), "--output-dir", tmp_path / "out", *training_flags)
    found = [entity["word"] for entity in mvpn.load(tmp_path / "out")("we saw Ana\nBo\ntoday 3")]
    assert found == ["Ana\nBo"] if crosses else not any("\n" in word for word in found)


def test_a_gold_name_across_lines_does_not_derail_a_training_loop(build, said):
    tagger = build()
    post = {"text": "Ana\nBo", "tokens": ["Ana", "Bo"], "ner_tags": ["B-PER", "I-PER"]}
    assert tagger.model(**tagger.processor.collator(tagger.model.config)([post])).loss < 30
    assert "names_cross_lines=True" in said[0]


def test_an_abbreviation_is_one_word_for_a_stock_model(tmp_path):
    tagger = mvpn.load(write_stock(tmp_path, labels=["O", "B-LOC"], bias=[0.0, 9.0]))
    found = [entity["word"] for entity in tagger("P.R. U.S.A, U.S AT&T's O'Brien. a.b")]
    assert found == ["P.R.", "U.S.A", ",", "U.S", "AT&T", "'s", "O'Brien", ".", "a.b"]
