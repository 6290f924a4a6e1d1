"""Several pictures, their writing, and context."""

import pytest
import torch
from support.tiny import picture, sign

from mvpn.inputs.pieces import respell

TEXT = "we saw Ana today"
RED, BLUE = picture(), picture("LOC")


@pytest.fixture(scope="module")
def whole(build):
    return build("base", relevance_filter="hard")


@torch.no_grad()
def logits(tagger, **fields):
    return tagger.model(**tagger.processor({"text": TEXT, "relevance": 0.5} | fields)).logits


def same(first, second):
    return torch.allclose(first, second, atol=2e-5)


def test_each_picture_counts_and_has_its_own_relevance(whole):
    both = logits(whole, images=[RED, BLUE])
    assert not same(both, logits(whole, image=RED)) and not same(both, logits(whole, image=BLUE))
    assert same(logits(whole, images=[RED, BLUE], relevance=[0.5, 0.1]), logits(whole, image=RED))
    as_dicts = logits(whole, images=[{"image": RED, "caption": "a dog"}, BLUE])
    assert same(as_dicts, logits(whole, images=[RED, BLUE], caption=["a dog", None])) and not same(
        as_dicts, both
    )


def test_evidence_is_given_for_each_picture(whole):
    whole.model.classifier.linear.bias.data[1] += 5
    post = {
        "text": TEXT,
        "images": [RED, sign("Bo is here"), b"broken"],
        "relevance": 0.5,
        "regions": [[], None, None],
    }
    result = whole(post, explain=True, skip_bad_pictures=True)
    whole.model.classifier.linear.bias.data[1] -= 5
    red, signed, broken = result["pictures"]
    assert (red["writing"], signed["writing"], broken["writing"]) == ("", "Bo is here", None)
    assert [len(picture["regions"]) for picture in (red, signed)] == [0, 3] and len(signed["gates"][0]) == 4
    assert red["error"] is None and "broken" in broken["error"] and broken["gates"] is None
    shares = result["entities"][0]["attention"]["pictures"]
    assert [share["picture"] > 0 for share in shares] == [True, True, False]


def test_writing_is_read_as_a_second_segment_and_goes_with_its_picture(whole):
    post = {"text": TEXT, "image": sign("ANA", "is here"), "relevance": 0.5}
    pieces = whole.tokenizer.convert_ids_to_tokens(whole.processor(post)["input_ids"][0])
    assert " ".join(pieces) == "[CLS] we saw Ana today [SEP] Ana is here [SEP]"
    assert logits(whole, **post).shape[1] == 4
    for relevance in (0, 0.1):
        assert same(logits(whole, **post | {"relevance": relevance}), logits(whole))


def test_writing_takes_the_letter_case_of_its_post():
    assert respell("KEATON LAYS OFF\nSTRASSE 5", "Keaton's Straße") == "Keaton LAYS OFF\nStraße 5"


def test_pictures_share_the_room_for_writing(build):
    tagger = build("base", writing_pieces=9)
    ids = tagger.processor({"text": "we", "writing": ["Ana " * 50, "Bo", "Cy " * 50]})["input_ids"][0]
    assert tagger.tokenizer.decode(ids) == "[CLS] we [SEP] Bo [SEP] Ana Ana Ana [SEP] Cy Cy Cy [SEP]"


@pytest.mark.parametrize("encoder", ["bert", "roberta"])
def test_context_is_the_tokenizers_own_second_segment(build, parts_folder, encoder):
    tagger = build(text_encoder=str(parts_folder / encoder), context_pieces=3)
    expected = tagger.tokenizer(" we saw", " Bo is here today", max_length=None)["input_ids"]
    found = tagger.processor("we saw", context="Bo is here today")["input_ids"][0].tolist()
    assert found == [*expected[: len(found) - 1], expected[-1]]
    assert len(found) == len(tagger.tokenizer(" we saw", " ", max_length=None)["input_ids"]) + 3 - (
        encoder == "roberta"
    )


def test_context_reaches_every_window_and_is_never_tagged(build):
    tagger, text = build(window=24), "we saw Ana " * 30
    plain, informed = logits(tagger, text=text, context="Bo"), logits(tagger, text=text, context="Cy")
    assert informed.shape[1] == 90 and ((plain - informed).abs().amax(2) > 1e-5).all()
    assert same(logits(tagger, text=text, context=" "), logits(tagger, text=text))


@pytest.mark.parametrize("lost", ["picture", "context"])
def test_dropout_hides_an_input_from_some_training_posts_and_no_others(build, lost):
    tagger = build("base", **{"picture_dropout": 0.0, "context_dropout": 0.0, f"{lost}_dropout": 0.5})
    for module in tagger.model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    fields = {"image": RED, "writing": "Bo"} if lost == "picture" else {"context": "Bo"}
    kept, dropped = logits(tagger, **fields)[0], logits(tagger)[0]
    with torch.no_grad():
        rows = tagger.model.train()(**tagger.processor([{"text": TEXT} | fields] * 40)).logits
    assert 10 < sum(same(row, dropped) for row in rows) == 40 - sum(same(row, kept) for row in rows) < 30


def test_agreement_trains_both_readings_and_their_divergence(build):
    tagger = build(picture_dropout=0.0, context_dropout=0.0, agreement=2.0)
    for module in tagger.model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    post = {"tokens": TEXT.split(), "ner_tags": ["O", "O", "B-PER", "O"]}
    batches = [
        tagger.processor.collator(tagger.model.config)([post | more]) for more in ({"context": "Bo"}, {})
    ]
    first, second = (tagger.model(**batch) for batch in batches)
    p, q = (torch.distributions.Categorical(logits=output.logits) for output in (first, second))
    divergence = (torch.distributions.kl_divergence(p, q) + torch.distributions.kl_divergence(q, p)).sum() / 2
    expected = (first.loss + second.loss) / 2 + 2 * divergence
    assert divergence > 0 and tagger.model.train()(**batches[0]).loss.item() == pytest.approx(
        expected.item(), abs=1e-4
    )
