"""pytorch-crf's CRF, held to legal BIO, with internals that never wait for the device."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .chain import Chain, Emissions, TagSet, on_host
from .normalizer import FORBIDDEN, at_last_word, by_tree, by_words, suits_tree
from .viterbi import best_paths

try:
    import torchcrf
except ImportError as error:
    raise ImportError("MVPN needs the package pytorch-crf: pip install pytorch-crf") from error


class Rules(NamedTuple):
    """The arrays of a `TagSet` that the loss needs, on one device."""

    illegal: Tensor
    continues: Tensor
    beginning: Tensor


class CRF(torchcrf.CRF):
    """The parameters, `forward` and `decode` are the library's. An empty row has likelihood 1.

    The library calls the methods that are overridden here with words first: `emissions` is
    (words, posts, tags), and `tags` and the left-packed `mask` are (words, posts).
    """

    def __init__(self, labels: Sequence[str]) -> None:
        super().__init__(len(labels), batch_first=True)
        self.tag_set = TagSet(labels)
        # Not buffers: loading a model would leave those uninitialised.
        self._rules: dict[torch.device, Rules] = {}

    def chain(self) -> Chain:
        """The present scores, on the host."""
        rows = [self.start_transitions[None], self.end_transitions[None], self.transitions]
        scores = on_host(torch.cat(rows))  # (2 + previous, next)
        start = np.where(self.tag_set.continues, -np.inf, scores[0])
        moves = np.where(self.tag_set.legal, scores[2:], -np.inf)
        return Chain(self.tag_set, start, moves, end=scores[1])

    def rules_on(self, device: torch.device) -> Rules:
        if device not in self._rules:
            arrays = ~self.tag_set.legal, self.tag_set.continues, self.tag_set.beginning
            with torch.inference_mode(False):  # Training could not use tensors made in inference mode.
                self._rules[device] = Rules(*(torch.as_tensor(array, device=device) for array in arrays))
        return self._rules[device]

    def _constrained(self, emissions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The start, move and end scores, in the type of `emissions`."""
        rules, dtype = self.rules_on(emissions.device), emissions.dtype
        start = self.start_transitions.to(dtype).masked_fill(rules.continues, FORBIDDEN)
        moves = self.transitions.to(dtype).masked_fill(rules.illegal, FORBIDDEN)
        return start, moves, self.end_transitions.to(dtype)

    def _validate(self, emissions: Tensor, tags: Tensor | None = None, mask: Tensor | None = None) -> None:
        super()._validate(emissions, tags)  # Given the mask, the library would read its values.
        if mask is not None and mask.shape != emissions.shape[:2]:
            raise ValueError(f"The mask has shape {tuple(mask.shape)}, not {tuple(emissions.shape[:2])}.")

    def _compute_score(self, emissions: Tensor, tags: Tensor, mask: Tensor) -> Tensor:
        """The score of the given tags (posts,)."""
        start, moves, end = self._constrained(emissions)
        opened = start.gather(0, tags[0])  # (posts,)
        pairs = tags[:-1] * self.num_tags + tags[1:]  # (words - 1, posts)
        moved = moves.flatten().gather(0, pairs.flatten()).view(pairs.shape)
        emitted = emissions.gather(2, tags[:, :, None])[:, :, 0]  # (words, posts)
        closed = end.gather(0, at_last_word(tags[:, :, None], mask)[:, 0])  # (posts,)

        padding = mask.logical_not()
        by_word = (torch.cat([opened[None], moved]) + emitted).masked_fill(padding, 0)
        return by_word.sum(0) + closed.masked_fill(padding[0], 0)

    def _compute_normalizer(self, emissions: Tensor, mask: Tensor) -> Tensor:
        """The log of the total weight of all legal tag sequences (posts,)."""
        start, moves, end = self._constrained(emissions)
        mask = mask.bool()
        emissions = emissions.masked_fill(~mask[:, :, None], 0)
        emissions = torch.cat([emissions[:1] + start, emissions[1:]])
        if suits_tree(emissions):
            totals = by_tree(emissions, mask, moves)  # (posts, tags)
        else:
            rules = self.rules_on(emissions.device)
            totals = by_words(emissions, mask, moves, rules.continues, rules.beginning)
        return (totals + end).logsumexp(1).masked_fill(~mask[0], 0)

    def _viterbi_decode(self, emissions: Tensor, mask: Tensor) -> list[list[int]]:
        batch = Emissions.of(emissions.transpose(0, 1), mask.T)
        paths = best_paths(self.chain(), batch).T  # (posts, words)
        return [path[:length].tolist() for path, length in zip(paths, batch.lengths, strict=True)]
