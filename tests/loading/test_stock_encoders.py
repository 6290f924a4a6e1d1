"""Stock models whose tokenizers or positions are unlike BERT's."""

import json
import shutil
import string

import pytest
import transformers as tf
from support import tiny
from support.stock_models import write_stock
from tokenizers.pre_tokenizers import ByteLevel

import mvpn

SPECIALS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
EVERY_WORD = {"labels": ["O", "B-LOC"], "bias": [0.0, 9.0]}


def sentencepiece():
    pieces = [*SPECIALS, "▁", "東京", "東", "京", "に", "行", "く", "、", "▁Ana", *string.ascii_letters]
    return tf.XLMRobertaTokenizer([(piece, -1.0) for piece in pieces])


def byte_level():
    return tf.RobertaTokenizer({p: i for i, p in enumerate(SPECIALS + sorted(ByteLevel.alphabet()))}, [])


def bertweet(folder):
    """Its tokenizer is written in Python."""
    folder.mkdir()
    pieces = ["Ana", "we", "saw", *string.ascii_letters, *(f"{letter}@@" for letter in string.ascii_letters)]
    (folder / "vocab.txt").write_text("".join(f"{piece} 1\n" for piece in pieces))
    (folder / "bpe.codes").write_text("A n 1\nAn a</w> 1\nw e</w> 1\ns a 1\nsa w</w> 1\n")
    return tf.BertweetTokenizer(str(folder / "vocab.txt"), str(folder / "bpe.codes"))


def first_pieces(tagger, post):
    inputs = tagger.processor(post)
    return tagger.tokenizer.convert_ids_to_tokens(inputs["input_ids"][0, inputs["word_starts"][0]])


def test_japanese_is_read_as_running_text(tmp_path):
    tagger = mvpn.load(write_stock(tmp_path, "xlm-roberta", tokenizer=sentencepiece(), **EVERY_WORD))
    text = "Ana 東京に、行く"
    assert first_pieces(tagger, text) == ["▁Ana", "東京", "に", "、", "行", "く"]
    assert [entity["word"] for entity in tagger(text)] == ["Ana", "東京", "に", "、", "行", "く"]
    assert first_pieces(tagger, {"tokens": ["東", "京"]}) == ["東", "京"]


def test_a_byte_level_tokenizer_gets_no_spaces_within_thai_or_chinese(tmp_path):
    tagger = mvpn.load(write_stock(tmp_path, "roberta", tokenizer=byte_level(), **EVERY_WORD))
    ids = tagger.processor("ไทย北京")["input_ids"][0]
    assert tagger.tokenizer.decode(ids, skip_special_tokens=True) == "ไทย北京"
    assert "".join(entity["word"] for entity in tagger("ไทย北京")) == "ไทย北京"


def test_bertweet_tags_trains_and_reloads(cli, corpus, training_flags, tmp_path):
    stock = write_stock(tmp_path / "stock", "roberta", tokenizer=bertweet(tmp_path / "files"), **EVERY_WORD)
    shutil.copy(tmp_path / "files/bpe.codes", stock)  # As it is published. transformers saves it wrongly.
    found = json.loads(cli("predict", stock, "--text", "we saw Ana"))
    assert [entity["word"] for entity in found] == ["we", "saw", "Ana"]
    flags = [*training_flags, "--text-encoder", stock, "--max-steps=1"]
    cli("train", corpus, "--output-dir", tmp_path / "out", *flags)
    tagger = mvpn.load(tmp_path / "out")
    assert first_pieces(tagger, {"text": "we saw Ana", "image": tiny.picture()}) == ["we", "saw", "Ana"]


@pytest.mark.parametrize("kind", ["xlm-roberta-xl", "data2vec-text", "luke", "mpnet"])
def test_a_long_text_fits_any_encoders_positions(tmp_path, kind):
    tagger = mvpn.load(write_stock(tmp_path, kind, tokenizer=byte_level(), **EVERY_WORD))
    assert len(tagger("we saw Ana " * 30)) == 90
