"""Writes api.md from the docstrings of the public API: python docs/write_api.py"""

import inspect
import re
import textwrap
from dataclasses import fields, is_dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

PAGE = Path(__file__).with_name("api.md")

# Each public name with its public methods. An example may use what an earlier one imported or made.
PUBLIC = {
    "mvpn.load": "",
    "mvpn.MVPNPipeline": "__call__ answer switch_off save_pretrained push_to_hub",
    "mvpn.MVPNProcessor": "from_pretrained __call__ precompute collator to save_pretrained",
    "mvpn.MVPNForTokenClassification": (
        "from_pretrained forward decode set_labels parameter_groups save_pretrained push_to_hub"
    ),
    "mvpn.MVPNConfig": "",
    "mvpn.corpora.corpus.Corpus": "posts dataset",
    "mvpn.corpora.options.DataOptions": "",
    "mvpn.training.cache.FeatureCache": "rows",
    "mvpn.training.trainer.MVPNTrainer": "push_to_hub",
}

OPENING = """\
# The Python API

`help(mvpn.load)`, and the same for any name here, describes each argument and the result.
The examples go on from these lines:

```python
import torch

import mvpn

tagger = mvpn.load("runs/my-model", device="cpu")
model, processor = tagger.model, tagger.processor
```"""


def sections_of(item: Any) -> dict[str, str]:
    """A docstring's sections by title. The text before the first has the title ""."""
    parts = re.split(r"^(\w+):\n", inspect.cleandoc(item.__doc__ or ""), flags=re.MULTILINE)
    pairs = zip(["", *parts[1::2]], parts[::2], strict=True)
    return {title: textwrap.dedent(body).strip() for title, body in pairs}


def entries_of(section: str) -> dict[str, str]:
    """The `name: description` entries of a section. An indented line continues its entry."""
    lines = re.sub(r"\n +", " ", section).splitlines()
    return {names: description for names, _, description in (line.partition(": ") for line in lines)}


def arguments_of(item: Any) -> dict[str, str]:
    """The described arguments. A dataclass whose fields are flags has their help."""
    flags = [field for field in fields(item) if "help" in field.metadata] if is_dataclass(item) else []
    helps = {field.name: field.metadata["help"] for field in flags}
    return helps | entries_of(sections_of(item).get("Args", ""))


def parameters_of(name: str, item: Any) -> list[inspect.Parameter]:
    """The parameters that a caller can use, without their types."""
    parameters = inspect.signature(item).parameters.values()
    is_method = name not in PUBLIC and inspect.isfunction(item)
    usable = [parameter for parameter in list(parameters)[is_method:] if parameter.name != "_"]
    return [parameter.replace(annotation=parameter.empty) for parameter in usable]


def public_items() -> dict[str, Any]:
    """By dotted name, in the order of the page."""
    items = {}
    for name, methods in PUBLIC.items():
        items[name] = owner = resolve_name(name)
        items |= {f"{name}.{method}": getattr(owner, method) for method in methods.split()}
    return items


def render_item(name: str, item: Any) -> str:
    sections = sections_of(item)
    heading = f"## {name.split('.')[-1]}" if name in PUBLIC else f"### {'.'.join(name.split('.')[-2:])}"
    parameters = "**settings" if is_dataclass(item) else ", ".join(map(str, parameters_of(name, item)))
    parts = [heading.replace("__", r"\_\_"), f"`{name}({parameters})`", sections[""]]
    return "\n\n".join(filter(None, [*parts, f"```python\n{sections['Example']}\n```"]))


def render() -> str:
    return "\n\n".join([OPENING, *(render_item(*pair) for pair in public_items().items())]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
