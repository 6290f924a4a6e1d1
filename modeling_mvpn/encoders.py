"""What differs between text encoders."""

import re
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModel, PreTrainedConfig, PreTrainedModel

_LAYER = re.compile(r"\.layers?\.(\d+)\.")


def bare_encoder(config: PreTrainedConfig, **options: Any) -> PreTrainedModel:
    """A stock encoder without its pooler, which nothing here would read or train."""
    encoder = AutoModel.from_config(config, **options)
    encoder.pooler = None
    return encoder


def longest_input(encoder: PreTrainedModel) -> int:
    """RoBERTa and its kin number their positions from after the padding id, and so lose a few."""
    table = getattr(getattr(encoder, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    return encoder.config.max_position_embeddings - (0 if padding is None else padding + 1)


def depth_of(name: str, layers: int) -> int:
    """How far up an encoder's weight lies: 0 in the embeddings, and `layers` in the top layer or above it."""
    if found := _LAYER.search(name):
        return int(found[1]) + 1
    return 0 if "embeddings" in name else layers


def within_reach(mask: Tensor | None, query: Tensor, sliding_window: int | None) -> Tensor | None:
    """Narrow a padding mask (batch, 1, 1, pieces) for a layer that sees only nearby pieces."""
    if sliding_window is None:
        return mask
    places = torch.arange(query.shape[2], device=query.device)
    distances = (places[:, None] - places).abs()  # (pieces, pieces)
    near = distances < sliding_window
    # Padding far from any text sees itself, since attention over nothing is undefined.
    return near if mask is None else (mask & near) | (distances == 0)
