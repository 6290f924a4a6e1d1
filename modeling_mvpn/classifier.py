"""Section 4.4, the classifier: a linear layer on each word's first piece, then a CRF over BIO tags."""

import hashlib
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..inputs.tags import Span
from .crf.chain import Emissions
from .crf.decoding import Entities
from .crf.layer import CRF

UNLIKELY = -100.0  # Far below any real score, and near enough for the CRF's quick sums.


class Classifier(nn.Module):
    """From word vectors to emission scores, and from those to a loss or to entities."""

    def __init__(self, width: int, labels: Sequence[str], dropout: float) -> None:
        super().__init__()
        self.labels = list(labels)
        self.dropout = nn.Dropout(dropout)
        self.linear = nn.Linear(width, len(labels))
        self.crf = CRF(labels)

    def forward(self, words: Tensor, begins_line: Tensor | None = None) -> Tensor:
        """Emission scores (batch, words, labels), in fp32."""
        with torch.autocast("cpu" if words.is_meta else words.device.type, enabled=False):
            logits = self.linear(self.dropout(words).to(self.linear.weight.dtype)).float()
        return (
            logits
            if begins_line is None
            else self._ending_names(logits).where(begins_line[..., None], logits)
        )

    def _ending_names(self, logits: Tensor) -> Tensor:
        """The scores of words that cannot go on with a name. What speaks for I-X then speaks for B-X."""
        rules = self.crf.rules_on(logits.device)
        best_of_type = logits.scatter_reduce(2, rules.beginning.expand_as(logits), logits, "amax")
        return best_of_type.masked_fill(rules.continues, UNLIKELY)

    def digest(self) -> str:
        """Identifies a model's trained weights: any further training changes the classifier."""
        weight = self.linear.weight.detach()
        if weight.is_meta:  # It is offloaded, and cannot be read.
            return ""
        return hashlib.sha256(weight.float().cpu().numpy().tobytes()).hexdigest()[:16]

    def loss(self, logits: Tensor, labels: Tensor, word_mask: Tensor) -> Tensor:
        """The negative log-likelihood of the gold tags, as a mean over posts.

        A word without a valid label is a ValueError on a CPU. On an accelerator or in compiled code, where
        reading the check would stall the step, it makes the loss and its gradients NaN.
        """
        tags = labels.clamp(0, len(self.labels) - 1)  # (batch, words)
        mislabelled = ((tags != labels) & word_mask).any()
        if mislabelled.is_cpu and not torch.compiler.is_compiling() and mislabelled:
            raise ValueError("`labels` needs one tag for each word of each post; -100 is only for padding.")
        with torch.autocast("cpu" if logits.is_meta else logits.device.type, enabled=False):
            loss = -self.crf(logits.float(), tags, word_mask, reduction="mean")
        return loss * torch.ones_like(loss).masked_fill(mislabelled, torch.nan)

    def entities(self, logits: Tensor, word_mask: Tensor) -> Entities:
        """The entities on each post's best legal path, as arrays on the host."""
        return Entities(self.crf.chain(), Emissions.of(logits, word_mask))

    def decode(self, logits: Tensor, word_mask: Tensor, temperature: float = 1.0) -> list[dict[Span, float]]:
        """The entities on each post's best path, with the probability of exactly that span and type."""
        found = self.entities(logits, word_mask)
        scores = found.probabilities(temperature).tolist()
        results: list[dict[Span, float]] = [{} for _ in range(len(logits))]
        for post, span, score in zip(found.posts.tolist(), found.spans(), scores, strict=True):
            results[post][span] = score
        return results

    @torch.no_grad()
    def inherit(self, labels: Sequence[str], linear: nn.Linear, crf: CRF | None = None) -> list[str]:
        """Copy another head's weights for the labels that both have, and return those labels."""
        shared = [label for label in self.labels if label in labels]
        new = torch.tensor([self.labels.index(label) for label in shared], dtype=torch.long)
        old = torch.tensor([labels.index(label) for label in shared], dtype=torch.long)
        pairs = [(self.linear.weight, linear.weight), (self.linear.bias, linear.bias)]
        if crf is not None:
            moves = crf.transitions[old[:, None], old]
            self.crf.transitions[new[:, None], new] = _like(moves, self.crf.transitions)
            pairs += [(self.crf.start_transitions, crf.start_transitions)]
            pairs += [(self.crf.end_transitions, crf.end_transitions)]
        for target, source in pairs:
            target[new] = _like(source[old], target)
        return shared


def _like(values: Tensor, target: Tensor) -> Tensor:
    """`values` with the device and type of `target`. The type changes on the CPU, which has every type."""
    return values.cpu().to(target.dtype).to(target.device)
