"""`mvpn export`: the detector, the backbone, the caption encoder and the prompted encoder as ONNX graphs."""

import json
import logging
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import torch
from safetensors.torch import save_file

from ...corpora.corpus import Corpus
from ...hub.folder import ModelFolder
from ...hub.repository import write_repository
from ...loading.runtime import CLASSIFIER_FILE, GRAPHS, data_path, graph_path, names_path
from ...loading.tagger import load
from ...pipeline_mvpn import MVPNPipeline
from ...vision.pictures import Picture
from . import networks, samples
from .convolutions import has_trunk, quantize_convolutions
from .quantization import quantize_linear_layers
from .tracing import Network, quietly, trace, write_graph

logger = logging.getLogger("mvpn")


def export_model(
    source: str,
    output_dir: Path,
    int8: bool = False,
    calibration: Corpus | None = None,
    overwrite: bool = False,
    explain: bool = False,
) -> None:
    """Write a folder that `mvpn.load` runs on ONNX Runtime. A captioner and CLIP stay in PyTorch.

    Args:
        source: The model's folder or Hub id.
        output_dir: The export's own folder.
        int8: Quantise the linear layers and the convolutions.
        calibration: Posts whose pictures set the int8 ranges of the convolutions.
        overwrite: Replace an export that `output_dir` holds.
        explain: Keep the gates and the attention on the pictures, which every post then pays for.

    Example:
        export_model("runs/my-model", Path("runs/my-export"), int8=True, calibration=Corpus("my-data"))
    """
    if any(output_dir.glob("model*.safetensors")):
        raise FileExistsError(f"{output_dir} holds a PyTorch model. An export needs a folder of its own.")
    output = ModelFolder(output_dir)
    with output.reserved(overwrite, also=_file_names()):
        tagger = load(source, device="cpu", dtype=torch.float32)
        config = tagger.model.config
        if config.onnx:
            raise ValueError(f"{source} is an export already.")
        scenes = tagger.processor.scenes
        sees = config.use_pixels or "detector" in scenes.parts_in_use()
        pictures = samples.calibration_pictures(calibration, scenes.side) if int8 and sees else []

        with output.writing() as draft, quietly(), torch.no_grad():
            tagger.processor.save_pretrained(draft.path)
            for network, inputs in _networks(tagger, pictures, explain):
                logger.info(f"Exporting the {network.name} graph.")
                path = graph_path(draft.path, network.name)
                if int8:
                    _write_int8(network, inputs, path)
                else:
                    write_graph(trace(network), path)
            _write_the_rest(tagger, draft.path, int8)
    logger.info(f"Wrote the {config.onnx} export to {output.path}.")


def _file_names() -> list[str]:
    """The files that an export may have beyond those of any model."""
    graphs = [graph_path(Path(), name) for name in GRAPHS]
    paths = [*graphs, *map(data_path, graphs), names_path(graph_path(Path(), "detector"))]
    return [CLASSIFIER_FILE, *(path.as_posix() for path in paths)]


def _networks(
    tagger: MVPNPipeline, pictures: list[Picture], explain: bool
) -> Iterator[tuple[Network, Iterator[samples.Sample]]]:
    """Each network that this model uses, with samples of its input. They are only made if they are read."""
    model, processor, config = tagger.model, tagger.processor, tagger.model.config
    yield networks.fusion_network(model, explain), samples.fusion_samples(processor.tokenizer, config)
    if config.layout.captions:
        tokenizer = processor.caption_tokenizer or processor.tokenizer
        yield networks.caption_network(model), samples.caption_samples(tokenizer, config)
    if model.pyramid is not None:
        pyramid = networks.pyramid_network(model.pyramid, config.image_size)
        yield pyramid, samples.pyramid_samples(pictures, config)
    if detector := processor.scenes.detector_in_use():
        yield networks.detector_network(detector), samples.detector_samples(pictures, detector)


def _write_int8(network: Network, inputs: Iterator[samples.Sample], path: Path) -> None:
    graph, first = trace(network), next(inputs)
    quantize_linear_layers(graph, network, first)
    write_graph(graph, path)
    if network.name in ("pyramid", "detector") and has_trunk(graph):
        quantize_convolutions(path, chain([first], inputs))


def _write_the_rest(tagger: MVPNPipeline, folder: Path, int8: bool) -> None:
    """The classifier, the names of the detector's classes, the config, the card and the remote code."""
    save_file(tagger.model.classifier.state_dict(), folder / CLASSIFIER_FILE)
    if detector := tagger.processor.scenes.detector_in_use():
        _, detector_config = detector.loaded()
        names = json.dumps(detector_config.id2label)
        names_path(graph_path(folder, "detector")).write_text(names, encoding="utf-8")
    config = tagger.model.config
    config.onnx = "int8" if int8 else "fp32"
    if int8 and config.run:
        config.run |= {"validation": None, "example": None}  # They belong to the fp32 weights.
    write_repository(folder, config)
    config.save_pretrained(folder)
