"""Fills model_card.md from a model and the record of its training run, and tells an edited card."""

import json
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from huggingface_hub import EvalResult, ModelCard, ModelCardData

from ..configuration_mvpn import MVPNConfig
from .assets import ASSETS
from .files import digest
from .format_1 import wrote_card
from .location import Location
from .manifest import CARD, KEPT_CARD

EXAMPLE_TEXT = "Ada Lovelace is back in London"
WIDGET = [EXAMPLE_TEXT, "Mickey is home after a week in Lisbon"]
PAPER = "MVPN: Multi-granularity visual prompt-guided fusion network for multimodal named entity recognition"
TAGS = ["mvpn", "named-entity-recognition", "multimodal", "custom_code"]

_MARK = "<!-- MVPN rewrites this card until it is edited: {} -->"
# The Hub starts a repository with such a card when a licence is chosen for it.
_BLANK = re.compile(r"\s*(---\nlicense: \S+\n---\s*)?")


def plain(text: Any) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"[\\`*_\[\]<>&|#!~$]", lambda mark: f"&#{ord(mark[0])};", " ".join(str(text).split()))


def edited_card(source: Location) -> str | None:
    """The text of the card at `source`, if a person wrote or changed it."""
    text = source.text(CARD)
    if text is not None and _is_trainers_form(text):
        return source.text(KEPT_CARD)
    if text is None or _BLANK.fullmatch(text):
        return None
    content = text.rstrip().rpartition("\n")[0]
    is_untouched = text.strip() == _marked(content).strip() or wrote_card(source, text, plain)
    return None if is_untouched else text


def render_card(config: MVPNConfig, repo_id: str | None = None, tags: Sequence[str] = ()) -> str:
    """The card's text. Its last line holds a digest of the rest, so that any edit shows."""
    run = config.run or {}
    dataset_id, dataset_config = _dataset_id(run.get("data") or "")
    scores, labeller = run.get("validation"), run.get("agreement_with")
    base_model = run.get("base_model")
    results = [
        EvalResult(
            task_type="token-classification",
            dataset_type=dataset_id,
            dataset_config=dataset_config,
            dataset_name=run["data"],
            dataset_split="validation",
            metric_type=name,
            metric_name=f"{name}, as agreement with {labeller}" if labeller else None,
            metric_value=round(scores[name], 4),
        )
        for name in ("precision", "recall", "f1")
        if scores
    ]
    metadata = ModelCardData(
        library_name="transformers",
        pipeline_tag="token-classification",
        tags=list(dict.fromkeys([*TAGS, *tags])),
        base_model=base_model,
        language=run.get("language"),
        license="-".join((run.get("license") or "").lower().split()) or None,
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
        title=repo_id.split("/")[-1] if repo_id else "MVPN named entity tagger",
        base_url=base_model and f"https://huggingface.co/{quote(base_model)}",
        paper={"title": PAPER, "url": f"https://scholar.google.com/scholar?q={quote(PAPER)}"},
        example_text=EXAMPLE_TEXT,
        example_lines=_example_lines(run.get("example")),
        types=config.entity_types,
        plain=plain,
    )
    return _marked(str(card))


def _example_lines(entities: list[dict[str, Any]] | None) -> list[str]:
    """The example's output, as training recorded it. JSON has no line break that could end a comment."""
    if entities is None:
        return []
    return ("[" + ",\n ".join(json.dumps(entity) for entity in entities) + "]").split("\n")


def _is_trainers_form(text: str) -> bool:
    """Whether this is the stock Trainer's card, with none of its three blanks filled in."""
    return "according to the information the Trainer" in text and text.count("More information needed") == 3


def _marked(content: str) -> str:
    return f"{content.strip()}\n\n{_MARK.format(digest(content.strip()))}\n"


def _dataset_id(data: str) -> tuple[str, str | None]:
    """The Hub takes only `name` or `owner/name`, in ASCII, as a dataset's id. Its config goes apart."""
    if found := re.fullmatch(r"((?:[\w-]+/)?[\w.-]+)(?::(.+))?", data, re.ASCII):
        return found[1], found[2]
    return "-".join(re.findall(r"[\w.]+", data, re.ASCII)) or "custom", None
