"""The CRF against an enumeration of every tag sequence."""

from itertools import pairwise, product

import pytest
import torch
from tiny import LABELS

from mvpn.inputs.tags import repair, spans_of
from mvpn.modeling_mvpn.classifier import Classifier


def case(seed):
    torch.manual_seed(seed)
    classifier = Classifier(4, LABELS, 0.0)
    for weight in classifier.crf.parameters():
        weight.data.normal_()
    lengths = [4, 1, 0, 3]
    return (
        classifier,
        2 * torch.randn(4, 4, len(LABELS)),
        torch.arange(4) < torch.tensor(lengths)[:, None],
        lengths,
    )


def enumerate_paths(crf, emissions, temperature=1.0):
    """The probability of each legal sequence."""
    scores = {}
    for path in product(range(len(LABELS)), repeat=len(emissions)):
        tags = [LABELS[index] for index in path]
        if tags == repair(tags):
            score = crf.start_transitions[path[0]] + crf.end_transitions[path[-1]]
            score = score + sum(emissions[i, tag] for i, tag in enumerate(path))
            scores[tuple(tags)] = score + sum(crf.transitions[a, b] for a, b in pairwise(path))
    return dict(
        zip(scores, (torch.stack(list(scores.values())) / temperature).softmax(0).tolist(), strict=True)
    )


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("temperature", [1.0, 2.5])
def test_decoding_and_span_probabilities(seed, temperature):
    classifier, logits, mask, lengths = case(seed)
    for found, emissions, length in zip(
        classifier.decode(logits, mask, temperature), logits, lengths, strict=True
    ):
        paths = enumerate_paths(classifier.crf, emissions[:length], temperature) if length else {(): 1}
        assert list(found) == spans_of(max(paths, key=paths.get))
        for span, score in found.items():
            assert score == pytest.approx(
                sum(p for tags, p in paths.items() if span in spans_of(tags)), abs=1e-5
            )


@pytest.mark.parametrize("seed", range(3))
def test_loss(seed):
    classifier, logits, mask, lengths = case(seed)
    gold = [("B-PER", "I-PER", "O", "B-LOC"), ("O",), (), ("B-LOC", "B-LOC", "I-LOC")]
    labels = torch.tensor([[LABELS.index(tag) for tag in tags] + [-100] * (4 - len(tags)) for tags in gold])
    rows = zip(logits, lengths, gold, strict=True)
    likelihoods = torch.tensor([enumerate_paths(classifier.crf, e[:n])[tags] for e, n, tags in rows if n])
    assert classifier.loss(logits, labels, mask).item() == pytest.approx(
        -likelihoods.log().sum().item() / 4, abs=1e-4
    )


def test_emissions_that_favour_illegal_tags_decode_to_legal_ones():
    classifier, logits, mask, _ = case(0)
    logits[..., LABELS.index("I-PER")] += 50
    first = classifier.constrained(logits).decode(logits[:1], mask[:1])[0]
    assert [LABELS[tag] for tag in first] == ["B-PER", "I-PER", "I-PER", "I-PER"]
