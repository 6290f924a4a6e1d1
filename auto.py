"""Registers the installed classes with transformers' Auto classes, and loads a model as a pipeline."""

import os
from typing import Any

from transformers import AutoConfig, AutoModel, AutoModelForTokenClassification, AutoProcessor

from .configuration_mvpn import MVPNConfig
from .modeling_mvpn import MVPNForTokenClassification
from .pipeline_mvpn import MVPNPipeline
from .processing_mvpn import MVPNProcessor

AutoConfig.register(MVPNConfig.model_type, MVPNConfig, exist_ok=True)
AutoModel.register(MVPNConfig, MVPNForTokenClassification, exist_ok=True)
AutoModelForTokenClassification.register(MVPNConfig, MVPNForTokenClassification, exist_ok=True)
AutoProcessor.register(MVPNConfig, MVPNProcessor, exist_ok=True)


def load(
    model: str | os.PathLike[str], device: Any = None, dtype: Any = None, **hub_options: Any
) -> MVPNPipeline:
    """Load a saved model or an ONNX export, from a folder or the Hub, without running its remote code.

    `device` defaults to the first accelerator, if any. `hub_options` are `revision`, `token` and the like.
    """
    source = os.fspath(model)
    config = MVPNConfig.from_source(source, **hub_options)
    processor = MVPNProcessor.from_pretrained(source, **hub_options)
    if config.onnx:
        from .serving.runtime import load_export

        return load_export(source, config, processor, **hub_options)
    network = MVPNForTokenClassification.from_pretrained(source, dtype=dtype or "auto", **hub_options)
    return MVPNPipeline(network, processor=processor, device=device)
