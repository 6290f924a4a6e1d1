"""The CRF against an enumeration of every tag sequence and against stock pytorch-crf, and what it costs."""

import tracemalloc
from itertools import pairwise, product
from unittest.mock import patch

import numpy as np
import pytest
import torch
import torchcrf
from hypothesis import given, settings
from hypothesis import strategies as st
from support.crf_cases import Work, labels_for, random_case

from mvpn.inputs.tags import may_follow, repair, spans_of
from mvpn.modeling_mvpn.classifier import Classifier
from mvpn.modeling_mvpn.crf import layer

seeded = settings(max_examples=60, deadline=None, derandomize=True, database=None)


@st.composite
def cases(draw, types, words, transitions=(0, 0.1, 1, 30, 1000)):
    """Labels in any order, perhaps without one I-; empty rows and wide padding; mild to extreme scores."""
    labels = labels_for(draw(st.sampled_from(types)))
    labels = draw(st.permutations(labels[:-1] if draw(st.booleans()) else labels))
    lengths = [draw(st.integers(1, words)), *draw(st.lists(st.integers(0, words), max_size=3))]
    width = max(lengths) + draw(st.sampled_from([0, 1, 9]))
    scales = draw(st.sampled_from([0.1, 2, 25, 1000])), draw(st.sampled_from(transitions))
    return random_case(labels, lengths, width, *scales, seed=draw(st.integers(0, 999)))


def enumerate_paths(classifier, emissions, temperature=1.0):
    """The log probability of each legal sequence."""
    start, end, moves = (weight.tolist() for weight in classifier.crf.parameters())
    emissions, scores = emissions.tolist(), {}
    if not emissions:
        return {(): 0.0}
    for path in product(range(len(classifier.labels)), repeat=len(emissions)):
        tags = [classifier.labels[index] for index in path]
        if tags == repair(tags):
            score = start[path[0]] + end[path[-1]] + sum(moves[a][b] for a, b in pairwise(path))
            scores[tuple(tags)] = (score + sum(emissions[i][tag] for i, tag in enumerate(path))) / temperature
    total = np.logaddexp.reduce(list(scores.values()))
    return {tags: score - total for tags, score in scores.items()}


def stock_crf(classifier):
    """The library's own class in float64, with illegal moves priced out."""
    labels = classifier.labels
    stock = torchcrf.CRF(len(labels), batch_first=True).double()
    stock.load_state_dict(classifier.crf.state_dict())
    stock.transitions.data[~torch.tensor([[may_follow(a, b) for b in labels] for a in labels])] = -1e7
    stock.start_transitions.data[~torch.tensor([may_follow("O", tag) for tag in labels])] = -1e7
    return stock


@seeded
@given(cases(types=[1, 2], words=4), st.sampled_from([0.5, 1.0, 2.5]))
def test_entities_and_scores_match_enumeration(case, temperature):
    classifier, logits, _, mask = case
    decoded = classifier.decode(logits.masked_fill(~mask[..., None], torch.nan), mask, temperature)
    for found, emissions, is_word in zip(decoded, logits, mask, strict=True):
        paths = enumerate_paths(classifier, emissions[is_word], temperature)
        assert list(found) == spans_of(max(paths, key=paths.get))
        for span, score in found.items():
            expected = sum(np.exp(value) for tags, value in paths.items() if span in spans_of(tags))
            assert score == pytest.approx(expected, abs=1e-8)


@seeded
@given(cases(types=[1, 2], words=4))
def test_loss_matches_enumeration(case):
    classifier, logits, gold, mask = case
    likelihoods = [
        enumerate_paths(classifier, emissions[is_word])[tuple(classifier.labels[i] for i in ids[is_word])]
        for emissions, ids, is_word in zip(logits, gold, mask, strict=True)
    ]
    loss = classifier.loss(logits.masked_fill(~mask[..., None], torch.nan), gold, mask)
    assert loss.item() == pytest.approx(-np.mean(likelihoods), rel=1e-5, abs=2e-3)


@seeded
@given(cases(types=[4, 30, 70], words=12))
def test_best_paths_match_the_stock_crf(case):
    classifier, logits, _, mask = case
    logits, mask = logits[mask[:, 0]], mask[mask[:, 0]]
    assert classifier.crf.decode(logits, mask) == stock_crf(classifier).decode(logits.double(), mask)


def test_the_best_predecessor_may_be_on_neither_shortlist():
    classifier, logits, _, mask = random_case(labels_for(70), [2], 2, emissions=0, transitions=0)
    openers = [index for index, label in enumerate(classifier.labels) if label.startswith("B-")]
    logits[0, 0, openers[:30]] = 10
    classifier.crf.transitions.data[openers[30:60]] = 10
    logits[0, 0, openers[-1]] = classifier.crf.transitions.data[openers[-1]] = 6
    logits[0, 1, openers[5]] = 1
    logits[0, 1, openers[-1] + 1] = 0.5  # The I- tag, which wins if the search misses the better move.
    assert classifier.crf.decode(logits, mask) == [[openers[-1], openers[5]]]


@seeded
@given(cases(types=[1, 4, 12], words=12, transitions=[0, 1, 30]), st.booleans())
def test_likelihood_and_gradients_match_the_stock_crf(case, tree):
    classifier, logits, gold, mask = case
    stock, logits, gold, used = stock_crf(classifier), logits.double(), gold.clamp(min=0), mask[:, 0]
    logits.requires_grad_()
    with patch.object(layer, "suits_tree", return_value=tree):
        ours = classifier.crf.double()(logits, gold, mask)
    theirs = stock(logits[used], gold[used], mask[used])
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        torch.autograd.grad(ours, [logits, *classifier.crf.parameters()], materialize_grads=True),
        torch.autograd.grad(theirs, [logits, *stock.parameters()], materialize_grads=True),
    )


@pytest.mark.parametrize("push", [50, 1e6])
def test_emissions_that_favour_illegal_tags_decode_to_legal_ones(push):
    classifier, logits, _, mask = random_case(["O", "B-A", "I-A"], [4], 4)
    logits[..., 2] += push
    assert classifier.decode(logits, mask) == [{("A", 0, 4): pytest.approx(1)}]


@pytest.mark.parametrize("width", [0, 3])
def test_a_batch_without_words_has_no_entities(width):
    classifier = Classifier(4, labels_for(2), 0.0)
    assert classifier.decode(torch.zeros(2, width, 5), torch.zeros(2, width).bool()) == [{}, {}]


def test_a_long_text_with_many_types_takes_little_memory():
    classifier, logits, _, mask = random_case(labels_for(200), [4000], 4000)
    tracemalloc.start()  # It sees numpy's arrays, and `Work` sees torch's.
    try:
        with Work() as work:
            (found,) = classifier.decode(logits, mask)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak + 8 * work.elements < 200e6
    assert len(found) > 1000 and all(0 < score <= 1 for score in found.values())


def test_the_loss_with_many_types_holds_no_matrix_for_each_word_of_each_post():
    classifier, logits, gold, mask = random_case(labels_for(200), [16] * 32, 16)
    with Work() as work:
        classifier.loss(logits.requires_grad_(), gold, mask).backward()
    assert work.elements < logits.numel() * 401 / 3


def test_tensor_operations_grow_with_neither_posts_nor_words():
    def operations(posts, words):
        classifier, logits, gold, mask = random_case(labels_for(4), [words] * posts, words)
        with Work() as decoding:
            classifier.decode(logits, mask)
        with Work() as training:
            classifier.loss(logits.requires_grad_(), gold, mask).backward()
        return len(decoding.calls), len(training.calls)

    few, many = operations(2, 8), operations(32, 64)
    assert many[0] == few[0] and many[1] < 400


@pytest.mark.parametrize("types", [4, 200])
def test_the_loss_needs_nothing_from_the_host(types):
    """Meta tensors have no values, so any read or value-dependent shape raises."""
    classifier, logits, gold, mask = (part.to("meta") for part in random_case(labels_for(types), [5, 0], 8))
    classifier.loss(logits, gold, mask)
    with Work() as work:
        classifier.loss(logits.requires_grad_(), gold, mask).backward()
    assert logits.grad.shape == logits.shape
    assert all(tensor.is_meta for _, sources, results in work.calls for tensor in sources + results)


@pytest.mark.parametrize("types", [4, 200])
def test_the_loss_is_the_same_under_autocast_and_after_inference_mode(types):
    classifier, logits, gold, mask = random_case(labels_for(types), [5, 0], 8)
    with torch.inference_mode():
        expected = classifier.loss(logits, gold, mask)
    with torch.autocast("cpu", torch.bfloat16):
        loss = classifier.loss(logits, gold, mask)
    loss.backward()
    assert loss.dtype == torch.float32 and loss == expected


@pytest.mark.parametrize("label", [-100, 9])
def test_a_word_without_a_valid_label_never_trains_silently(label):
    classifier, logits, gold, mask = random_case(labels_for(4), [5, 0], 8)
    compiled = torch.compile(classifier.loss, backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(compiled(logits, gold, mask), classifier.loss(logits, gold, mask))
    gold[0, 2] = label
    with pytest.raises(ValueError, match="-100 is only for padding"):
        classifier.loss(logits, gold, mask)
    loss = compiled(logits, gold, mask)
    loss.backward()
    assert loss.isnan() and classifier.crf.transitions.grad.isnan().any()


def test_no_copy_changes_both_device_and_type():
    """Apple's GPUs get that wrong. The meta device stands in for one, and reads from it give zeros."""

    class Device(Work):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            if operation is torch.ops.aten._to_copy.default:
                source = args[0]
                device, dtype = kwargs.get("device", source.device), kwargs.get("dtype", source.dtype)
                assert device == source.device or dtype == source.dtype
                assert (device.type, dtype) != ("meta", torch.float64)
                if source.is_meta and device.type == "cpu":
                    return torch.zeros(source.shape, dtype=dtype)
            return super().__torch_dispatch__(operation, types, args, kwargs)

    classifier, logits, _, mask = random_case(labels_for(2), [3], 3)
    other = Classifier(4, labels_for(1), 0.0).double()
    classifier, logits = classifier.to("meta"), logits.to("meta")
    with Device():
        assert classifier.decode(logits, mask) == [{}]
        assert classifier.inherit(other.labels, other.linear, other.crf) == other.labels
