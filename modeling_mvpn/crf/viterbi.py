"""The best legal tag sequence of each post in a batch, by Viterbi's algorithm."""

from collections.abc import Callable

import numpy as np

from .chain import Chain, Emissions, Floats, Integers

FEW_TAGS = 48  # Up to here, trying every move costs less than choosing which to try.
SHORTLIST = 16
SEARCHES_AT_ONCE = 256

# From the best score that ends in each tag (posts, tags), the best score on arriving at each next tag.
Step = Callable[[Floats], Floats]


def best_paths(chain: Chain, emissions: Emissions) -> Integers:
    """Tag ids (words, posts), with O on padding."""
    step = _every_move(chain) if len(chain.start) <= FEW_TAGS else ShortlistedMoves(chain)
    best = emissions.scores.copy()  # (words, posts, tags): the best score of a path that ends here.
    best[0] += chain.start
    for word in range(1, len(best)):
        best[word] += step(best[word - 1])

    # Walk back. Finding the predecessor of one tag a word is cheaper than storing those of all tags.
    padding, into = emissions.padding, chain.moves.T  # (next, previous)
    at_last_word = best[emissions.last, np.arange(len(emissions.lengths))]  # (posts, tags)
    paths = np.tile((at_last_word + chain.end).argmax(1), (len(best), 1))  # (words, posts)
    is_word = ~padding
    for word in range(len(best) - 1, 0, -1):
        predecessors = (best[word - 1] + into[paths[word]]).argmax(1)  # (posts,)
        np.copyto(paths[word - 1], predecessors, where=is_word[word])
    paths[padding] = chain.tags.outside
    return paths


def _every_move(chain: Chain) -> Step:
    moves = chain.moves[:, :, None]

    def step(scores: Floats) -> Floats:
        # Posts lie along the last axis, because numpy is slow over a short one.
        candidates = scores.T.copy()[:, None] + moves  # (previous, next, posts)
        return candidates.max(0).T

    return step


class ShortlistedMoves:
    """The same step for many tags, without trying every move.

    An I- tag has two predecessors. For each other tag, an "opener", two shortlists are tried: the tags with
    the best scores so far, and those with the best moves into it. A tag on neither list can at most match
    the worst score of the one plus the worst move of the other. Only where that bound beats the best
    found are all predecessors searched, so the result is exact.
    """

    def __init__(self, chain: Chain) -> None:
        self.openers = np.flatnonzero(~chain.tags.continues)
        self.moves = chain.moves.take(self.openers, axis=1)  # (previous, openers)
        self.into = self.moves.T.copy()  # (openers, previous)
        self.favourites = _shortlist(self.into).T.copy()  # (shortlist, openers)
        self.favourite_moves = np.take_along_axis(self.moves, self.favourites, axis=0)

        self.beginning = chain.tags.beginning
        self.from_beginning = chain.moves[self.beginning, np.arange(len(self.beginning))]  # (tags,)
        self.from_itself = chain.moves.diagonal().copy()

    def __call__(self, scores: Floats) -> Floats:
        arrivals = np.maximum(scores[:, self.beginning] + self.from_beginning, scores + self.from_itself)
        arrivals[:, self.openers] = self._into_openers(scores)
        return arrivals

    def _into_openers(self, scores: Floats) -> Floats:
        leaders = _shortlist(scores)  # (posts, shortlist)
        leading = np.take_along_axis(scores, leaders, axis=1)
        from_leaders = self.moves[leaders] + leading[:, :, None]  # (posts, shortlist, openers)
        from_favourites = scores.take(self.favourites, axis=1) + self.favourite_moves  # The same shape.
        found = np.maximum(from_leaders.max(1), from_favourites.max(1))  # (posts, openers)

        bound = leading[:, :1] + self.favourite_moves[0]  # (posts, openers)
        doubtful = np.argwhere(bound > found)
        for first in range(0, len(doubtful), SEARCHES_AT_ONCE):
            posts, openers = doubtful[first : first + SEARCHES_AT_ONCE].T
            found[posts, openers] = (scores[posts] + self.into[openers]).max(1)
        return found


def _shortlist(scores: Floats) -> Integers:
    """The places of each row's highest scores. The lowest of them comes first."""
    return scores.argpartition(-SHORTLIST, axis=1)[:, -SHORTLIST:]
