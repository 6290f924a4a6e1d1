"""The four networks that an export holds, each with the inputs and outputs of its graph.

The two that see pictures take one at a time. That is as fast on a CPU, and it makes all that depends only on
a picture's size a constant, such as a detector's position embeddings.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ...encoding.views import WHOLE
from ...modeling_mvpn import MVPNForTokenClassification
from ...modeling_mvpn.slots import blank_features
from ...modeling_mvpn.visual_contexts import CaptionEncoder
from ...vision.detector import Detector
from .tracing import Input, Network

# The sizes of the examples. Tracing takes an axis of size 1 for a fixed one.
POSTS, SLOTS, PIECES = 2, 3, 7
OBLONG = (288, 352)


class FlatFusion(nn.Module):
    """`Fusion` with its features as plain arguments."""

    def __init__(self, fusion: nn.Module, names: Sequence[str], explain: bool) -> None:
        super().__init__()
        self.fusion, self.names, self.explain = fusion, names, explain

    def forward(self, input_ids: Tensor, attention_mask: Tensor, *features: Tensor) -> tuple[Tensor, ...]:
        named = dict(zip(self.names, features, strict=True))
        return tuple(self.fusion(input_ids, attention_mask, named, self.explain).values())


def fusion_network(model: MVPNForTokenClassification, explain: bool) -> Network:
    """The text encoder. Its slots are those of all of a post's pictures, so their number varies."""
    is_prompted = model.config.layout.prompted
    features = blank_features(model.config, POSTS, SLOTS, device="cpu")
    if is_prompted:
        features["relevance"] = torch.ones(POSTS, SLOTS)
    inputs = _piece_inputs() | {name: Input(values, [0, 1]) for name, values in features.items()}
    outputs = ["hidden", "slot_attention", "gates"] if explain and is_prompted else ["hidden"]
    return Network("fusion", FlatFusion(model.fusion, list(features), explain), inputs, outputs)


def caption_network(model: MVPNForTokenClassification) -> Network:
    encoder = model.caption_encoder or CaptionEncoder(model.fusion.encoder)
    return Network("captions", encoder, _piece_inputs(), ["hidden"])


def pyramid_network(pyramid: nn.Module, side: int) -> Network:
    inputs = {
        "pixel_values": Input(torch.zeros(1, 3, side, side)),
        "boxes": Input(torch.tensor([[WHOLE] * SLOTS]), [1]),
    }
    return Network("pyramid", pyramid, inputs, ["pooled"])


def detector_network(detector: Detector) -> Network:
    if detector.keeps_shape:
        pixels = Input(torch.zeros(1, 3, *OBLONG), [2, 3])
    else:
        pixels = Input(torch.zeros(1, 3, detector.size, detector.size))
    return Network("detector", detector.loaded()[0], {"pixel_values": pixels}, ["logits", "boxes"])


def _piece_inputs() -> dict[str, Input]:
    ids = torch.full((POSTS, PIECES), 5)
    return {"input_ids": Input(ids, [0, 1]), "attention_mask": Input(ids > 0, [0, 1])}
