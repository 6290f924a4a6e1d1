"""Section 4.1.1, multi-granularity visual contexts: one vector for each caption."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModel


def bare_encoder(config: Any, **options: Any) -> nn.Module:
    """A stock encoder without its pooler, which nothing here would read or train."""
    encoder = AutoModel.from_config(config, **options)
    encoder.pooler = None
    return encoder


class CaptionEncoder(nn.Module):
    """An encoder that maps pieces to their hidden states."""

    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        return self.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state


def pool_captions(
    encode: Callable[[Tensor, Tensor], Tensor], ids: Tensor, piece_slots: Tensor, slots: int, width: int
) -> tuple[Tensor, Tensor]:
    """Mean-pool the global caption to T_0, and each dense caption's own segment to T_j.

    Args:
        ids, piece_slots: (batch, 2, pieces), the global caption and then the joined dense captions.

    Returns:
        The vectors (batch, slots, width), and which slots have a caption (batch, slots).
    """
    vectors = torch.zeros(len(ids), slots, width, device=ids.device)
    member = piece_slots[:, :, None] == torch.arange(slots, device=ids.device)[:, None]
    for sequence in range(2):
        mask = piece_slots[:, sequence] >= 0  # (batch, pieces)
        if length := int(mask.sum(1).max()):
            rows = mask.any(1).nonzero()[:, 0]
            hidden = encode(ids[rows, sequence, :length], mask[rows, :length])  # (rows, pieces, width)
            weights = member[rows, sequence, :, :length].float()  # (rows, slots, pieces)
            means = weights @ hidden.float() / weights.sum(2, keepdim=True).clamp(min=1)
            vectors = vectors.index_add(0, rows, means.float())
    return vectors, member.any(3).any(1)
