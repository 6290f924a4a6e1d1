"""int8 for ONNX Runtime. Neither scheme lets a post's result depend on its batch.

Weights get 7 bits: on CPUs without VNNI, sums of products of two full 8-bit numbers overflow.
"""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
import torch
from onnxruntime import quantization
from torch import Tensor, nn

MIN_WEIGHTS = 64 * 64


class Int8Linear(nn.Module):
    """A linear layer, for export only, that scales each piece's vector by its own largest value.

    ONNX Runtime's dynamic quantisation takes one scale for a whole batch, padding included.

    Given each input channel's `typical` size, half of an outsized channel's excess moves into the weights
    (SmoothQuant; Xiao et al., 2023). A few channels of RoBERTa would otherwise set every scale.
    """

    def __init__(self, linear: nn.Linear, typical: Tensor | None = None) -> None:
        super().__init__()
        weight = linear.weight.detach().T  # (inputs, outputs)
        self.damping: Tensor | None = None
        if typical is not None:
            self.damping = (typical / typical.median().clamp(min=1e-12)).clamp(min=1).rsqrt()
            weight = weight / self.damping[:, None]
        self.scales = nn.Parameter(weight.abs().amax(0).clamp(min=1e-12) / 63, requires_grad=False)
        self.weight = nn.Buffer((weight / self.scales).round().to(torch.int8).contiguous())
        self.one, self.zero = nn.Buffer(torch.tensor(1.0)), nn.Buffer(torch.tensor(128, dtype=torch.uint8))
        self.bias = linear.bias

    def forward(self, values: Tensor) -> Tensor:
        symbolic: Any = torch.onnx.ops.symbolic
        values = values if self.damping is None else values * self.damping
        scale = values.abs().amax(-1, keepdim=True).clamp(min=1e-12) / 127
        inputs = (values * scale.reciprocal(), self.one, self.zero)
        quantized = symbolic("QuantizeLinear", inputs, dtype=torch.uint8, shape=values.shape)
        product = symbolic(
            "com.microsoft::MatMulIntegerToFloat",
            (quantized, self.weight, self.one, self.scales, self.zero),
            dtype=torch.float32,
            shape=(*values.shape[:-1], len(self.scales)),
            version=1,
        )
        return product * scale if self.bias is None else product * scale + self.bias


def quantize_linear_layers(
    module: nn.Module, keep: Iterable[str], sample: Mapping[str, Tensor] | None = None
) -> None:
    """Swap in `Int8Linear`, except for small layers and under the names in `keep`.

    `sample` is an input of `module`. It shows which channels are outsized, which hardly depends on the text.
    """
    layers = {
        name: layer
        for name, layer in module.named_modules()
        if isinstance(layer, nn.Linear)
        and layer.weight.numel() >= MIN_WEIGHTS
        and set(keep).isdisjoint(name.split("."))
    }
    typical: dict[nn.Module, Tensor] = {}

    def measure(layer: Any, inputs: tuple[Tensor, ...]) -> None:
        if layer.in_features <= layer.out_features:  # Damping a wide input costs more time than it gains.
            typical[layer] = inputs[0].flatten(0, -2).square().mean(0).sqrt()

    if sample is not None:
        for name, layer in layers.items():
            if ".encoder." in name:
                layer.register_forward_pre_hook(measure)
        module(**sample)
    for name, layer in layers.items():
        module.set_submodule(name, Int8Linear(layer, typical.get(layer)))


class _Feed(quantization.CalibrationDataReader):
    def __init__(self, batches: Iterable[dict[str, Tensor]]) -> None:
        self.batches: Iterator[dict[str, Tensor]] = iter(batches)

    def get_next(self) -> dict[str, Any] | None:
        batch = next(self.batches, None)
        return batch and {name: values.contiguous().numpy() for name, values in batch.items()}


def quantize_convolutions(path: Path, batches: Iterable[dict[str, Tensor]]) -> None:
    """Give a graph's convolutional trunk fixed int8 scales, from the ranges that `batches` produce."""
    with tempfile.TemporaryDirectory() as folder:
        # Basic optimisation folds each BatchNorm into its convolution.
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = folded = str(Path(folder, "folded.onnx"))
        onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

        trunk = []
        maps: set[str] = set()
        for node in onnx.load(folded).graph.node:
            if node.op_type == "Conv" or (
                node.op_type in ("Add", "Relu", "MaxPool") and maps >= set(node.input)
            ):
                trunk.append(node.name)
                maps.update(node.output)
        quantization.quantize_static(
            folded,
            path,
            _Feed(batches),
            nodes_to_quantize=trunk,
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            extra_options={"CalibMovingAverage": True, "CalibMovingAverageConstant": 0.1},
        )
