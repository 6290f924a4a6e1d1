"""`MVPNForTokenClassification`, which joins the steps of the method."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from transformers import PreTrainedModel
from transformers import initialization as init
from transformers.utils import ModelOutput

from ..configuration_mvpn import MVPNConfig
from ..hub.repository import RepositoryMixin
from ..inputs.tags import Span, check_labels
from .classifier import CRF, Classifier
from .fusion import Fusion
from .optimization import parameter_groups
from .pyramid import POSITIONS, Pyramid
from .visual_contexts import CaptionEncoder, bare_encoder, pool_captions

WINDOWS_AT_ONCE = 4
VIEWS_AT_ONCE_ON_CPU = 2  # More would push the backbone's feature maps out of the CPU's cache.


@dataclass
class MVPNOutput(ModelOutput):
    """
    Attributes:
        loss: The CRF's negative log-likelihood, as a mean over posts.
        logits: Emission scores (batch, words, labels). `model.decode` turns them into entities.
        gates: With `explain`, the gate's weights (batch, layers, slots, stages); zero for absent slots.
        slot_attention: With `explain`, the share of each word's attention that went to the picture and
            each region (batch, words, slots), as a mean over layers and heads.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    gates: Tensor | None = None
    slot_attention: Tensor | None = None


class MVPNForTokenClassification(RepositoryMixin, PreTrainedModel):
    """The multi-granularity visual prompt-guided fusion network. `MVPNProcessor` makes its inputs."""

    config_class = MVPNConfig
    config: MVPNConfig
    base_model_prefix = "mvpn"
    supports_gradient_checkpointing = True
    accepts_loss_kwargs = False
    _supports_sdpa = True
    _keep_in_fp32_modules_strict = ["crf"]
    parameter_groups = parameter_groups

    def __init__(self, config: MVPNConfig) -> None:
        super().__init__(config)
        config.check()
        self.pyramid: nn.Module | None = Pyramid(config.vision_config) if config.use_pixels else None
        self.caption_encoder: nn.Module | None = None
        if config.layout.captions and config.caption_config is not None:
            self.caption_encoder = CaptionEncoder(bare_encoder(config.caption_config))
        self.fusion: Any = Fusion(config)
        self.classifier = Classifier(config.text_config.hidden_size, config.labels, config.classifier_dropout)
        self.post_init()
        self.freeze()

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, CRF):
            for weight in module.parameters():
                init.zeros_(weight)
        else:
            super()._init_weights(module)

    def frozen_parts(self) -> list[nn.Module]:
        return [part for part in (self.pyramid, self.caption_encoder) if part is not None]

    def freeze(self) -> None:
        for part in self.frozen_parts():
            part.requires_grad_(False).eval()
        self.get_input_embeddings().requires_grad_(not self.config.freeze_word_embeddings)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for part in self.frozen_parts():
            part.eval()  # BatchNorm keeps its statistics, and cached features stay true.
        return self

    def get_input_embeddings(self) -> nn.Module:
        return self.fusion.encoder.get_input_embeddings()

    def set_labels(self, labels: list[str]) -> None:
        """Change the label set. Labels that the model already has keep their weights; others start anew."""
        check_labels(labels)
        old = self.classifier
        self.config.set_labels(labels)
        self.config.temperature, self.config.min_score = 1.0, 0.0
        self.classifier = Classifier(old.linear.in_features, labels, self.config.classifier_dropout)
        self.classifier.apply(self._init_weights).to(old.linear.weight.device).train(self.training)
        self.classifier.linear.to(old.linear.weight.dtype)
        self.classifier.inherit(old.labels, old.linear, old.crf)

    @torch.no_grad()
    def extract_features(
        self,
        pixel_values: Tensor | None = None,
        boxes: Tensor | None = None,
        box_index: Tensor | None = None,
        caption_ids: Tensor | None = None,
        caption_slots: Tensor | None = None,
    ) -> dict[str, Tensor]:
        """Do the frozen work. `forward` takes the result in place of these arguments.

        Args:
            pixel_values: The batch's distinct pictures and crops (views, 3, height, width).
            boxes: The boxes to pool from each view (views, boxes, 4), as fractions of it.
            box_index: Each slot's box among all views' boxes (batch, slots), or -1.
            caption_ids, caption_slots: (batch, 2, pieces). A trained caption encoder is not frozen
                work, so for a model with one they are handed on as they are.
        """
        features = {}
        if self.pyramid is not None and pixel_values is not None:
            assert boxes is not None and box_index is not None
            step = VIEWS_AT_ONCE_ON_CPU if pixel_values.is_cpu else len(pixel_values)
            pooled = torch.cat(list(map(self.pyramid, pixel_values.split(step), boxes.split(step))))
            features["pyramid_mask"] = mask = box_index >= 0
            features["pyramid"] = pooled.flatten(0, 1)[box_index].float() * mask[..., None, None]
        if self.config.layout.captions and caption_ids is not None and caption_slots is not None:
            if self.config.caption_config is None:
                return features | {"caption_ids": caption_ids, "caption_slots": caption_slots}
            features |= self._pool_captions(caption_ids, caption_slots)
        return features

    def _pool_captions(self, ids: Tensor, piece_slots: Tensor) -> dict[str, Tensor]:
        encode = self.caption_encoder or CaptionEncoder(self.fusion.encoder)
        vectors, mask = pool_captions(encode, ids, piece_slots, self.config.layout.slots, self._caption_width)
        return {"caption_vectors": vectors, "caption_mask": mask}

    @property
    def _caption_width(self) -> int:
        return (self.config.caption_config or self.config.text_config).hidden_size

    def blank_features(self) -> dict[str, Tensor]:
        """What `extract_features` gives for one post without a picture, less the batch axis."""
        if self.config.caption_config is not None or not self.config.layout.captions:
            return self.blanks(self.config.layout.slots, device="cpu")
        blanks = {
            k: v for k, v in self.blanks(self.config.layout.slots, device="cpu").items() if "pyramid" in k
        }
        return blanks | {"caption_ids": torch.zeros(2, 1).long(), "caption_slots": torch.full((2, 1), -1)}

    def blanks(self, *leading: int, device: Any) -> dict[str, Tensor]:
        """Masked features whose first axes have the sizes `leading`."""
        blanks: dict[str, Tensor] = {}
        mask = torch.zeros(leading, dtype=torch.bool, device=device)
        if self.config.layout.pixels:
            channels = sum(self.config.vision_config.hidden_sizes)
            blanks |= {
                "pyramid": torch.zeros(*leading, POSITIONS, channels, device=device),
                "pyramid_mask": mask,
            }
        if self.config.layout.captions:
            vectors = torch.zeros(*leading, self._caption_width, device=device)
            blanks |= {"caption_vectors": vectors, "caption_mask": mask}
        return blanks

    def fusion_features(self, batch: int, given: dict[str, Tensor]) -> dict[str, Tensor]:
        """Exactly the features that `fusion` takes, with masked blanks for those not `given`.

        Every layer then runs on every batch, which distributed training and the ONNX graph rely on.
        """
        layout, device = self.config.layout, self.device
        if not layout.visual:
            return {}
        slots = layout.slots if given.keys() - {"relevance"} else 1
        blanks = self.blanks(batch, slots, device=device)
        features = {name: given.get(name, blank)[:, :slots] for name, blank in blanks.items()}
        if layout.captions:
            is_global = torch.arange(slots, device=device) == 0
            used = is_global & layout.global_caption | ~is_global & layout.dense_captions
            features["caption_mask"] = features["caption_mask"] & used
        if self.training and self.config.picture_dropout:
            kept = torch.rand(batch, 1, device=device) >= self.config.picture_dropout
            features |= {name: mask & kept for name, mask in features.items() if name.endswith("_mask")}
        return features | {"relevance": given.get("relevance", torch.ones(batch, device=device))}

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        word_starts: Tensor,
        word_mask: Tensor,
        pixel_values: Tensor | None = None,
        boxes: Tensor | None = None,
        box_index: Tensor | None = None,
        caption_ids: Tensor | None = None,
        caption_slots: Tensor | None = None,
        pyramid: Tensor | None = None,
        pyramid_mask: Tensor | None = None,
        caption_vectors: Tensor | None = None,
        caption_mask: Tensor | None = None,
        relevance: Tensor | None = None,
        labels: Tensor | None = None,
        explain: bool = False,
    ) -> MVPNOutput:
        """Score each word's tags, from the arguments of `extract_features` or from its result.

        Args:
            input_ids, attention_mask: (batch, pieces). A long text is its windows laid end to end.
            word_starts, word_mask: The place of each word's first piece (batch, words), left-packed.
            relevance: (batch,); 1 where not given.
            labels: One legal BIO label id a word (batch, words), padded with -100.
            explain: Also return the gate's weights and the attention on the prompts.
        """
        supplied = {
            "pyramid": pyramid,
            "pyramid_mask": pyramid_mask,
            "caption_vectors": caption_vectors,
            "caption_mask": caption_mask,
            "relevance": relevance,
        }
        given = {name: value for name, value in supplied.items() if value is not None}
        given |= self.extract_features(pixel_values, boxes, box_index, caption_ids, caption_slots)
        if "caption_ids" in given:
            given |= self._pool_captions(given.pop("caption_ids"), given.pop("caption_slots"))
        features = self.fusion_features(len(input_ids), given)
        fused = self._fuse(input_ids, attention_mask.bool(), features, explain)

        posts = torch.arange(len(input_ids), device=input_ids.device)[:, None]
        logits = self.classifier(fused["hidden"][posts, word_starts])
        return MVPNOutput(
            loss=None if labels is None else self.classifier.loss(logits, labels, word_mask.bool()),
            logits=logits,
            gates=fused.get("gates"),
            slot_attention=fused["slot_attention"][posts, word_starts] if "gates" in fused else None,
        )

    def _fuse(
        self, ids: Tensor, mask: Tensor, features: dict[str, Tensor], explain: bool
    ) -> dict[str, Tensor]:
        """Run `fusion` on each window of each post, with that post's prompts."""
        (batch, length), window = ids.shape, self.config.window
        if length <= window:
            return self.fusion(ids, mask, features, explain)
        ids, mask = (pad(values, (0, -length % window)).view(-1, window) for values in (ids, mask))
        per_post = len(ids) // batch
        used = mask.any(1).nonzero()[:, 0]
        parts = [
            self.fusion(ids[rows], mask[rows], {k: v[rows // per_post] for k, v in features.items()}, explain)
            for rows in used.split(WINDOWS_AT_ONCE)
        ]
        fused = {}
        for name in parts[0]:
            values = torch.cat([part[name] for part in parts])
            values = values.new_zeros(len(ids), *values.shape[1:]).index_copy(0, used, values)
            values = values.unflatten(0, (batch, per_post))
            fused[name] = values[:, 0] if name == "gates" else values.flatten(1, 2)
        return fused

    def decode(self, logits: Any, word_mask: Any) -> list[dict[Span, float]]:
        """For each post, its entities as `Span(type, start, end)` over words, with their probabilities."""
        mask = torch.as_tensor(word_mask).bool()
        found = self.classifier.decode(torch.as_tensor(logits), mask, self.config.temperature)
        return [{s: score for s, score in spans.items() if score >= self.config.min_score} for spans in found]
