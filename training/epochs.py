"""What happens between epochs: the log, the best weights, early stopping, and when to write a checkpoint."""

import logging
import math
import time
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save
from torch import Tensor, nn
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ..evaluation.progress import progress
from ..hub.files import write_atomically

logger = logging.getLogger("mvpn")

BEST_WEIGHTS = "best_weights.safetensors"
SECONDS_BETWEEN_CHECKPOINTS = 60


class EpochLog(TrainerCallback):
    """One progress bar, and one line for each validation."""

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        self.bar = progress("Training", state.max_steps, unit="step", done=state.global_step)
        self.loss: float | None = None

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        self.bar.update()

    def on_log(
        self,
        args: TrainingArguments,
        state: TrainerState,
        control: TrainerControl,
        logs: dict[str, float],
        **_: Any,
    ) -> None:
        self.loss = logs.get("loss", self.loss)
        line = f"Epoch {state.epoch:.4g} of {state.num_train_epochs}:"
        line += "" if self.loss is None else f" loss {self.loss:.3f},"
        if "eval_f1" in logs or ("loss" in logs and args.eval_strategy == "no"):
            self.bar.clear()
            logger.info(
                f"{line} validation F1 {100 * logs['eval_f1']:.2f}" if "eval_f1" in logs else line[:-1]
            )

    def on_train_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        self.bar.close()


class StopDivergence(TrainerCallback):
    """A run whose loss or weights are no longer numbers fails, before anything is saved."""

    def on_log(
        self,
        args: TrainingArguments,
        state: TrainerState,
        control: TrainerControl,
        logs: dict[str, float],
        model: nn.Module,
        **_: Any,
    ) -> None:
        losses = [logs[name] for name in ("loss", "eval_loss", "train_loss") if name in logs]
        is_last = "train_loss" in logs
        if not all(map(math.isfinite, losses)) or (
            is_last and not all(w.isfinite().all() for w in model.parameters())
        ):
            raise ValueError(
                f"Training diverged by step {state.global_step}: its loss or weights are not finite. "
                f"Use a lower learning rate than {args.learning_rate:g}."
            )


class KeepBest(TrainerCallback):
    """Ends a run with the weights of its best validation. They wait in memory, and go into each checkpoint.

    A tie goes to the later epoch, since a small validation set is often perfect early.

    Args:
        patience: Stop after this many validations in a row that fall short of the best; 0 never stops.
        resumed: The checkpoint that the run resumes from.
    """

    def __init__(self, patience: int = 0, resumed: Path | None = None) -> None:
        self.patience, self.best_epoch = patience, None
        self.weights: dict[str, Tensor] = {}
        if resumed and (resumed / BEST_WEIGHTS).exists():
            self.weights = load_file(resumed / BEST_WEIGHTS)

    def on_evaluate(
        self,
        args: TrainingArguments,
        state: TrainerState,
        control: TrainerControl,
        model: nn.Module,
        **_: Any,
    ) -> None:
        _, since = self._best(args, state)
        if since == 0:
            trained = ((name, weight) for name, weight in model.named_parameters() if weight.requires_grad)
            self.weights = {name: weight.detach().to("cpu", copy=True) for name, weight in trained}
        elif since == self.patience:
            logger.info(f"Stopping early: {since} validations in a row fell short of the best.")
            control.should_training_stop = True

    def on_save(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        # The latest weights are in the checkpoint already.
        if args.should_save and self.weights and self._best(args, state)[0]["step"] != state.global_step:
            write_atomically(
                Path(args.output_dir, f"checkpoint-{state.global_step}", BEST_WEIGHTS), save(self.weights)
            )

    def on_train_begin(
        self,
        args: TrainingArguments,
        state: TrainerState,
        control: TrainerControl,
        model: nn.Module,
        **_: Any,
    ) -> None:
        if not self.weights and any("eval_f1" in entry for entry in state.log_history):
            self.on_evaluate(args, state, control, model)

    def on_train_end(
        self,
        args: TrainingArguments,
        state: TrainerState,
        control: TrainerControl,
        model: nn.Module,
        **_: Any,
    ) -> None:
        if self.weights:
            model.load_state_dict(self.weights, strict=False)
            self.best_epoch, self.weights = self._best(args, state)[0]["epoch"], {}

    @staticmethod
    def _best(args: TrainingArguments, state: TrainerState) -> tuple[dict[str, Any], int]:
        """The best validation so far, and how many have followed it."""
        name = "eval_" + (args.metric_for_best_model or "f1").removeprefix("eval_")
        sign = -1 if args.greater_is_better is False else 1
        latest_first = [entry for entry in reversed(state.log_history) if name in entry]
        if not latest_first:
            raise ValueError(
                f"Validation gives no {name}. --metric-for-best-model takes f1 or loss, for example."
            )
        best = max(latest_first, key=lambda entry: sign * entry[name])
        return best, latest_first.index(best)


class SpareCheckpoints(TrainerCallback):
    """Skips a checkpoint within a minute of the last: it would take longer than it could save."""

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        self.last = time.monotonic()

    on_save = on_train_begin

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        is_due = time.monotonic() - self.last >= SECONDS_BETWEEN_CHECKPOINTS
        control.should_save = control.should_save and is_due and state.global_step < state.max_steps

    on_epoch_end = on_step_end
