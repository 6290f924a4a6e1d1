"""Puts all the pictures of a post in one row of slots, as the fusion takes them.

Slots carry no position, so the order of the pictures does not matter.
"""

from typing import Any

import torch
from torch import Tensor

from ..configuration_mvpn import MVPNConfig
from ..inputs.rows import UNSCORED
from .backbones import stage_widths
from .pyramid import POSITIONS


def blank_features(config: MVPNConfig, *leading: int, device: Any) -> dict[str, Tensor]:
    """Masked features whose first axes have the sizes `leading`."""
    blanks: dict[str, Tensor] = {}
    mask = torch.zeros(leading, dtype=torch.bool, device=device)
    if config.layout.pixels:
        channels = sum(stage_widths(config.vision_config))
        blanks |= {"pyramid": torch.zeros(*leading, POSITIONS, channels, device=device), "pyramid_mask": mask}
    if config.layout.captions:
        width = (config.caption_config or config.text_config).hidden_size
        blanks |= {"caption_vectors": torch.zeros(*leading, width, device=device), "caption_mask": mask}
    return blanks


def slot_features(
    config: MVPNConfig, given: dict[str, Tensor], relevance: Tensor | None, batch: int, device: Any
) -> dict[str, Tensor]:
    """Exactly the features that the fusion takes (batch, all slots, ...), with blanks for those not given.

    Every layer then runs on every batch, which distributed training and the ONNX graph rely on.

    Args:
        given: (batch, pictures, slots, ...).
        relevance: (batch, pictures); `UNSCORED` where there was nothing to score.
    """
    layout = config.layout
    if not layout.prompted:
        return {}
    pictures, slots = next(iter(given.values())).shape[1:3] if given else (1, 1)
    lacks_pixels = layout.pixels and "pyramid" not in given
    lacks_captions = layout.captions and "caption_vectors" not in given
    features = given
    if lacks_pixels or lacks_captions:
        features = blank_features(config, batch, pictures, slots, device=device) | given
    if layout.captions:
        is_global = torch.arange(slots, device=device) == 0
        is_used = torch.where(is_global, layout.global_caption, layout.dense_captions)
        features = features | {"caption_mask": features["caption_mask"] & is_used}
    if relevance is None or not given:
        relevance = torch.full((batch, pictures), UNSCORED, device=device)
    relevance = relevance.where(relevance != UNSCORED, config.default_relevance)
    by_slot = relevance[..., None].expand(-1, -1, slots)
    return {name: values.flatten(1, 2) for name, values in (features | {"relevance": by_slot}).items()}
