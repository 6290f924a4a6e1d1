"""Words, offsets and windows, through the pipeline where they show."""

import random

import pandas as pd
import pytest
from datasets import Dataset
from support.tiny import bert_tokenizer, picture

from mvpn.inputs.checks import MAX_CHARACTERS
from mvpn.inputs.pieces import PieceEncoder
from mvpn.inputs.tags import repair, spans_of, tags_of
from mvpn.inputs.windows import lay_out
from mvpn.inputs.words import WordStyle

ODD = [
    "Ana",
    " ",
    "\n",
    "#",
    "@Bo",
    "'s",
    "北京",
    "👩‍👩‍👧",
    "\ufe0f",
    "\xad",
    "e\u0301",
    "https://t.co/x",
    ".",
    "\ud83d",
    "[SEP]",
]


def words(style, text):
    return [text[start:end] for start, end in style.split(text)]


def test_style_is_learnt_from_the_training_tokens():
    text = "@bo's #tag, see https://t.co/a1. 5-2 北京👍🏽!"
    apart = WordStyle.learn([["@", "bo", "#", "tag", "5", "-", "2", "'", "s"]])
    together = WordStyle.learn([["@bo", "'s", "#tag", ",", "5-2"]])
    assert " ".join(words(apart, text)) == "@ bo ' s # tag , see https://t.co/a1 . 5 - 2 北 京 👍🏽 !"
    assert " ".join(words(together, text)) == "@bo 's #tag , see https://t.co/a1 . 5-2 北 京 👍🏽 !"
    assert words(WordStyle.learn([list("北京2008年")]), "高12 cm") == list("高12cm")


@pytest.mark.parametrize("seed", range(10))
def test_offsets_index_the_callers_text(build, seed):
    generator = random.Random(seed)
    texts = ["".join(generator.choices(ODD, k=generator.randrange(30))) for _ in range(8)]
    tagger = build(variant="bert-crf", window=16)
    results = tagger(texts)
    assert any(results)
    for text, entities in zip(texts, results, strict=True):
        assert "".join("".join(words(WordStyle(), text)).split()) == "".join(text.split())
        for entity in entities:
            assert entity["word"] == text[entity["start"] : entity["end"]]
            assert type(entity["score"]) is float and 0 <= entity["score"] <= 1


@pytest.mark.parametrize("seed", range(20))
def test_windows_give_each_word_its_own_first_piece(seed):
    generator, tokenizer = random.Random(seed), bert_tokenizer()
    text = generator.choices(["Ana", "saw", "xyzzy", "q", "\xad"], k=generator.randrange(200))
    encoder, window = PieceEncoder(tokenizer), generator.randrange(12, 40)
    context = encoder.segment([[9, 9]] * (seed % 2), 4)
    row = lay_out(encoder, encoder.words([text])[0], [], context, window)
    first = [
        (tokenizer(word, add_special_tokens=False)["input_ids"] or [tokenizer.unk_token_id])[0]
        for word in text
    ]
    assert [row.input_ids[start] for start in row.word_starts] == first
    for start in range(0, len(row.input_ids), window):
        pieces = row.input_ids[start : start + window]
        assert pieces[0] == tokenizer.cls_token_id and pieces[len(pieces) - len(context) :] == context


@pytest.mark.parametrize("seed", range(10))
def test_spans_and_tags_are_inverse(seed):
    tags = random.Random(seed).choices(["O", "B-A", "I-A", "B-B", "I-B"], k=30)
    assert tags_of(spans_of(tags), 30) == repair(tags)


def test_accents_and_blanks_have_one_form(build, parts_folder):
    processor = build(text_encoder=str(parts_folder / "roberta")).processor
    typed, other = processor("José is", caption="a dog"), processor("Jose\u0301\xa0is ", caption="a\xa0dog ")
    assert all(typed[name].equal(other[name]) for name in typed)


def test_the_encoders_work_is_linear_in_text_length(build):
    tagger, pairs = build(window=32), []  # Attention compares each piece with each other piece of its pass.
    tagger.model.fusion.register_forward_pre_hook(
        lambda _, inputs: pairs.append(inputs[0].numel() * inputs[0].shape[1])
    )
    tagger("we saw Ana " * 100)
    short = sum(pairs)
    tagger("we saw Ana " * 1000)
    assert 9 * short < sum(pairs) - short < 10.5 * short


@pytest.mark.parametrize("tokens", [[], ["we"], ["we", "saw", "Ana", "today"]])
def test_tokens_that_do_not_spell_the_text_give_way_to_it(tagger, tokens):
    post = {"text": "we saw Ana", "image": picture()}
    assert tagger(post | {"tokens": tokens}) == tagger(post) != []


def test_what_counts_as_a_batch(tagger):
    post = {"text": "we saw Ana", "image": picture()}
    (entity,) = tagger(post)
    assert (entity["entity_group"], entity["word"], entity["start"]) == ("PER", "Ana", 7)
    assert tagger([post]) == list(tagger(item for item in [post])) == [[entity]]
    assert tagger({"tokens": ["we", "saw", "Ana"], "image": picture()}) == [entity]
    assert tagger(Dataset.from_list([post]))[0][0]["word"] == "Ana"
    assert tagger(pd.DataFrame([post, {"text": ""}])) == [[pytest.approx(entity)], []]
    assert tagger([]) == tagger("") == tagger(" \n") == tagger({"tokens": []}) == []
    posts = ["", post, "Bo", {"tokens": ["\xad"]}]
    assert tagger(posts) == [[pytest.approx(entity, abs=1e-5) for entity in tagger(item)] for item in posts]


@pytest.mark.parametrize(
    ("post", "message"),
    [
        ("x" * (MAX_CHARACTERS + 1), "limit is 200,000"),
        ({"image": "a.jpg", "txt": "Ana"}, "needs 'text' or 'tokens'"),
        ({"text": "a", "images": ["a.jpg"] * 21}, "limit is 20"),
        ({"text": "a", "images": ["a.jpg", "b.jpg"], "caption": "a dog"}, "'caption' is a list of 2"),
        ({"text": "a", "images": [{"url": "a.jpg"}]}, "needs 'image'"),
        ({"text": "a", "regions": [{"caption": "x" * (MAX_CHARACTERS + 1)}]}, "limit is 200,000"),
        ({"text": "a", "writing": 7}, "'writing' is a string"),
        ({"tokens": "a b"}, "list of strings"),
        ({"text": "a", "relevance": 7}, "from 0 to 1"),
        ({"text": "a", "regions": [{"box": [5, 5, 1, 1]}]}, "x0 < x1"),
        (None, "not NoneType"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_posts_are_refused(tagger, post, message):
    with pytest.raises(ValueError, match=message):
        tagger(post)


def test_evidence(tagger):
    regions = [{"box": [0, 0, 30, 30], "caption": "a dog"}, {"box": [9, 9, 60, 40], "caption": "a person"}]
    result = tagger({"text": "we saw Ana", "image": picture(), "regions": regions}, explain=True)
    (entity,) = result["entities"]
    shares = entity["attention"]["regions"]
    assert len(shares) == 2 and shares[entity["attended_region"]] == max(shares)
    assert result["regions"] == regions and result["caption"].startswith("a photo")
    assert result["entities_without_picture"] == tagger("we saw Ana")
    assert [sum(slot) for layer in result["gates"] for slot in layer] == pytest.approx([1] * 6)
    assert tagger("we saw Ana", explain=True).keys() == result.keys()
