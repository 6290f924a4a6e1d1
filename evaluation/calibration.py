"""Makes an entity's `score` mean what it says, and measures how well it does."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import torch

from ..inputs.tags import spans_of
from ..modeling_mvpn.classifier import Classifier

MIN_MISTAKES = 10
SCORES_AT_ONCE = 2**19
POSTS_AT_ONCE = 256
TEMPERATURES = np.geomspace(0.5, 8, 33)


def calibrate(
    classifier: Classifier, logits: torch.Tensor, labels: torch.Tensor, unscored_types: Collection[str] = ()
) -> dict[str, float]:
    """The config's `temperature` and `min_score`, from a model's logits on validation posts.

    Under the temperature, the found entities' scores best predict which are right (log loss). `min_score` is
    half the F1: an entity that is less likely than that lowers the expected F1. With fewer than
    `MIN_MISTAKES` wrong entities there is nothing to fit, and both are neutral.
    """
    correct: list[bool] = []
    scores, entities = [], 0
    for batch, gold in _batches(logits, labels.cpu()):
        found = classifier.entities(batch, gold >= 0)
        wanted = {
            (post, span)
            for post, ids in enumerate(gold.tolist())
            for span in spans_of([classifier.labels[index] for index in ids if index >= 0])
        }
        pairs = list(zip(found.posts.tolist(), found.spans(), strict=True))
        scored = [number for number, (_, span) in enumerate(pairs) if span.type not in unscored_types]
        correct += [pairs[number] in wanted for number in scored]
        entities += len(wanted)
        scores.append(np.stack([found.probabilities(temperature)[scored] for temperature in TEMPERATURES]))
    if correct.count(False) < MIN_MISTAKES:
        return {"temperature": 1.0, "min_score": 0.0}
    table = np.concatenate(scores, axis=1).clip(1e-6, 1 - 1e-6)  # (temperatures, entities)
    losses = -np.log(np.where(correct, table, 1 - table)).mean(1)
    f1 = 2 * sum(correct) / (len(correct) + entities)
    return {"temperature": round(float(TEMPERATURES[losses.argmin()]), 3), "min_score": round(f1 / 2, 3)}


def _batches(logits: torch.Tensor, labels: torch.Tensor) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """Posts of similar length together, so that one long post does not pad all the others."""
    lengths = (labels >= 0).sum(1)
    waiting = lengths.argsort(descending=True, stable=True)
    while len(waiting):
        longest = max(int(lengths[waiting[0]]), 1)
        size = min(max(SCORES_AT_ONCE // (longest * logits.shape[2]), 1), POSTS_AT_ONCE)
        posts, waiting = waiting[:size], waiting[size:]
        yield logits[posts, :longest], labels[posts, :longest]


def reliability(scores: Sequence[float], correct: Sequence[bool], bins: int = 10) -> dict[str, Any]:
    """Expected calibration error over bins of equal width, and each bin's mean score and accuracy."""
    said, was = np.array(scores, dtype=float), np.array(correct, dtype=float)
    places = np.minimum((said * bins).astype(int), bins - 1)
    rows = [
        {
            "score": float(said[inside].mean()),
            "accuracy": float(was[inside].mean()),
            "entities": int(inside.sum()),
        }
        for inside in (places == place for place in range(bins))
        if inside.any()
    ]
    error = sum(abs(row["score"] - row["accuracy"]) * row["entities"] for row in rows) / max(len(said), 1)
    return {"ece": error, "bins": rows}
