"""Recognises what MVPN wrote in checkpoint format 1, which has no manifest and no mark in its card."""

import ast
import re
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from huggingface_hub import ModelCard
from jinja2.sandbox import SandboxedEnvironment

from ..inputs.tags import types_of
from .location import Location

GITIGNORE = (
    "/training_args.bin\n/trainer_state.json\n/*.pt\n/*.pth\n/checkpoint-*\n/runs\n/*.log\n"
    "/*.jsonl\n/*.csv\n/*.tsv\n/*.parquet\n/*.arrow\n"
)

_TOKENIZER = ("tokenizer.json", "tokenizer_config.json", "chat_template.jinja")
_GRAPHS = ("captions", "detector", "fusion", "pyramid")
_PART_FILE = re.compile(r".*/(\w*config\.json|tokenizer\.json|special_tokens_map\.json|.*\.safetensors.*)")
_CARD_KEYS = {
    "base_model",
    "library_name",
    "license",
    "model-index",
    "model_name",
    "pipeline_tag",
    "tags",
    "widget",
}
_CARD_TAGS = ["mvpn", "named-entity-recognition", "multimodal", "custom_code"]


def listed_files(source: Location) -> list[str]:
    """The names that the folder's code, processor and export may have."""
    names = []
    # Each entry file names every other module in an import.
    if entry := source.text("configuration_mvpn.py"):
        modules = re.findall(r"from \.(\w+) import __doc__", entry)
        names += [f"{module}.py" for module in modules]
        names += ["configuration_mvpn.py", "handler.py", "requirements.txt"] if modules else []
    processor = source.values("processor_config.json")
    if processor.get("processor_class") == "MVPNProcessor":
        names += ["processor_config.json", *_TOKENIZER, *(f"caption_tokenizer/{name}" for name in _TOKENIZER)]
        for part in processor["parts"].values():
            if part["bundled"]:
                names += filter(_PART_FILE.fullmatch, source.names_in(part["id"]))
    config = source.values("config.json")
    if config.get("model_type") == "mvpn" and config.get("onnx"):
        names += ["classifier.safetensors", "onnx/detector.json"]
        names += [f"onnx/{graph}.onnx{ending}" for graph in _GRAPHS for ending in ("", ".data")]
    return names


def wrote_card(source: Location, text: str, plain: Callable[[Any], str]) -> bool:
    """Whether `text` is what the template that was saved with the model gives for its config."""
    config, assets = source.values("config.json"), source.text("hub_assets.py")
    summary = re.search(r"fusion network\.\n\n(.*)\n", text)
    repo = re.search(r'(?:model=|mvpn\.load\()"(.*?)"', text)
    if not (assets and summary and repo and config.get("format_version") == 1):
        return False
    run = config.get("run") or {}
    layout = SimpleNamespace(visual="the help of its picture" in text, summary=lambda: summary[1])
    try:
        card = ModelCard(text)
        template = ast.literal_eval(assets.partition("ASSETS = ")[2])["model_card.md"]
        expected = (
            SandboxedEnvironment()
            .from_string(template.partition("\n---\n")[2])
            .render(
                config=SimpleNamespace(**{"min_score": 0.0} | config, layout=layout),
                run=run,
                repo=repo[1],
                types=types_of(config["id2label"].values()),
                plain=plain,
            )
        )
    except Exception:  # Whatever cannot be read as such a card is its owner's.
        return False
    metadata = card.data.to_dict()
    return (
        card.text.strip() == expected.strip()
        and metadata.keys() <= _CARD_KEYS
        and metadata.get("tags") == _CARD_TAGS
        and all(metadata.get(name) == run.get(name) for name in ("license", "base_model"))
    )
