"""Replays the forward and backward pass as CUDA graphs. Launching its small kernels one by one takes a GPU
several times longer than running them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ..inputs.rows import FEATURES, NO_LABEL, Batch

MAX_GRAPHS = 24
# What pads each input whose last axis is pieces or words. Other inputs keep their size.
PIECE_PADDING = {"input_ids": 0, "attention_mask": 0, "segment_ids": 0}
WORD_PADDING = {"word_starts": 0, "word_echoes": 0, "word_mask": 0, "begins_line": 0, "labels": NO_LABEL}
CAPTION_PADDING = {name: FEATURES[name][1] for name in ("caption_ids", "caption_slots")}


def padded_length(length: int) -> int:
    """The next of 32, 48, 64, 96, 128, 192, ..."""
    power = 2 ** max(length - 1, 31).bit_length()
    return power * 3 // 4 if 32 < length <= power * 3 // 4 else power


def in_few_shapes(batch: Batch, window: int) -> Batch:
    """Pad a batch that fits the window to one of a few shapes."""
    padded = dict(batch)
    for padding in (PIECE_PADDING, WORD_PADDING, CAPTION_PADDING):
        for name in padding.keys() & batch.keys():
            length = batch[name].shape[-1]
            extra = max(min(padded_length(length), window) - length, 0)
            padded[name] = pad(batch[name], (0, extra), value=padding[name])
    return padded


@dataclass
class Recording:
    """A graph, with the tensors that it reads and writes."""

    graph: torch.cuda.CUDAGraph
    inputs: Batch
    loss: Tensor


class Replayer:
    """Computes a batch's loss and gradients. Each shape of batch is recorded once, and then replayed."""

    def __init__(self, loss_of: Callable[[Batch], Tensor], weights: Sequence[nn.Parameter]) -> None:
        self.loss_of, self.weights = loss_of, weights
        self.gradients = [torch.zeros_like(weight) for weight in weights]  # Every graph writes here.
        self.recordings: dict[Any, Recording] = {}
        self.pool = torch.cuda.graph_pool_handle()
        self.stream = torch.cuda.Stream()

    def __call__(self, batch: Batch) -> Tensor:
        shapes = tuple((name, values.shape) for name, values in sorted(batch.items()))
        if recording := self.recordings.get(shapes):
            for name, values in batch.items():
                recording.inputs[name].copy_(values, non_blocking=True)
            recording.graph.replay()
            loss = recording.loss.clone()
        else:
            loss = self._run_and_record(batch, shapes)
        for weight, gradient in zip(self.weights, self.gradients, strict=True):
            weight.grad = gradient
        return loss

    def _run_and_record(self, batch: Batch, shapes: Any) -> Tensor:
        """The real run also warms up the libraries for these shapes, which a recording needs."""
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            loss = self._run(batch)
        torch.cuda.current_stream().wait_stream(self.stream)
        if len(self.recordings) < MAX_GRAPHS:
            graph, inputs = torch.cuda.CUDAGraph(), {name: values.clone() for name, values in batch.items()}
            # A data loader's thread may pin memory meanwhile.
            with torch.cuda.graph(graph, self.pool, self.stream, capture_error_mode="thread_local"):
                self.recordings[shapes] = Recording(graph, inputs, self._run(inputs))
        return loss

    def _run(self, batch: Batch) -> Tensor:
        loss = self.loss_of(batch)
        torch._foreach_copy_(self.gradients, torch.autograd.grad(loss, self.weights, materialize_grads=True))
        return loss.detach()
