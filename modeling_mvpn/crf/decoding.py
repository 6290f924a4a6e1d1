"""The entities on a batch's best paths, and how probable each is."""

import numpy as np

from ...inputs.tags import Span
from .chain import Chain, Emissions, Floats
from .forward_backward import forward_backward, log_sum
from .viterbi import best_paths


class Entities:
    """All entities of a batch, in order. `posts`, `starts` and `ends` have one element for each."""

    def __init__(self, chain: Chain, emissions: Emissions) -> None:
        self.chain, self.emissions = chain, emissions
        self.paths = best_paths(chain, emissions)  # (words, posts)

        # Lay the posts end to end, with an O after each. An entity runs from a B- to the next tag but I-.
        width = len(self.paths) + 1
        tags = np.full((len(emissions.lengths), width), chain.tags.outside)
        tags[:, :-1] = self.paths.T
        starts = np.flatnonzero(chain.tags.begins[tags])
        breaks = np.flatnonzero(~chain.tags.continues[tags])
        ends = breaks[breaks.searchsorted(starts, side="right")]
        self.posts, self.starts = np.divmod(starts, width)
        self.ends = ends % width

    def spans(self) -> list[Span]:
        types = [self.chain.tags.types[tag] for tag in self.paths[self.starts, self.posts].tolist()]
        return list(map(Span, types, self.starts.tolist(), self.ends.tolist()))

    def probabilities(self, temperature: float = 1.0) -> Floats:
        """The total probability of the tag sequences that hold exactly each entity's span and type."""
        if not len(self.posts):
            return np.zeros(0)
        chain = self.chain.tempered(temperature)
        emissions = Emissions(self.emissions.scores / temperature, self.emissions.lengths)
        forward, backward = forward_backward(chain, emissions)  # Each (words, posts, tags).

        before = forward[self.starts, self.posts, self.paths[self.starts, self.posts]]  # (entities,)
        within = self._score_within() / temperature
        after = self._score_after(chain, backward)
        totals = log_sum(forward[emissions.last, np.arange(len(emissions.lengths))] + chain.end)  # (posts,)
        return np.exp(np.minimum(before + within + after - totals[self.posts], 0))

    def _score_within(self) -> Floats:
        """The moves into each entity's I- tags, and their emissions."""
        emitted = np.take_along_axis(self.emissions.scores, self.paths[:, :, None], axis=2)[:, :, 0]
        emitted[1:] += self.chain.moves[self.paths[:-1], self.paths[1:]]
        so_far = emitted.cumsum(0)  # (words, posts)
        return so_far[self.ends - 1, self.posts] - so_far[self.starts, self.posts]

    def _score_after(self, chain: Chain, backward: Floats) -> Floats:
        """All that can follow each entity: the post's end, or any tag but I-, which would extend it."""
        last_tags = self.paths[self.ends - 1, self.posts]  # (entities,)
        next_words = np.minimum(self.ends, len(backward) - 1)
        onward = chain.moves[last_tags] + backward[next_words, self.posts]  # (entities, next)
        going_on = log_sum(onward[:, ~chain.tags.continues])
        return np.where(self.ends == self.emissions.lengths[self.posts], chain.end[last_tags], going_on)
