"""`MVPNTrainer`: transformers' Trainer with per-part rates, batches by length and entity scores."""

import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import nn
from transformers import Trainer, TrainingArguments

from ..auto import MVPNForTokenClassification, MVPNProcessor
from ..evaluation.metrics import entity_scores
from ..inputs.batches import chunks
from ..inputs.tags import tags_of
from .cache import CachedRows
from .epochs import StopDivergence
from .memory import REPLAY_OVERHEAD, piece_budget
from .publishing import PublishingMixin
from .replay import Replayer, in_few_shapes


class LengthSampler(torch.utils.data.Sampler[int]):
    """Shuffled batches of similar length. Seed and epoch fix the order, so resuming repeats it."""

    def __init__(self, lengths: Sequence[int], batch_size: int, seed: int) -> None:
        self.lengths, self.batch_size, self.seed, self.epoch = lengths, batch_size, seed, 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[int]:
        generator = random.Random(f"{self.seed} {self.epoch}")
        order = generator.sample(range(len(self)), len(self))
        whole = len(order) - len(order) % self.batch_size
        # The jitter keeps posts of one length from always meeting in a batch.
        by_length = sorted(order[:whole], key=lambda index: self.lengths[index] * generator.uniform(0.9, 1.1))
        batches = list(chunks(by_length, self.batch_size))
        generator.shuffle(batches)
        for batch in (*batches, order[whole:]):
            yield from batch


class MVPNTrainer(PublishingMixin, Trainer):
    """The Trainer behind `mvpn train`. It adds per-part learning rates, entity scores and CUDA graphs.

    Args:
        model: An `MVPNForTokenClassification`.
        args: `TrainingArguments`. Its `learning_rate` is that of the encoder's top layer.
        processing_class: The model's `MVPNProcessor`.
        rates: Arguments of `model.parameter_groups`, other than those that `args` holds.
        kwargs: Trainer's other arguments. A dataset holds tagged posts, or rows from `FeatureCache`, which
            are batched by length.

    Example:
        from transformers import TrainingArguments

        from mvpn.corpora.corpus import Corpus
        from mvpn.training.trainer import MVPNTrainer

        args = TrainingArguments("runs/tuned", learning_rate=1e-4, num_train_epochs=1)
        trainer = MVPNTrainer(model, args, processor, train_dataset=Corpus("my-posts").dataset("train"))
        trainer.train()
        trainer.evaluate(Corpus("my-posts").dataset("validation"))["eval_f1"]
    """

    def __init__(
        self,
        model: MVPNForTokenClassification,
        args: TrainingArguments,
        processing_class: MVPNProcessor,
        rates: Mapping[str, float] | None = None,
        **kwargs: Any,
    ) -> None:
        self.rates = dict(rates or {})
        self.unscored_types: Collection[str] = ()  # The gold labels do not mark these.
        self._replayer: Replayer | None = None
        self._budget: float | None = None
        args.remove_unused_columns = False  # The collator needs raw posts whole.
        args.logging_nan_inf_filter = False  # It hides a diverged run, and reads each loss back to the host.
        kwargs.setdefault("data_collator", processing_class.collator(model.config))
        kwargs.setdefault("compute_metrics", self._metrics)
        super().__init__(model, args, processing_class=processing_class.for_config(model.config), **kwargs)
        self.add_callback(StopDivergence())

    def create_optimizer(self, model: nn.Module | None = None) -> torch.optim.Optimizer:
        if self.optimizer is None:
            rates = {"learning_rate": self.args.learning_rate, "weight_decay": self.args.weight_decay}
            kind, options = self.optimizer_cls_and_kwargs or self.get_optimizer_cls_and_kwargs(self.args)
            self.optimizer: Any = kind(self.model.parameter_groups(**rates | self.rates), **options)
        return self.optimizer

    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        dataset = self.train_dataset if train_dataset is None else train_dataset
        if not isinstance(dataset, CachedRows):
            return super()._get_train_sampler(train_dataset)
        size = self.args.train_batch_size * self.args.world_size
        return LengthSampler(dataset.lengths(), size, self.args.data_seed or self.args.seed)

    def training_step(
        self, model: nn.Module, inputs: dict[str, Any], *args: Any, **kwargs: Any
    ) -> torch.Tensor:
        budget = self._piece_budget()
        pieces = inputs["input_ids"].numel() * (2 if self.model.config.agreement else 1)
        is_large = pieces > budget
        if pieces * REPLAY_OVERHEAD <= budget and self._can_replay(inputs):
            return self._replay(model, inputs)
        if is_large and not self.model.is_activation_checkpointing:
            self.model.activation_checkpointing_enable()
            try:
                return super().training_step(model, inputs, *args, **kwargs)
            finally:
                self.model.activation_checkpointing_disable()
                self.model.disable_input_require_grads()
        return super().training_step(model, inputs, *args, **kwargs)

    def _piece_budget(self) -> float:
        if self._budget is None:
            self._budget = piece_budget(self.model, self.args.device, self.args.bf16 or self.args.fp16)
        return self._budget

    def _can_replay(self, inputs: dict[str, Any]) -> bool:
        """Whether this is a plain step on one GPU, over frozen features and texts that fit the window."""
        args = self.args
        is_alone = args.device.type == "cuda" and args.n_gpu == args.world_size == 1 and not args.deepspeed
        is_plain = args.gradient_accumulation_steps == 1 and not (args.fp16 or args.torch_compile)
        fits = inputs["input_ids"].shape[1] <= self.model.config.window and "pixel_values" not in inputs
        has_own_loss = self.compute_loss_func is None and type(self).compute_loss is Trainer.compute_loss
        return is_alone and is_plain and fits and has_own_loss and not args.gradient_checkpointing

    def _replay(self, model: nn.Module, inputs: dict[str, Any]) -> torch.Tensor:
        if not model.training:
            model.train()
        if self._replayer is None:
            weights = [weight for weight in model.parameters() if weight.requires_grad]
            self._replayer = Replayer(lambda batch: self.model(**batch).loss, weights)
        return self._replayer(in_few_shapes(self._prepare_inputs(inputs), self.model.config.window))

    def train(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().train(*args, **kwargs)
        finally:
            self._replayer = None  # Its graphs hold much memory, and the addresses of these weights.

    def floating_point_ops(self, inputs: Any) -> int:
        """Not counted: the stock estimate walks all the weights at every step."""
        return 0

    def scores(self, logits: Any, labels: Any) -> dict[str, Any]:
        """Entity scores from the logits and label ids that `predict` returns."""
        return entity_scores(*self.tags(logits, labels))

    def tags(self, logits: Any, labels: Any) -> tuple[list[list[str]], list[list[str]]]:
        """The same as each post's predicted tags and its gold ones."""
        names, predictions, references = self.model.config.labels, [], []
        for batch, gold in zip(
            torch.as_tensor(logits).split(128), torch.as_tensor(labels).split(128), strict=True
        ):
            for spans, ids in zip(self.model.decode(batch, gold >= 0), gold.tolist(), strict=True):
                references.append([names[index] for index in ids if index >= 0])
                scored = (span for span in spans if span.type not in self.unscored_types)
                predictions.append(tags_of(scored, len(references[-1])))
        return predictions, references

    def _metrics(self, outputs: Any) -> dict[str, float]:
        scores = self.scores(outputs.predictions, outputs.label_ids)
        by_type = {f"f1_{name}": row["f1"] for name, row in scores["types"].items()}
        return {name: scores[name] for name in ("precision", "recall", "f1")} | by_type
