"""Turns a PyTorch module into an ONNX graph, and writes that graph."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx_ir as ir
import torch
from onnxscript import opset23 as op
from onnxscript.optimizer import optimize
from torch import Tensor, nn

from ...loading.runtime import data_path

OPSET = 23  # The first with a fused Attention operator.
MAX_INLINE_BYTES = 1_500_000_000  # An ONNX file holds at most 2 GB, so more weights go in a file beside it.


@dataclass(frozen=True)
class Input:
    """An input of a graph: an example of it, and the axes whose size may differ from the example's."""

    example: Tensor
    varying: Sequence[int] = ()


@dataclass(frozen=True)
class Network:
    """A module that is to become the graph `name`. It takes `inputs` by position."""

    name: str
    module: nn.Module
    inputs: dict[str, Input]
    outputs: list[str]


class _Listed(nn.Module):
    """Takes a module's inputs as one list, so that their varying axes can be listed in the same way."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, inputs: list[Tensor]) -> Any:
        return self.module(*inputs)


def trace(network: Network) -> ir.Model:
    """The graph as traced. Its weights still have their shapes, and the names that `weight_name` gives."""
    inputs = network.inputs.values()
    program = torch.onnx.export(
        _Listed(network.module).eval(),
        ([item.example.clone() for item in inputs],),
        input_names=list(network.inputs),
        output_names=network.outputs,
        dynamic_shapes=([dict.fromkeys(item.varying, torch.export.Dim.DYNAMIC) for item in inputs],),
        custom_translation_table={torch.ops.aten.scaled_dot_product_attention.default: _attention},
        opset_version=OPSET,
        optimize=False,
        verbose=False,
    )
    assert program is not None
    return program.model


def weight_name(layer_name: str) -> str:
    """What a traced graph calls the weight of this layer of its network."""
    return f"module.{layer_name}.weight"


def _attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    """PyTorch's attention as one operator. ONNX Runtime wants a row of the mask for each query."""
    if attn_mask is not None:
        one: Any = op.Constant(value_ints=[1])
        attn_mask = op.Expand(attn_mask, op.Concat(op.Shape(query, start=2, end=3), one, axis=0))
    return op.Attention(query, key, value, attn_mask, scale=scale, is_causal=is_causal)[0]


def write_graph(model: ir.Model, path: Path) -> None:
    optimize(model)
    # The exporter notes each node's stack trace, with the paths of this machine.
    for node in model.graph.all_nodes():
        node.metadata_props.clear()
    model.graph.metadata_props.clear()
    weights = [value.const_value for value in model.graph.initializers.values()]
    is_large = sum(tensor.nbytes for tensor in weights if tensor is not None) > MAX_INLINE_BYTES
    path.parent.mkdir(exist_ok=True)
    # Small constants stay in the graph, since ONNX Runtime needs them to infer shapes.
    ir.save(model, path, external_data=data_path(path).name if is_large else None, size_threshold_bytes=1024)


@contextmanager
def quietly() -> Iterator[None]:
    """The exporter and the quantiser warn at length about their own internals."""
    loggers = [logging.getLogger(name) for name in ("", "torch.onnx", "onnxscript")]
    levels = [item.level for item in loggers]
    # The quantiser logs through the root logger, which would take a lasting handler if it had none.
    placeholder = logging.NullHandler()
    logging.root.addHandler(placeholder)
    try:
        for item in loggers:
            item.setLevel(logging.ERROR)
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.root.removeHandler(placeholder)
        for item, level in zip(loggers, levels, strict=True):
            item.setLevel(level)
