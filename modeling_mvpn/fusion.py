"""Section 4.3, visual prompt-guided fusion: every layer attends over [K_p; K] and [V_p; V]."""

import copy
from contextlib import nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedConfig, PreTrainedModel

from ..configuration_mvpn import ENCODERS, MVPNConfig
from .aggregation import Aggregation
from .backbones import stage_widths
from .encoders import bare_encoder, within_reach
from .feature_filter import filter_factor
from .gate import Gate

ATTENTION = "mvpn_prompted"
# Not cuDNN's, which plans for longer than a batch takes whenever it meets a new shape.
GPU_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Prompts(NamedTuple):
    """The visual prompts, as each layer's attention takes them."""

    keys_values: list[Tensor]  # One (batch, prompts, 2 * width) a layer.
    mask: Tensor  # (batch, prompts)
    attention: list[Tensor] | None  # If a list, each layer adds its (batch, pieces, prompts).


def prompted_attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    scaling: float,
    dropout: float = 0.0,
    sliding_window: int | None = None,
    visual_prompts: Prompts | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """Attention over (batch, heads, pieces, head width), with the layer's prompts before the text's keys."""
    attention_mask = within_reach(attention_mask, query, sliding_window)
    if visual_prompts is not None:
        assert attention_mask is not None
        both = visual_prompts.keys_values[module.layer_idx].to(key.dtype)
        # (batch, prompts, 2 * width) -> (2, batch, heads, prompts, head width): each head sees each prompt.
        both = both.unflatten(2, (2, key.shape[1], key.shape[3])).permute(2, 0, 3, 1, 4)
        key, value = torch.cat([both[0], key], dim=2), torch.cat([both[1], value], dim=2)
        prompt_mask = visual_prompts.mask[:, None, None].expand(-1, -1, attention_mask.shape[2], -1)
        attention_mask = torch.cat([prompt_mask, attention_mask], dim=3)
        if visual_prompts.attention is not None:
            scores = (query * scaling) @ key.transpose(2, 3)
            # Added, not filled in: ONNX Runtime takes several times longer to fill.
            weights = (scores + torch.where(attention_mask, 0.0, -torch.inf).to(scores.dtype)).softmax(3)
            visual_prompts.attention.append(weights[..., : both.shape[3]].mean(1))
            return (weights @ value).transpose(1, 2), None
    with sdpa_kernel(GPU_KERNELS) if query.is_cuda else nullcontext():
        output = scaled_dot_product_attention(query, key, value, attention_mask, dropout, scale=scaling)
    return output.transpose(1, 2), None


def padding_mask(attention_mask: Tensor | None = None, **_: Any) -> Tensor | None:
    return None if attention_mask is None else attention_mask[:, None, None].bool()


AttentionInterface.register(ATTENTION, prompted_attention)
# Without a mask function of the same name, transformers would drop the padding mask.
AttentionMaskInterface.register(ATTENTION, padding_mask)


def promptable_encoder(config: PreTrainedConfig) -> PreTrainedModel:
    """A stock encoder with the attention above, if its type allows. Unlike the stock attention, that never
    reads its mask back from a GPU."""
    attention = {"attn_implementation": ATTENTION} if config.model_type in ENCODERS else {}
    # A copy, so that the attention setting of the outer model never reaches the encoder.
    own = copy.deepcopy(config)
    own.use_cache = False
    return bare_encoder(own, **attention)


class Fusion(nn.Module):
    """The trained network: a stock text encoder, and the layers that turn frozen features into prompts."""

    def __init__(self, config: MVPNConfig) -> None:
        super().__init__()
        self.config = config
        self.encoder = promptable_encoder(config.text_config)
        if config.layout.prompted:
            width, layers = config.text_config.hidden_size, config.text_config.num_hidden_layers
            stages = stage_widths(config.vision_config) if config.use_pixels else []
            captions = (config.caption_config or config.text_config).hidden_size
            self.aggregation = Aggregation(stages, captions if config.layout.captions else None, width)
            self.gate = Gate(width, layers, max(len(stages), 1), config.use_gate)
            self.keys_values = nn.ModuleList(nn.Linear(width, 2 * width, bias=False) for _ in range(layers))

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, features: dict[str, Tensor], explain: bool = False
    ) -> dict[str, Tensor]:
        """Returns `hidden` (batch, pieces, width) and, for a prompted model with `explain`, the evidence."""
        if not self.config.layout.prompted:
            return {"hidden": self.encoder(input_ids, attention_mask=attention_mask).last_hidden_state}
        if self.encoder.config._attn_implementation != ATTENTION:
            raise ValueError("The encoder's attention implementation was changed; it would ignore pictures.")

        aggregated, present = self.aggregation(features)
        factor = filter_factor(features["relevance"], self.config)
        by_layer, gates = self.gate(aggregated * factor[..., None, None, None].to(aggregated.dtype))
        positions = aggregated.shape[3]
        # A zero vector would still draw attention, so what is absent is masked.
        present = present & (factor > 0)
        # Given a view with gaps, a linear layer would copy its weights once for each post.
        layer_prompts = by_layer.flatten(2, 3).transpose(0, 1).contiguous()  # (layers, batch, prompts, width)
        prompts = Prompts(
            [layer(p) for layer, p in zip(self.keys_values, layer_prompts.unbind(), strict=True)],
            present[:, :, None].expand(-1, -1, positions).flatten(1),
            [] if explain else None,
        )
        encoded = self.encoder(input_ids, attention_mask=attention_mask, visual_prompts=prompts)
        outputs = {"hidden": encoded.last_hidden_state}
        if prompts.attention:
            attention = torch.stack(prompts.attention).mean(0)  # (batch, pieces, slots * positions)
            outputs["slot_attention"] = attention.unflatten(2, (-1, positions)).sum(3)
            outputs["gates"] = gates * present[:, None, :, None]
        return outputs
