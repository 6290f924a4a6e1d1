"""Calibration against scores decoded a post at a time, and what it costs."""

import tracemalloc

import numpy as np
import pytest
import torch
from support.crf_cases import Work, labels_for, random_case

from mvpn.evaluation import calibration
from mvpn.evaluation.calibration import TEMPERATURES, calibrate
from mvpn.inputs.tags import spans_of


@pytest.mark.parametrize("posts_at_once", [7, 256])
def test_the_fit_is_that_of_posts_decoded_alone(monkeypatch, posts_at_once):
    monkeypatch.setattr(calibration, "POSTS_AT_ONCE", posts_at_once)
    classifier, logits, gold, mask = random_case(labels_for(2), [3, 0, 9, 1, 6] * 6, 12)
    logits += 4 * torch.nn.functional.one_hot(gold.clamp(min=0), 5)
    losses, right, entities = np.zeros(len(TEMPERATURES)), 0, 0
    for emissions, ids, is_word in zip(logits, gold, mask, strict=True):
        wanted = spans_of([classifier.labels[index] for index in ids[is_word]])
        for place, temperature in enumerate(TEMPERATURES):
            (found,) = classifier.decode(emissions[None], is_word[None], temperature)
            losses[place] -= sum(np.log(p if span in wanted else 1 - p) for span, p in found.items())
        right += len(found.keys() & set(wanted))
        entities += len(found) + len(wanted)
    expected = {"temperature": TEMPERATURES[losses.argmin()], "min_score": right / entities}
    assert calibrate(classifier, logits, gold) == pytest.approx(expected, abs=1e-3)


def test_many_types_and_one_long_post_take_little_memory():
    classifier, logits, gold, _ = random_case(labels_for(200), [150] + [3] * 127, 150)
    tracemalloc.start()
    try:
        with Work() as work:
            fitted = calibrate(classifier, logits, gold)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak + 8 * work.elements < 100e6
    assert fitted["temperature"] > 1  # The logits are noise.
