"""`MVPNForTokenClassification`, which joins the steps of the method."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers import initialization as init
from transformers.utils import ModelOutput

from ..configuration_mvpn import MVPNConfig
from ..hub.repository import RepositoryMixin
from ..inputs.rows import NEEDS_PROCESSOR, Features
from ..inputs.tags import Span, check_labels
from ..vision.pixels import normalise
from .classifier import CRF, Classifier
from .echoes import at_places, word_vectors
from .encoders import longest_input
from .fusion import Fusion, promptable_encoder
from .long_texts import fuse_windows
from .optimization import parameter_groups
from .pyramid import Pyramid, views_at_once, views_in_use
from .regularization import divergence, drop_inputs, without_context
from .slots import blank_features, slot_features
from .visual_contexts import CaptionEncoder, pool_captions


@dataclass
class MVPNOutput(ModelOutput):
    """What `forward` returns.

    Attributes:
        loss: The CRF's negative log-likelihood, as a mean over posts.
        logits: Emission scores (batch, words, labels). `model.decode` turns them into entities.
        gates: With `explain`, the gate's weights (batch, layers, slots, stages); zero for absent slots.
            The slots are those of each picture in turn.
        slot_attention: With `explain`, the share of each word's attention that went to each slot
            (batch, words, slots), as a mean over layers and heads.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    gates: Tensor | None = None
    slot_attention: Tensor | None = None


class MVPNForTokenClassification(RepositoryMixin, PreTrainedModel):
    """The multi-granularity visual prompt-guided fusion network. `MVPNProcessor` makes its inputs.

    Args:
        config: An `MVPNConfig`. The weights are random: `mvpn train` starts from pretrained parts.

    Example:
        untrained = mvpn.MVPNForTokenClassification(mvpn.MVPNConfig.from_pretrained("runs/my-model"))
    """

    config_class = MVPNConfig
    config: MVPNConfig
    base_model_prefix = "mvpn"
    supports_gradient_checkpointing = True
    accepts_loss_kwargs = False
    lacks_evidence = False  # An export may give no gates and no attention.
    _supports_sdpa = True
    _keep_in_fp32_modules_strict = ["crf"]
    parameter_groups = parameter_groups
    _before_training: Tensor | None = None

    def __init__(self, config: MVPNConfig) -> None:
        super().__init__(config)
        config.check()
        self.pyramid: nn.Module | None = Pyramid(config.vision_config) if config.use_pixels else None
        self.caption_encoder: nn.Module | None = None
        if config.layout.captions and config.caption_config is not None:
            self.caption_encoder = CaptionEncoder(promptable_encoder(config.caption_config))
        self.fusion: Any = Fusion(config)
        config.window = min(config.window, longest_input(self.fusion.encoder))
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
        if not mode:
            self.check_fit()
            self._before_training = None
        elif self._before_training is None and self.config.has_fit:
            self._before_training = self._last_trained_weight()
        return self

    def check_fit(self) -> None:
        """Drop the values that were fitted on validation, if training has since changed the weights."""
        if self._before_training is not None and not self._before_training.equal(self._last_trained_weight()):
            self.config.forget_fit()
            self._before_training = None

    def _last_trained_weight(self) -> Tensor:
        """A copy. Every optimiser step changes it."""
        trained = [weight for weight in self.parameters() if weight.requires_grad and not weight.is_meta]
        return trained[-1].detach().to("cpu", torch.float32, copy=True) if trained else torch.zeros(0)

    def get_input_embeddings(self) -> nn.Module:
        return self.fusion.encoder.get_input_embeddings()

    def set_labels(self, labels: list[str]) -> None:
        """Change the label set. Labels that the model already has keep their weights; others start anew.

        Args:
            labels: `O`, and `B-TYPE` and `I-TYPE` for each entity type.

        Example:
            model.set_labels([*model.config.labels, "B-PET", "I-PET"])
        """
        check_labels(labels)
        old = self.classifier
        self.config.set_labels(labels)
        self.config.forget_fit()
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
            pixel_values: The batch's distinct pictures and crops, as bytes (views, 3, height, width).
            boxes: The boxes to pool from each view (views, boxes, 4), as fractions of it.
            box_index: Each slot's box among all views' boxes (batch, pictures, slots), or -1. The
                processor gives each post views of its own: those two then have a batch axis first.
            caption_ids, caption_slots: (batch, pictures, 2, pieces). A trained caption encoder is not
                frozen work, so for a model with one they are handed on as they are.
        """
        features = {}
        if self.pyramid is not None and pixel_values is not None:
            assert boxes is not None and box_index is not None
            if pixel_values.ndim == 5:
                pixel_values, boxes, box_index = views_in_use(pixel_values, boxes, box_index)
            # An export's graph hands the views to its threads by itself.
            step = max(len(pixel_values), 1) if self.config.onnx else views_at_once(pixel_values)
            mean, std = self.config.pixel_mean, self.config.pixel_std
            parts = zip(pixel_values.split(step), boxes.split(step), strict=True)
            pooled = torch.cat([self.pyramid(normalise(views, mean, std), part) for views, part in parts])
            features["pyramid_mask"] = mask = box_index >= 0
            features["pyramid"] = pooled.flatten(0, 1)[box_index].float() * mask[..., None, None]
        if self.config.layout.captions and caption_ids is not None and caption_slots is not None:
            if self.config.caption_config is None:
                return features | {"caption_ids": caption_ids, "caption_slots": caption_slots}
            features |= self._pool_captions(caption_ids, caption_slots)
        return features

    def _pool_captions(self, ids: Tensor, piece_slots: Tensor) -> dict[str, Tensor]:
        encode = self.caption_encoder or CaptionEncoder(self.fusion.encoder)
        vectors, mask = pool_captions(encode, ids, piece_slots, self.config.layout.slots)
        return {"caption_vectors": vectors, "caption_mask": mask}

    def blank_features(self) -> Features:
        """The frozen features of one absent picture."""
        blanks = blank_features(self.config, self.config.layout.slots, device=self.device)
        if self.config.layout.captions and self.config.caption_config is None:
            del blanks["caption_vectors"], blanks["caption_mask"]
            ids = torch.zeros(2, 1, dtype=torch.long)
            blanks |= {"caption_ids": ids, "caption_slots": ids - 1}
        return blanks

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        word_starts: Tensor | None = None,
        word_mask: Tensor | None = None,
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
        segment_ids: Tensor | None = None,
        word_echoes: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        begins_line: Tensor | None = None,
    ) -> MVPNOutput:
        """Score each word's tags. The processor or its collator makes all the tensors.

        Args:
            input_ids, attention_mask: (batch, pieces). A long text is its windows laid end to end.
            word_starts, word_mask: The place of each word's first piece (batch, words), left-packed.
            pixel_values, boxes, box_index, caption_ids, caption_slots: The pictures and the captions' pieces,
                as the processor gives them.
            pyramid, pyramid_mask, caption_vectors, caption_mask: Or else their frozen features.
            relevance: (batch, pictures). Where it is -1 or not given, `config.default_relevance` holds.
            labels: One legal BIO label id a word (batch, words), padded with -100.
            explain: Also return the gate's weights and the attention on the prompts.
            segment_ids: Whether each piece is text (0), writing (1) or context (2). Only training reads it.
            word_echoes: Where the writing or the context repeats each word (batch, words), or else its start.
            token_type_ids: Unused. It lets a bare tokenizer's output get as far as a message.
            begins_line: Which words begin a line (batch, words). No name goes on with those.

        Returns:
            `logits` (batch, words, labels), which `decode` turns into entities. With `labels`, also the
            `loss`; with `explain`, also `gates` and `slot_attention`.

        Example:
            logits = model(**processor(text="Mickey is home", images="dog.jpg")).logits
        """
        if attention_mask is None or word_starts is None or word_mask is None:
            raise ValueError(NEEDS_PROCESSOR)
        supplied = {"pyramid": pyramid, "pyramid_mask": pyramid_mask}
        supplied |= {"caption_vectors": caption_vectors, "caption_mask": caption_mask}
        given = {name: value for name, value in supplied.items() if value is not None}
        given |= self.extract_features(pixel_values, boxes, box_index, caption_ids, caption_slots)
        if "caption_ids" in given:
            given |= self._pool_captions(given.pop("caption_ids"), given.pop("caption_slots"))
        features = slot_features(self.config, given, relevance, len(input_ids), input_ids.device)

        mask, word_mask = attention_mask.bool(), word_mask.bool()
        places = word_starts[:, None]
        if self.config.use_echoes and word_echoes is not None:
            places = torch.stack([word_starts, word_echoes], 1)
        if self.training:
            segment_ids = torch.zeros_like(input_ids) if segment_ids is None else segment_ids
            mask, features = drop_inputs(self.config, mask, segment_ids, features)
            if self.config.agreement and labels is not None:
                masks = torch.cat([mask, without_context(mask, segment_ids)])
                return self._read_twice(input_ids, masks, features, places, begins_line, word_mask, labels)
        output = self._read(input_ids, mask, features, places, begins_line, explain)
        loss = None if labels is None else self.classifier.loss(output["logits"], labels, word_mask)
        return MVPNOutput(loss=loss, **output)

    def _read(
        self,
        ids: Tensor,
        mask: Tensor,
        features: dict[str, Tensor],
        places: Tensor,
        begins_line: Tensor | None,
        explain: bool = False,
    ) -> dict[str, Tensor]:
        """The logits and any evidence. `places` (batch, 1 or 2, words) holds the words' starts and echoes."""
        fused = fuse_windows(self.fusion, ids, mask, features, self.config.window, explain)
        output = {"logits": self.classifier(word_vectors(fused["hidden"], places, mask), begins_line)}
        if "gates" in fused:
            output |= {
                "gates": fused["gates"],
                "slot_attention": at_places(fused["slot_attention"], places[:, 0]),
            }
        return output

    def _read_twice(
        self,
        ids: Tensor,
        masks: Tensor,
        features: dict[str, Tensor],
        places: Tensor,
        begins_line: Tensor | None,
        word_mask: Tensor,
        labels: Tensor,
    ) -> MVPNOutput:
        """Read each post under two masks (2 * batch, pieces). Both readings should be right, and agree."""

        def twice(values: Tensor) -> Tensor:
            return torch.cat([values, values])

        features = {name: twice(values) for name, values in features.items()}
        begins_line = None if begins_line is None else twice(begins_line)
        logits = self._read(twice(ids), masks, features, twice(places), begins_line)["logits"]
        first, second = logits.chunk(2)
        loss = self.classifier.loss(logits, twice(labels), twice(word_mask))
        return MVPNOutput(
            loss=loss + self.config.agreement * divergence(first, second, word_mask), logits=first
        )

    def decode(self, logits: Any, word_mask: Any, threshold: float | None = None) -> list[dict[Span, float]]:
        """Turn `forward`'s logits into entities.

        Args:
            logits: (batch, words, labels).
            word_mask: The processor's (batch, words).
            threshold: The least probability of an entity. The default is `config.min_score`.

        Returns:
            For each post, its entities as `Span(type, start, end)` over words, with their probabilities.

        Example:
            inputs = processor(text="Mickey is home", images="dog.jpg")
            model.decode(model(**inputs).logits, inputs["word_mask"])
        """
        self.check_fit()
        mask = torch.as_tensor(word_mask).bool()
        found = self.classifier.decode(torch.as_tensor(logits), mask, self.config.temperature)
        least = self.config.min_score if threshold is None else threshold
        return [{span: score for span, score in spans.items() if score >= least} for spans in found]
