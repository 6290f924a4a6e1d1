"""Sums over all legal tag sequences, from the left and from the right of each word."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .chain import Chain, Emissions, Floats

# No weight in `_sweep_weights` falls much below exp(-3 * spread), and float64 reaches exp(-708).
MAX_SPREAD = 200.0
LEAST_EXACT_WEIGHT = 1e-280  # Terms that underflow are too small to change a sum above this.


class Moves(NamedTuple):
    """The moves in one direction (previous, next): their scores, and the weights exp(scores - top)."""

    scores: Floats
    weights: Floats
    top: float

    @classmethod
    def of(cls, chain: Chain) -> "Moves":
        top = chain.moves.max()
        return cls(chain.moves, np.exp(chain.moves - top), top)

    def reversed(self) -> "Moves":
        return Moves(self.scores.T, self.weights.T, self.top)


def forward_backward(chain: Chain, emissions: Emissions) -> tuple[Floats, Floats]:
    """Two arrays (words, posts, tags) of the log of a total weight, each with the word's own emission.

    The first sums the sequences from the post's start to that tag of that word; the second, those from
    there to the post's end. Values on padding mean nothing.
    """
    scores, moves = emissions.scores, Moves.of(chain)
    lowest_move = np.where(chain.tags.legal, chain.moves, np.inf).min()
    edges = np.concatenate([chain.start[~chain.tags.continues], chain.end])
    spread = np.ptp(scores) + moves.top - lowest_move + np.ptp(edges)
    sweep = _sweep_weights if spread <= MAX_SPREAD else _sweep_logs

    # Reversing each post within its own length keeps the padding behind the words in both sweeps.
    words = np.arange(len(scores))[:, None]
    reverse = np.maximum(emissions.last - words, 0), np.arange(len(emissions.lengths))
    forward = sweep(chain.start, moves, scores)
    backward = sweep(chain.end, moves.reversed(), scores[reverse])[reverse]
    return forward, backward


def _sweep_weights(first: Floats, moves: Moves, scores: Floats) -> Floats:
    """One matrix product a word, on weights that are rescaled to sum to 1."""
    top_first, top_score = first.max(), scores.max()
    weights = np.exp(scores - top_score)  # (words, posts, tags)
    weights[0] *= np.exp(first - top_first)
    sums, ones = np.ones((*weights.shape[:2], 1)), np.ones((len(first), 1))
    for previous, current, total in zip(weights, weights[1:], sums[1:], strict=False):
        current *= previous.dot(moves.weights)  # (posts, tags)
        current.dot(ones, out=total)  # (posts, 1). A product is faster than a sum over a short axis.
        current /= total

    # Put back all that was divided out.
    scales = np.log(sums) + top_score + moves.top  # (words, posts, 1)
    scales[0] += top_first - moves.top
    with np.errstate(divide="ignore"):  # An I- tag has no weight on the first word.
        return np.log(weights, out=weights) + scales.cumsum(0)


def _sweep_logs(first: Floats, moves: Moves, scores: Floats) -> Floats:
    """The same sums for scores far apart. Totals stay logs, and a sum that may have underflowed is redone."""
    totals = scores.copy()  # (words, posts, tags)
    totals[0] += first
    for previous, current in pairwise(totals):
        leader = previous.max(1, keepdims=True)  # (posts, 1)
        weights = np.exp(previous - leader).dot(moves.weights)  # (posts, next)
        arrivals = np.log(weights.clip(min=LEAST_EXACT_WEIGHT)) + leader + moves.top
        doubtful = weights < LEAST_EXACT_WEIGHT
        for tag in np.flatnonzero(doubtful.any(0)):
            posts = doubtful[:, tag]
            arrivals[posts, tag] = log_sum(previous[posts] + moves.scores[:, tag])
        current += arrivals
    return totals


def log_sum(scores: Floats) -> Floats:
    """log(sum(exp(scores))) over the last axis."""
    top = scores.max(-1, keepdims=True).clip(min=np.finfo(float).min)
    with np.errstate(divide="ignore"):
        return np.log(np.exp(scores - top).sum(-1)) + top[..., 0]
