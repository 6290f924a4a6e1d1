"""The model, with one file for each section of the paper's method. Shipped as remote code."""

from .model import MVPNForTokenClassification, MVPNOutput

__all__ = ["MVPNForTokenClassification", "MVPNOutput"]
