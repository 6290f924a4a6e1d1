"""Section 4.4, the classifier: a linear layer on each word's first piece, then a CRF over BIO tags."""

import copy
import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..inputs.tags import Span, may_follow, spans_of

try:
    from torchcrf import CRF
except ImportError as error:
    raise ImportError("MVPN needs the package pytorch-crf: pip install pytorch-crf") from error

FORBIDDEN = -1e4


class Classifier(nn.Module):
    def __init__(self, width: int, labels: Sequence[str], dropout: float) -> None:
        super().__init__()
        self.labels = list(labels)
        self.dropout = nn.Dropout(dropout)
        self.linear = nn.Linear(width, len(labels))
        self.crf = CRF(len(labels), batch_first=True)
        # (previous, next). A plain tensor on the CPU: loading would leave a buffer uninitialised.
        self.legal = torch.tensor([[may_follow(a, b) for b in labels] for a in labels], device="cpu")

    def forward(self, words: Tensor) -> Tensor:
        """Emission scores (batch, words, labels), in fp32."""
        return self.linear(self.dropout(words)).float()

    def constrained(self, like: Tensor, temperature: float = 1.0) -> CRF:
        """A view of the CRF that forbids illegal BIO, with the device and type of `like`."""
        legal = self.legal.to(like.device, non_blocking=True)
        scores = {name: value.to(like) / temperature for name, value in self.crf.named_parameters()}
        scores["transitions"] = scores["transitions"].where(legal, FORBIDDEN)
        opening = legal[self.labels.index("O")]
        scores["start_transitions"] = scores["start_transitions"].where(opening, FORBIDDEN)
        view = copy.copy(self.crf)
        view._parameters = scores
        return view

    def loss(self, logits: Tensor, labels: Tensor, word_mask: Tensor) -> Tensor:
        """The negative log-likelihood of the gold tags, as a mean over posts."""
        if bool(((labels < 0) & word_mask).any()):
            raise ValueError("`labels` needs one tag for each word of each post; -100 is only for padding.")
        with torch.autocast(logits.device.type, enabled=False):
            crf = self.constrained(logits)
            likelihood = crf(logits, labels.clamp(min=0), _open_first(word_mask), reduction="none")
        return -(likelihood * word_mask[:, 0]).mean()

    @torch.no_grad()
    def decode(self, logits: Tensor, word_mask: Tensor, temperature: float = 1.0) -> list[dict[Span, float]]:
        """The entities on each post's best path, with the probability of exactly that span and type."""
        # One copy to the CPU a batch: the library's Viterbi reads single elements.
        logits, word_mask = logits.cpu().double(), word_mask.cpu()
        paths = self.constrained(logits).decode(logits, _open_first(word_mask))
        spans = [
            spans_of([self.labels[tag] for tag in path[:length]])
            for path, length in zip(paths, word_mask.sum(1).tolist(), strict=True)
        ]
        scores = self.span_probabilities(logits, word_mask, spans, temperature)
        return [dict(zip(*pair, strict=True)) for pair in zip(spans, scores, strict=True)]

    @torch.no_grad()
    def span_probabilities(
        self, logits: Tensor, word_mask: Tensor, spans: Sequence[Sequence[Span]], temperature: float = 1.0
    ) -> list[list[float]]:
        """The total probability of the tag sequences that hold each span, by forward-backward."""
        emissions, word_mask = logits.cpu().double() / temperature, word_mask.cpu()
        crf = self.constrained(emissions, temperature)
        moves, ends = crf.transitions, crf.end_transitions
        words = emissions.unbind(1)  # Each (batch, labels).

        arrive = [crf.start_transitions + words[0]]
        for word in words[1:]:
            arrive.append((arrive[-1][:, :, None] + moves).logsumexp(1) + word)

        # `leave` scores all that can follow a word's tag, except an I- tag, which would extend its entity.
        closing = moves.masked_fill(torch.tensor([tag.startswith("I-") for tag in self.labels]), -torch.inf)
        onward = ends.expand_as(words[0])
        leave = [onward]
        for index in range(len(words) - 1, 0, -1):
            ahead, is_word = (words[index] + onward)[:, None], word_mask[:, index, None]
            leave.append((closing + ahead).logsumexp(2).where(is_word, ends))
            onward = (moves + ahead).logsumexp(2).where(is_word, ends)
        totals = (arrive[0] + onward).logsumexp(1).numpy()

        before, after = torch.stack(arrive, 1).numpy(), torch.stack(leave[::-1], 1).numpy()
        emit, move = emissions.numpy(), moves.numpy()

        def log_probability(row: int, span: Span) -> float:
            tag = self.labels.index(f"B-{span.type}")
            score = before[row, span.start, tag] - totals[row]
            for index in range(span.start + 1, span.end):
                previous, tag = tag, self.labels.index(f"I-{span.type}")
                score += move[previous, tag] + emit[row, index, tag]
            return min(float(score + after[row, span.end - 1, tag]), 0.0)

        return [[math.exp(log_probability(row, span)) for span in found] for row, found in enumerate(spans)]

    @torch.no_grad()
    def inherit(self, labels: Sequence[str], linear: nn.Linear, crf: CRF | None = None) -> list[str]:
        """Copy another head's weights for the labels that both have, and return those labels."""
        shared = [label for label in self.labels if label in labels]
        new = torch.tensor([self.labels.index(label) for label in shared], dtype=torch.long)
        old = torch.tensor([labels.index(label) for label in shared], dtype=torch.long)
        pairs = [(self.linear.weight, linear.weight), (self.linear.bias, linear.bias)]
        if crf is not None:
            self.crf.transitions[new[:, None], new] = crf.transitions[old[:, None], old]
            pairs += [(self.crf.start_transitions, crf.start_transitions)]
            pairs += [(self.crf.end_transitions, crf.end_transitions)]
        for target, source in pairs:
            target[new] = source[old].to(target)
        return shared


def _open_first(word_mask: Tensor) -> Tensor:
    """pytorch-crf refuses an empty row, so give each one word. Callers discard its result."""
    return torch.cat([torch.ones_like(word_mask[:, :1]), word_mask[:, 1:]], dim=1)
