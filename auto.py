"""Registers the installed classes with transformers' Auto classes."""

from pathlib import Path

from transformers import AutoConfig, AutoModel, AutoModelForTokenClassification, AutoProcessor

from .configuration_mvpn import MVPNConfig, Pipelines
from .modeling_mvpn import MVPNForTokenClassification
from .pipeline_mvpn import MVPNPipeline
from .processing_mvpn import MVPNProcessor

__all__ = ["MVPNConfig", "MVPNForTokenClassification", "MVPNPipeline", "MVPNProcessor"]

AutoConfig.register(MVPNConfig.model_type, MVPNConfig, exist_ok=True)
AutoModel.register(MVPNConfig, MVPNForTokenClassification, exist_ok=True)
AutoModelForTokenClassification.register(MVPNConfig, MVPNForTokenClassification, exist_ok=True)
AutoProcessor.register(MVPNConfig, MVPNProcessor, exist_ok=True)

# transformers has no registry for a model's own pipeline. It only loads one by `FOLDER--module.Class`.
_FOLDER = str(Path(__file__).with_name("loading"))
if "--" not in _FOLDER:
    Pipelines.installed = {"impl": f"{_FOLDER}--installed_pipeline.MVPNPipeline"}
