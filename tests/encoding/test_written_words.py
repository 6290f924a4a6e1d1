import pytest
import transformers as tf
from hypothesis import given
from hypothesis import strategies as st

from mvpn.encoding.written_words import find_names, recased
from mvpn.inputs.names import name_key
from mvpn.inputs.pieces import PieceEncoder
from mvpn.inputs.posts import PictureName
from mvpn.inputs.spans import in_characters
from mvpn.inputs.words import PLAIN_STYLE

PIECES = [
    "[PAD]",
    "[UNK]",
    "[CLS]",
    "[SEP]",
    "[MASK]",
    "S",
    "N",
    "n",
    "s",
    "##A",
    "##a",
    "##s",
    "##S",
    "##m",
    "##M",
]
PIECES += ["NASA", "Sam"]
ENCODER = PieceEncoder(tf.BertTokenizer({piece: i for i, piece in enumerate(PIECES)}, do_lower_case=False))


def test_capitals_take_the_posts_case_or_the_vocabularys():
    assert recased("NASA SAM\nMCCOY iPhone", "go McCoy", ENCODER) == "NASA Sam\nMcCoy iPhone"


@given(st.text(st.sampled_from("SSßİIıǄ AM'\n"), max_size=12), st.text(st.sampled_from("sßi̇ am"), max_size=8))
def test_recasing_keeps_offsets(writing, text):
    assert len(recased(writing, text, ENCODER)) == len(writing)


@pytest.mark.parametrize(
    ("writing", "names", "found"),
    [
        ("visit SAO PAULO!", ["São Paulo"], ["SAO PAULO"]),
        ("MARIA\nSANT0S live", ["Maria Santos"], ["MARIA\nSANT0S"]),
        ("MARIA\n\nSANTOS", ["Maria Santos"], []),
        ("NEWYORK and New York", ["New York"], ["NEWYORK", "New York"]),
        ("New York Times in New York", ["New York", "New York Times"], ["New York Times", "New York"]),
        ("read THE HOBBIT", ["The Hobbit"], ["THE HOBBIT"]),
        ("a bananas day", ["Ana", "!"], []),
    ],
)
def test_gold_names_are_matched_to_what_was_read(writing, names, found):
    words = PLAIN_STYLE.split(writing)
    spans = find_names(writing, words, [PictureName(name, "X") for name in names])
    assert [writing[start:end] for _, start, end in in_characters(spans, words)] == found


def test_spellings_of_one_name_share_a_key():
    assert name_key("The São-Paulo F.C.") == name_key("SAOPAULO FC") == "saopaulofc"
    assert name_key("Theo") == "theo" and name_key("The") == "the" and name_key("काम") != name_key("कम")
