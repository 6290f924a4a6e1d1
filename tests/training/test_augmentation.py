import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mvpn.corpora.examples import Example
from mvpn.inputs.posts import Attachment
from mvpn.inputs.rows import Row
from mvpn.inputs.tags import spans_of
from mvpn.training.augmentation import ROUNDS, altered_copies, copies_an_epoch
from mvpn.training.cache import CachedRows
from mvpn.training.trainer import LengthSampler


def post(text, tags):
    return Example(text, tuple(text.split()), tuple(tags.split()), (Attachment(caption="a dog"),), "context")


POSTS = [
    post("Ana Lima saw Bo in Lisbon", "B-PER I-PER O B-PER O B-LOC"),
    post("New York loves @ cydi", "B-LOC I-LOC O O B-PER"),
    post("nothing here", "O O"),
]
NAMES = {"PER": {"ana lima", "bo", "cydi"}, "LOC": {"lisbon", "new york"}}


def frame(post):
    """The words in lower case, with each name's type in its place."""
    pairs = zip(post.tokens, post.tags, strict=True)
    return tuple(word.lower() if tag == "O" else tag for word, tag in pairs if not tag.startswith("I-"))


@given(st.integers())
def test_a_copy_keeps_its_sentence_and_has_names_of_the_right_types(seed):
    rounds = altered_copies(POSTS, 3, seed)
    assert len(rounds) == ROUNDS and rounds == altered_copies(POSTS, 3, seed)
    for copies in rounds:
        assert sorted(map(frame, copies)) == sorted(map(frame, POSTS))
        for copy in copies:
            assert not copy.pictures and copy.context is None
            for span in spans_of(copy.tags):
                name = " ".join(copy.tokens[span.start : span.end]).lower()
                assert name in NAMES[span.type]
                assert (name == "cydi") == (span.start > 0 and copy.tokens[span.start - 1] == "@")


def test_copies_have_other_names_and_other_letter_cases():
    texts = {copy.text for seed in range(50) for copies in altered_copies(POSTS, 3, seed) for copy in copies}
    assert {"Bo saw Ana Lima in New York", "nothing here", "NOTHING HERE", "Nothing Here"} <= texts


@pytest.mark.parametrize(("min_entities", "copies"), [(0, 0), (50, 0), (75, 15), (100, 30), (5000, 30)])
def test_copies_make_up_for_the_entities_that_a_set_lacks(min_entities, copies):
    assert copies_an_epoch(POSTS * 10, min_entities) == copies


def test_each_epoch_has_every_post_and_its_own_copies():
    rows, row = CachedRows([]), Row([0], [], [], [])
    rows.rows = [row] * 3
    for _ in range(2):
        rows.add_round([row] * 2)
    sampler, seen = LengthSampler(rows, 2, seed=0), []
    for epoch in range(3):
        sampler.set_epoch(epoch)
        seen.append(sorted(sampler))
    assert seen == [[0, 1, 2, 3, 4], [0, 1, 2, 5, 6], [0, 1, 2, 3, 4]] and len(sampler) == 5


def test_a_training_with_copies_still_learns_from_the_pictures(cli, corpus, training_flags, tmp_path, said):
    cli("train", corpus, f"--output-dir={tmp_path}", *training_flags, "--min-entities=72")
    assert any("each epoch adds 24 posts" in message for message in said)
    assert json.loads((tmp_path / "config.json").read_text())["run"]["validation"]["f1"] > 0.9
