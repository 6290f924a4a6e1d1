"""MVPN: multimodal named entity recognition. A post's text and picture go in, entities come out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .inputs.telemetry import switch_off_telemetry

if TYPE_CHECKING:
    from .auto import MVPNConfig, MVPNForTokenClassification, MVPNPipeline, MVPNProcessor
    from .loading.tagger import load

__version__ = "0.2.0"
__all__ = ["MVPNConfig", "MVPNForTokenClassification", "MVPNPipeline", "MVPNProcessor", "load"]

switch_off_telemetry()


def __getattr__(name: str) -> Any:
    # Lazy, so that `mvpn --help` does not import torch.
    if name in __all__:
        import_module(".hub.versions", __name__).require_transformers()
        return getattr(import_module(".loading.tagger" if name == "load" else ".auto", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
