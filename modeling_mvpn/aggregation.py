"""Section 4.1.3, visual feature aggregation: A_ji = V_ji + T_j."""

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm


class Aggregation(nn.Module):
    """Projects the normalised pyramid and caption vectors to the encoder's width, and adds them."""

    def __init__(self, stage_widths: list[int], caption_width: int | None, width: int) -> None:
        super().__init__()
        self.stage_widths = stage_widths
        # On pooled positions, the paper's 1x1 convolution is a linear layer.
        self.stages = nn.ModuleList(nn.Linear(channels, width) for channels in stage_widths)
        self.caption = nn.Linear(caption_width, width) if caption_width else None

    def forward(self, features: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        """Returns A as (batch, slots, stages, positions, width), and which slots hold anything.

        A model without pixels has one stage and one position: all others would be copies.
        """
        terms, masks = [], []
        if self.stages:
            stages = features["pyramid"].split(self.stage_widths, dim=-1)
            projected = [_project(layer, stage) for layer, stage in zip(self.stages, stages, strict=True)]
            terms.append(torch.stack(projected, dim=2))
            masks.append(features["pyramid_mask"])
        if self.caption is not None:
            terms.append(_project(self.caption, features["caption_vectors"])[:, :, None, None])
            masks.append(features["caption_mask"])
        first, *rest = (term * mask[..., None, None, None] for term, mask in zip(terms, masks, strict=True))
        return sum(rest, first), masks[0] | masks[-1]


def _project(layer: nn.Module, values: Tensor) -> Tensor:
    assert isinstance(layer.weight, Tensor)
    return layer(layer_norm(values, values.shape[-1:]).to(layer.weight.dtype))
