"""int8 for a graph's convolutional trunk. Its scales are fixed at export, so no picture affects another."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir
import onnxruntime
from onnxruntime import quantization

from .samples import Sample


def has_trunk(model: ir.Model) -> bool:
    """A vision transformer's one convolution, which embeds its patches, is not worth quantising."""
    return sum(node.op_type == "Conv" for node in model.graph) > 1


def quantize_convolutions(path: Path, samples: Iterable[Sample]) -> None:
    """Rewrite the graph at `path`, with the ranges that `samples` produce in it."""
    with tempfile.TemporaryDirectory() as folder:
        # Basic optimisation folds each BatchNorm into its convolution.
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = folded = str(Path(folder, "folded.onnx"))
        onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        quantization.quantize_static(
            folded,
            path,
            _Feed(samples),
            nodes_to_quantize=_trunk(onnx.load(folded).graph),
            op_types_to_quantize=["Conv", "Add", "Relu", "MaxPool"],
            per_channel=True,
            reduce_range=True,  # 7-bit weights, as in the linear layers.
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            extra_options={"CalibMovingAverage": True, "CalibMovingAverageConstant": 0.1},
        )


def _trunk(graph: onnx.GraphProto) -> list[str]:
    """The names of the convolutions, and of the nodes that only join and pool their maps."""
    names = []
    maps: set[str] = set()
    for node in graph.node:
        if node.op_type == "Conv" or (node.op_type in ("Add", "Relu", "MaxPool") and maps >= set(node.input)):
            names.append(node.name)
            maps.update(node.output)
    return names


class _Feed(quantization.CalibrationDataReader):
    """Hands the samples to ONNX Runtime's calibration."""

    def __init__(self, samples: Iterable[Sample]) -> None:
        self.samples = iter(samples)

    def get_next(self) -> dict[str, np.ndarray] | None:
        sample = next(self.samples, None)
        if sample is None:
            return None
        return {name: values.contiguous().numpy() for name, values in sample.items()}
