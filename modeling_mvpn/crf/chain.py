"""The CRF's scores as arrays on the host, where tags are decoded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]


class TagSet:
    """What BIO allows among `labels`, by label id. O and B-X may follow any tag; I-X only B-X and I-X.

    Attributes:
        types: Each tag's entity type; empty for O.
        begins, continues: Which tags are B- tags, and which I- tags.
        beginning: For an I- tag, the id of its B- tag; for any other tag, its own.
        legal: (previous, next).
    """

    def __init__(self, labels: Sequence[str]) -> None:
        ids = {label: index for index, label in enumerate(labels)}
        self.outside = ids["O"]
        self.types = [label[2:] for label in labels]
        self.begins = np.array([label.startswith("B-") for label in labels])
        self.continues = np.array([label.startswith("I-") for label in labels])
        self.beginning = np.array([ids[label if label == "O" else f"B-{label[2:]}"] for label in labels])
        self.legal = ~self.continues | (self.beginning[:, None] == self.beginning)


@dataclass(frozen=True)
class Chain:
    """The scores of a post's first tag, each move (previous, next) and its last tag; -inf if illegal."""

    tags: TagSet
    start: Floats
    moves: Floats
    end: Floats

    def tempered(self, temperature: float) -> "Chain":
        start, moves, end = (scores / temperature for scores in (self.start, self.moves, self.end))
        return replace(self, start=start, moves=moves, end=end)


@dataclass(frozen=True)
class Emissions:
    """A batch's `scores` (words, posts, tags), which are zero past each post's length."""

    scores: Floats
    lengths: Integers

    @classmethod
    def of(cls, logits: Tensor, word_mask: Tensor) -> "Emissions":
        """From logits (posts, words, tags) on any device, less the padding that no post needs."""
        lengths = word_mask.cpu().numpy().sum(1, dtype=np.intp)
        longest = lengths.max(initial=0)
        batch = cls(np.zeros((max(longest, 1), len(lengths), logits.shape[2])), lengths)
        batch.scores[:longest] = on_host(logits[:, :longest]).swapaxes(0, 1)
        batch.scores[batch.padding] = 0
        return batch

    @property
    def padding(self) -> NDArray[np.bool_]:
        """(words, posts)."""
        return np.arange(len(self.scores))[:, None] >= self.lengths

    @property
    def last(self) -> Integers:
        """The place of each post's last word; 0 for an empty post."""
        return np.maximum(self.lengths - 1, 0)


def on_host(values: Tensor) -> Floats:
    """Change the device first and the type second: Apple's GPUs have no float64."""
    return values.detach().cpu().double().numpy()
