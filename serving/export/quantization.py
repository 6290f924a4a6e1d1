"""int8 for a graph's linear layers. Each piece's vector is scaled by its own largest value.

ONNX Runtime's dynamic quantisation takes one scale for a whole batch, padding included, so a post's result
would depend on its batch.

Weights get 7 bits: on CPUs without VNNI, sums of products of two full 8-bit numbers overflow.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from .samples import Sample
from .tracing import Network, weight_name

Float32s = NDArray[np.float32]

MIN_WEIGHTS = 64 * 64
# Layers that cost little and decide much.
KEPT_IN_FP32 = {"gate", "aggregation", "class_labels_classifier", "bbox_predictor"}
LARGEST_WEIGHT, LARGEST_INPUT, INPUT_ZERO = 63, 127, 128
TINY = 1e-12


def quantize_linear_layers(model: ir.Model, network: Network, sample: Sample) -> None:
    """Rewrite the large linear layers in the freshly traced graph of `network`."""
    layers = {
        weight_name(name): layer
        for name, layer in network.module.named_modules()
        if isinstance(layer, nn.Linear)
        and layer.weight.numel() >= MIN_WEIGHTS
        and KEPT_IN_FP32.isdisjoint(name.split("."))
    }
    dampings = _dampings(network, sample)
    writer = _Writer(model.graph)
    # Layers with the same input, such as an attention's three projections, share its quantisation.
    quantized: dict[ir.Value, _Rows] = {}
    for node, values, name in list(_products(model.graph)):
        if layer := layers.get(name):
            if values not in quantized:
                quantized[values] = writer.quantize_rows(values, layer.in_features, dampings.get(layer))
            product = writer.multiply(quantized[values], layer.weight.detach().numpy().T)
            writer.replace(node, product)
    model.graph.opset_imports["com.microsoft"] = 1


def _products(graph: ir.Graph) -> Iterator[tuple[ir.Node, ir.Value, str]]:
    """A linear layer is traced as MatMul(input, Transpose(weight)). Gives node, input and weight name."""
    for node in graph:
        if node.op_type == "MatMul":
            values, factor = node.inputs
            source = factor.producer() if factor else None
            if values and source and source.op_type == "Transpose" and (weight := source.inputs[0]):
                yield node, values, weight.name or ""


def _dampings(network: Network, sample: Sample) -> dict[nn.Module, Float32s]:
    """For each linear layer, factors that move half of each outsized input channel's excess into its weights.

    This is SmoothQuant (Xiao et al., 2023). A few channels of RoBERTa would otherwise set every scale. Which
    they are hardly depends on the input, so one sample shows them.
    """
    dampings: dict[nn.Module, Float32s] = {}

    def measure(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        typical = inputs[0].flatten(0, -2).square().mean(0).sqrt()
        dampings[layer] = (typical / typical.median().clamp(min=TINY)).clamp(min=1).rsqrt().numpy()

    hooks = [
        layer.register_forward_pre_hook(measure)
        for name, layer in network.module.named_modules()
        if isinstance(layer, nn.Linear)
        and layer.in_features <= layer.out_features  # Damping a wide input costs more time than it gains.
        and "keys_values" not in name  # The sample has no picture, and so says nothing of the prompts.
    ]
    with torch.no_grad():
        network.module(*(sample[name] for name in network.inputs))
    for hook in hooks:
        hook.remove()
    return dampings


@dataclass(frozen=True)
class _Rows:
    """Quantised vectors: (bytes - INPUT_ZERO) * scales is about the input times its damping."""

    bytes: ir.Value  # (..., width)
    scales: ir.Value  # (..., 1)
    damping: Float32s | None  # (width,)


class _Writer:
    """Makes the nodes of an int8 layer, and puts them in a graph."""

    def __init__(self, graph: ir.Graph) -> None:
        self.graph = graph
        self.pending: list[ir.Node] = []

    def quantize_rows(self, values: ir.Value, width: int, damping: Float32s | None) -> _Rows:
        if damping is not None:
            values = self._node("Mul", values, damping)
        largest = self._node("ReduceMax", self._node("Abs", values), np.array([-1], np.int64))
        scales = self._node("Div", self._node("Add", largest, np.float32(TINY)), np.float32(LARGEST_INPUT))
        zeros = self._node("Expand", np.uint8(INPUT_ZERO), self._node("Shape", scales))
        rows = self._node("QuantizeLinear", values, scales, zeros, axis=-1, block_size=width)
        return _Rows(rows, scales, damping)

    def multiply(self, rows: _Rows, weight: Float32s) -> ir.Value:
        """`rows` times `weight` (inputs, outputs), which gets one scale for each output."""
        if rows.damping is not None:
            weight = weight / rows.damping[:, None]
        scales = np.maximum(np.abs(weight).max(0), TINY) / LARGEST_WEIGHT
        rounded = np.rint(weight / scales).astype(np.int8, order="C")
        inputs = (rows.bytes, rounded, np.float32(1), scales, np.uint8(INPUT_ZERO))
        product = self._node("MatMulIntegerToFloat", *inputs, domain="com.microsoft")
        return self._node("Mul", product, rows.scales)

    def replace(self, node: ir.Node, result: ir.Value) -> None:
        """Put the nodes made so far in the place of `node`."""
        ir.convenience.replace_nodes_and_values(
            self.graph, node, [node], self.pending, node.outputs, [result]
        )
        self.pending = []

    def _node(
        self, op_type: str, *inputs: ir.Value | np.ndarray | np.generic, domain: str = "", **attributes: int
    ) -> ir.Value:
        values = [item if isinstance(item, ir.Value) else self._constant(item) for item in inputs]
        self.pending.append(ir.node(op_type, values, attributes, domain=domain))
        return self.pending[-1].outputs[0]

    def _constant(self, array: np.ndarray | np.generic) -> ir.Value:
        tensor = ir.tensor(np.asarray(array), name=f"int8.{len(self.graph.initializers)}")
        value = ir.val(tensor.name, tensor.dtype, np.shape(array), const_value=tensor)
        self.graph.register_initializer(value)
        return value
