"""Runs a model's frozen networks on scenes. The features stay on the model's device."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..inputs.batches import chunks
from ..inputs.devices import send
from ..inputs.layout import Layout
from ..inputs.pieces import PieceEncoder
from ..inputs.rows import Features
from ..inputs.turns import pause
from ..modeling_mvpn import MVPNForTokenClassification
from ..vision.scenes import Scene
from .captions import Passage, encode_passages, passages_of
from .views import backbone_inputs

REMEMBERED_PASSAGES = 4096
PASSAGES_AT_ONCE = {"cpu": 32}
PASSAGES_AT_ONCE_ON_ACCELERATOR = 512


class FeatureMaker:
    """Gives scenes the pyramids and caption vectors of one model."""

    def __init__(self, model: MVPNForTokenClassification, caption_encoder: PieceEncoder) -> None:
        self.model, self.caption_encoder = model, caption_encoder
        # Captions from detections repeat, so their vectors and masks are kept for a while.
        self._passages: dict[Passage, tuple[Tensor, Tensor]] = {}
        self._kept_for: tuple[Any, ...] = ()

    def pyramids(self, scenes: Sequence[Scene], layout: Layout) -> list[Features]:
        """The pooled pixels of each opened scene."""
        inputs = backbone_inputs(scenes, layout, self.model.device) if layout.pixels else {}
        return _by_scene(self.model.extract_features(**inputs), len(scenes))

    def captions(self, scenes: Sequence[Scene]) -> list[Features]:
        """Each described scene's caption vectors or, if the caption encoder is trained, its pieces."""
        pairs = list(map(passages_of, scenes))
        if not any(map(any, pairs)):
            return [{} for _ in scenes]
        if self.model.config.caption_config is None:
            return [encode_passages(self.caption_encoder, pair) for pair in pairs]

        known = self._encoded({passage for pair in pairs for passage in pair})
        # A scene's two passages fill different slots, so their vectors add up.
        vectors, masks = (
            torch.stack([known[passage][part] for pair in pairs for passage in pair]).unflatten(0, (-1, 2))
            for part in range(2)
        )
        return _by_scene({"caption_vectors": vectors.sum(1), "caption_mask": masks.any(1)}, len(scenes))

    def _encoded(self, passages: set[Passage]) -> dict[Passage, tuple[Tensor, Tensor]]:
        device = self.model.device
        setting = (device, self.model.dtype, torch.is_autocast_enabled(device.type))
        if len(self._passages) > REMEMBERED_PASSAGES or self._kept_for != setting:
            self._passages, self._kept_for = {}, setting
        known = self._passages
        new = sorted(passages - known.keys(), key=lambda p: (sum(len(text) for _, text in p), p))
        for batch in chunks(new, PASSAGES_AT_ONCE.get(device.type, PASSAGES_AT_ONCE_ON_ACCELERATOR)):
            pause()
            pieces = encode_passages(self.caption_encoder, batch)
            found = self.model.extract_features(**{k: send(v[:, None], device) for k, v in pieces.items()})
            pooled = zip(found["caption_vectors"].unbind(), found["caption_mask"].unbind(), strict=True)
            known.update(zip(batch, pooled, strict=True))
        return known


def _by_scene(features: dict[str, Tensor], count: int) -> list[Features]:
    columns = {name: values.unbind() for name, values in features.items()}
    return [{name: values[index] for name, values in columns.items()} for index in range(count)]
