"""What `transformers.pipeline` loads in place of a repository's pipeline, once `mvpn.auto` is imported."""

from mvpn.pipeline_mvpn import MVPNPipeline

__all__ = ["MVPNPipeline"]
