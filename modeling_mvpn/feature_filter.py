"""Section 4.2.1, the visual feature filter."""

import torch
from torch import Tensor

from ..configuration_mvpn import MVPNConfig


def filter_factor(relevance: Tensor, config: MVPNConfig) -> Tensor:
    """The factor (batch, slots) on each slot's visual features. Where it is 0, the prompts are masked."""
    if config.relevance_filter == "soft":
        return relevance.clamp(0, 1)
    if config.relevance_filter == "hard":
        return config.layout.counts(relevance).to(relevance.dtype)
    return torch.ones_like(relevance)
