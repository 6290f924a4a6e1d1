"""What differs between backbones. Each gives four maps: a ResNet's stages, or a transformer's layers."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval
from transformers import AutoModel, PreTrainedConfig, PreTrainedModel

STAGES = 4


def bare_backbone(config: PreTrainedConfig) -> PreTrainedModel:
    """A stock backbone. A transformer goes without its pooling head, which nothing here would read."""
    if config.model_type == "siglip_vision_model":
        config.vision_use_head = False
    return AutoModel.from_config(
        config, **({"add_pooling_layer": False} if config.model_type == "vit" else {})
    )


def folded_in_bfloat16(resnet: PreTrainedModel) -> PreTrainedModel:
    """A copy in which each convolution has taken in its BatchNorm, so that a map is written only once."""
    copy = deepcopy(resnet).eval()
    layers: list[Any] = list(copy.modules())
    for layer in layers:
        if hasattr(layer, "normalization"):
            layer.convolution = fuse_conv_bn_eval(layer.convolution, layer.normalization)
            layer.normalization = nn.Identity()
        elif isinstance(layer, nn.ReLU):
            layer.inplace = True
    return copy.to(torch.bfloat16, memory_format=torch.channels_last)


def stage_widths(config: PreTrainedConfig) -> list[int]:
    return list(config.hidden_sizes) if config.model_type == "resnet" else [config.hidden_size] * STAGES


def stage_maps(backbone: PreTrainedModel, pixel_values: Tensor) -> Iterator[Tensor]:
    """Each stage's map (views, channels, height, width), from early to late."""
    if backbone.config.model_type == "resnet":
        maps = backbone.embedder(pixel_values.contiguous(memory_format=torch.channels_last))
        for stage in backbone.encoder.stages:
            maps = stage(maps)
            yield maps
        return
    states = backbone(pixel_values=pixel_values, output_hidden_states=True).hidden_states
    side, depth = pixel_values.shape[3] // backbone.config.patch_size, len(states) - 1
    for stage in range(1, STAGES + 1):
        patches = states[-(-depth * stage // STAGES)][:, -side * side :]  # Any class token comes first.
        yield patches.unflatten(1, (side, side)).permute(0, 3, 1, 2)
