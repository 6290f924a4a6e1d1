"""Runs an ONNX export. Sessions take the place of four networks; everything around them stays the same."""

import json
import os
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnxruntime
import torch
from huggingface_hub import snapshot_download
from safetensors.torch import load_file
from torch import Tensor, nn
from transformers import PreTrainedModel

from ..configuration_mvpn import MVPNConfig
from ..modeling_mvpn import MVPNForTokenClassification
from ..modeling_mvpn.classifier import Classifier
from ..modeling_mvpn.feature_filter import filter_factor
from ..pipeline_mvpn import MVPNPipeline
from ..processing_mvpn import MVPNProcessor
from ..vision.decoding import in_threads
from ..vision.detector import Detector

CLASSIFIER_FILE = "classifier.safetensors"
GRAPHS = ("captions", "detector", "fusion", "pyramid")
# On a CPU, this fused operator takes several times as long as the Add and the norm that it replaces.
SLOW_FUSIONS = ["SkipLayerNormFusion"]


def graph_path(folder: Path, name: str) -> Path:
    return folder / "onnx" / f"{name}.onnx"


def data_path(graph: Path) -> Path:
    """Where a large graph keeps its weights."""
    return graph.with_name(f"{graph.name}.data")


def names_path(graph: Path) -> Path:
    """Where the detector's graph keeps the names of its classes."""
    return graph.with_suffix(".json")


class Graph(nn.Module):
    """An ONNX file, called like the module that it was exported from."""

    def __init__(self, path: Path, threads: int | None = None) -> None:
        super().__init__()
        if not path.is_file():
            raise FileNotFoundError(f"The export is incomplete: {path} is missing.")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or torch.get_num_threads()
        # Several sessions take turns, and one that spins while idle would slow the one at work.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # In the Hub's cache a large graph's data is a link into another folder, which ONNX Runtime refuses.
        if (data := data_path(path)).is_symlink():
            self.data = np.memmap(data, mode="r")
            options.add_external_initializers_from_files_in_memory([data.name], [self.data], [self.data.size])
        self.session = onnxruntime.InferenceSession(
            path, options, providers=["CPUExecutionProvider"], disabled_optimizers=SLOW_FUSIONS
        )
        # Each input's axes: a size where that is fixed, and a name where it varies.
        self.inputs: dict[str, list[int | str]] = {
            node.name: node.shape for node in self.session.get_inputs()
        }
        self.outputs: list[str] = [node.name for node in self.session.get_outputs()]

    def run(self, inputs: dict[str, Tensor], outputs: list[str]) -> dict[str, Tensor]:
        arrays = self.session.run(outputs, {name: inputs[name].contiguous().numpy() for name in self.inputs})
        return dict(zip(outputs, map(torch.from_numpy, arrays), strict=True))

    def forward(self, *inputs: Any) -> Any:
        outputs = tuple(self.run(dict(zip(self.inputs, inputs, strict=True)), self.outputs).values())
        return outputs if len(outputs) > 1 else outputs[0]


class PictureGraph(Graph):
    """A graph that takes one picture at a time, called with any number.

    Each picture gets a thread. One picture's layers are too small to keep several threads busy.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path, threads=1)

    def run(self, inputs: dict[str, Tensor], outputs: list[str]) -> dict[str, Tensor]:
        rows = range(len(inputs["pixel_values"]))
        pictures = [{name: values[row : row + 1] for name, values in inputs.items()} for row in rows]
        results = in_threads(partial(super().run, outputs=outputs), pictures)
        return {name: torch.cat([result[name] for result in results]) for name in outputs}


class FusionGraph(Graph):
    """The graph that stands for `Fusion`."""

    def __init__(self, path: Path, config: MVPNConfig) -> None:
        super().__init__(path)
        self.config = config

    def forward(self, *inputs: Any) -> dict[str, Tensor]:
        input_ids, attention_mask, features, explain = inputs
        if self.config.layout.prompted and len(self.inputs.get("relevance", ())) < 2:
            features = self._for_format_1(features)
        named = {"input_ids": input_ids, "attention_mask": attention_mask} | features
        return self.run(named, self.outputs if explain else ["hidden"])

    def _for_format_1(self, features: dict[str, Tensor]) -> dict[str, Tensor]:
        """A format-1 graph takes one relevance a post, not one a slot, and may have room for one slot only.

        It can take several pictures if the filter treats alike all those that it lets through.
        """
        relevance = features["relevance"]  # (batch, slots)
        factor = filter_factor(relevance, self.config)
        masks = {name: mask & (factor > 0) for name, mask in features.items() if name.endswith("_mask")}
        present = torch.stack(list(masks.values())).any(0)
        is_uneven = (present & (factor != factor.where(present, 0).amax(1, keepdim=True))).any()
        has_one_slot = any(self.inputs[name][1] == 1 for name in masks)
        if is_uneven or (has_one_slot and relevance.shape[1] > 1):
            raise ValueError(
                "This export is of an older format, which cannot weigh this post's several pictures. "
                "Run `mvpn export` again."
            )
        return features | masks | {"relevance": relevance.where(present, 0).amax(1)}


@dataclass
class ExportedDetector(Detector):
    """A detector whose `id` is the path of its graph."""

    def load(self, source: str, revision: str | None) -> tuple[Any, ...]:
        names = json.loads(names_path(Path(source)).read_text(encoding="utf-8"))
        config = SimpleNamespace(id2label={int(key): name for key, name in names.items()})
        return PictureGraph(Path(source)), config


class ExportedModel(MVPNForTokenClassification):
    """The model, with graphs for its networks. The classifier stays in PyTorch."""

    def __init__(self, config: MVPNConfig, folder: Path) -> None:
        PreTrainedModel.__init__(self, config)
        self.pyramid = PictureGraph(graph_path(folder, "pyramid")) if config.use_pixels else None
        self.caption_encoder = Graph(graph_path(folder, "captions")) if config.layout.captions else None
        self.fusion = FusionGraph(graph_path(folder, "fusion"), config)
        self.lacks_evidence = config.layout.prompted and "gates" not in self.fusion.outputs
        self.classifier = Classifier(config.text_config.hidden_size, config.labels, 0.0)
        self.classifier.load_state_dict(load_file(folder / CLASSIFIER_FILE))

    def save_pretrained(self, *args: Any, **kwargs: Any) -> None:
        raise ValueError("An export cannot be saved again. Copy its folder, or upload it with `mvpn push`.")


def load_export(
    source: str, config: MVPNConfig, processor: MVPNProcessor, **hub_options: Any
) -> MVPNPipeline:
    """Exports run on the CPU."""
    config.name_or_path = source
    subfolder = hub_options.pop("subfolder", "")
    if not os.path.isdir(source):
        source = snapshot_download(source, allow_patterns=["*onnx/*", f"*{CLASSIFIER_FILE}"], **hub_options)
    folder = Path(source, subfolder).absolute()
    if detector := processor.scenes.detector_in_use():
        settings: Any = asdict(detector) | {"id": str(graph_path(folder, "detector")), "bundled": False}
        processor.scenes.detector = ExportedDetector(**settings)
    return MVPNPipeline(ExportedModel(config, folder), processor=processor, device="cpu")
