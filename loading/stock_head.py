"""Reads a stock model's tags as BIO, whichever scheme it learned: IO, IOB1, IOB2, BIOES, BILOU or BMES."""

import re
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from ..corpora.labels.schemes import Tag, marked_tag

_OUTSIDE = re.compile(r"[Oo0X]|PAD|\[\w+\]|<\w+>")  # With the labels that some models give to padding.
_LEAST_PROBABILITY = 1e-30


def parse_labels(id2label: Mapping[int, str]) -> list[Tag]:
    names = [id2label[index] for index in range(len(id2label))]
    listed = ", ".join(names[:6]) + (", ..." if len(names) > 6 else "")
    if all(re.fullmatch(r"LABEL_\d+", name) for name in names):
        raise ValueError(f"its labels have no names ({listed}). Put them in id2label in its config.json.")
    if not {"O", "o", "0"} & set(names) or all(map(_OUTSIDE.fullmatch, names)):
        raise ValueError(f"its labels ({listed}) are not O and entity types, so it does not tag entities.")
    return list(map(_parse_label, names))


def _parse_label(name: str) -> Tag:
    return Tag("O") if _OUTSIDE.fullmatch(name) else marked_tag(name) or Tag("", name)


def head_of(stock: PreTrainedModel) -> nn.Sequential:
    return nn.Sequential(*(part for part in stock.children() if part is not stock.base_model))


class BioHead(nn.Module):
    """A stock head, then its probabilities as the log-probabilities of `bio_labels` of its types.

    A tag such as I- continues an entity as far as the word before leaves one of its type open. For the
    rest it begins one, as transformers' pipeline reads it and as models that learned IO or IOB1 mean it.
    """

    sorting: Tensor

    def __init__(self, head: nn.Sequential, labels: Sequence[Tag]) -> None:
        super().__init__()
        self.head = head
        types = ["", *sorted({label.type for label in labels} - {""})]
        sorting = torch.zeros(len(labels), len(types), 3)
        for index, label in enumerate(labels):
            roles = [label.mark == "B", label.mark != "B", not label.is_last]
            sorting[index, types.index(label.type)] = torch.tensor(roles, dtype=torch.float32)
        self.register_buffer("sorting", sorting)

    @property
    def weight(self) -> Tensor:
        """The last layer's, which tells the head's type and identifies the model."""
        return [layer.weight for layer in self.head.modules() if isinstance(layer, nn.Linear)][-1]

    def forward(self, words: Tensor) -> Tensor:
        """(batch, words, width) -> (batch, words, BIO labels)."""
        by_label = self.head(words).float().softmax(2)
        by_role = torch.einsum("bwl,ltr->rbwt", by_label, self.sorting.float())
        outside = by_role[1, :, :, :1]
        begins, may_continue, stays_open = by_role[..., 1:]  # Each (batch, words, types).
        was_open = torch.cat([torch.zeros_like(stays_open[:, :1]), stays_open[:, :-1]], dim=1)
        pairs = torch.stack([begins + may_continue * (1 - was_open), may_continue * was_open], dim=3)
        return torch.cat([outside, pairs.flatten(2)], dim=2).clamp_min(_LEAST_PROBABILITY).log()
