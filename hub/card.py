"""Fills model_card.md from a model and the record of its training run."""

import hashlib
import re
from typing import Any

from huggingface_hub import EvalResult, ModelCard, ModelCardData

from ..inputs.tags import types_of
from .assets import ASSETS

WIDGET = ["Mickey is home after a week in Lisbon", "Ada Lovelace joins the Royal Society"]


def head_digest(model: Any) -> str:
    """Identifies the trained weights: any further training changes the classifier."""
    weight = model.classifier.linear.weight.detach().float().cpu()
    return hashlib.sha256(weight.numpy().tobytes()).hexdigest()[:16]


def plain(text: Any) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"[\\`*_\[\]<>&|#!~$]", lambda mark: f"&#{ord(mark[0])};", " ".join(str(text).split()))


def render_card(config: Any, repo_id: str | None = None) -> str:
    run = config.run or {}
    scores = run.get("validation")
    results = [
        EvalResult(
            task_type="token-classification",
            dataset_type=run["data"],
            dataset_name=run["data"],
            dataset_split="validation",
            metric_type=name,
            metric_value=round(scores[name], 4),
        )
        for name in ("precision", "recall", "f1")
        if scores
    ]
    metadata = ModelCardData(
        library_name="transformers",
        pipeline_tag="token-classification",
        tags=["mvpn", "named-entity-recognition", "multimodal", "custom_code"],
        base_model=run.get("base_model"),
        license=run.get("license"),
        widget=[{"text": text} for text in WIDGET],
        model_name=repo_id.split("/")[-1] if repo_id else "MVPN",
        eval_results=results or None,
    )
    card = ModelCard.from_template(
        metadata,
        template_str=ASSETS["model_card.md"],
        config=config,
        run=run,
        repo=repo_id or "path/or/hub-id",
        types=types_of(config.labels),
        plain=plain,
    )
    return str(card)
