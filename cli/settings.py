"""A flag for each setting of `DataOptions` and `Recipe`, and the way back from flags to settings."""

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Collection, Mapping
from dataclasses import Field, fields
from typing import Any, get_args

from ..corpora.options import DataOptions
from ..labelling.options import LabelOptions
from ..training.recipes import PRESETS, Recipe, make_recipe

# By the last word of a setting's name. Others are called after their type.
_PLACEHOLDERS = {
    **dict.fromkeys(["encoder", "backbone", "detector", "captioner", "clip", "from"], "MODEL"),
    **dict.fromkeys(["dropout", "share"], "SHARE"),
    **dict.fromkeys(["pieces", "window"], "PIECES"),
    **dict.fromkeys(["format", "pooling", "filter", "offsets", "env", "pictures"], "NAME"),
    "column": "COLUMN",
    "images": "FOLDER",
    "captions": "FILE",
    "host": "HOSTS",
    "names": "TAGS",
    "types": "TYPES",
    "map": "OLD=NEW,...",
    "rate": "RATE",
    "size": "PIXELS",
    "license": "ID",
    "timeout": "SECONDS",
}
_BY_TYPE = {int: "N", float: "NUMBER", str: "TEXT"}

_TRAINING_ARGUMENTS = ("num_train_epochs", "per_device_train_batch_size", "weight_decay", "warmup_steps")
# `modeling_mvpn.optimization` has the rule, and would import torch.
RATES_BY_DEPTH = {12: (1e-4, 0.85), 24: (5e-5, 0.922)}


def add_data_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("reading data")
    for item in fields(DataOptions):
        group.add_argument(_flag(item.name), **_how(item, item.metadata["help"]))


def add_label_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("requests")
    for item in fields(LabelOptions):
        default = f" [{item.default}]" if item.default else ""
        group.add_argument(_flag(item.name), **_how(item, item.metadata["help"] + default))


def add_recipe(
    parser: ArgumentParser, title: str, only: Collection[str] = (), presets: Collection[str] = PRESETS
) -> None:
    """Flags for the recipe's settings, each with the values that these presets give it."""
    group = parser.add_argument_group(title)
    recipes = {name: make_recipe(name) for name in presets}
    for item in fields(Recipe):
        if item.metadata and (not only or item.name in only):
            values = _by_preset({name: getattr(recipe, item.name) for name, recipe in recipes.items()})
            group.add_argument(_flag(item.name), **_how(item, f"{item.metadata['help']} {values}".strip()))


def training_arguments_help() -> str:
    """The presets' values of `TrainingArguments`."""
    lines = [
        "Any flag of transformers' TrainingArguments works too, such as --seed or --bf16.",
        "The presets set:",
    ]
    for name in (*_TRAINING_ARGUMENTS, "learning_rate"):
        values = {preset: make_recipe(preset).arguments.get(name, "by depth") for preset in PRESETS}
        lines.append(f"  {_flag(name)} {_by_preset(values)}")
    lines.append("By the text encoder's depth, --learning-rate and --layer-decay are:")
    lines += [f"  {rate:g} and {decay} for {depth} layers" for depth, (rate, decay) in RATES_BY_DEPTH.items()]
    return "\n".join(lines)


def given(args: Namespace, kind: type[DataOptions | LabelOptions | Recipe]) -> dict[str, Any]:
    """The settings of this kind whose flags the user gave."""
    return {item.name: getattr(args, item.name) for item in fields(kind) if hasattr(args, item.name)}


def given_for_training(args: Namespace) -> dict[str, Any]:
    """The recipe's settings, and those of `TrainingArguments`, whose flags the user gave."""
    if not args.extra:
        return given(args, Recipe)
    from transformers import HfArgumentParser, TrainingArguments

    parser = HfArgumentParser(
        TrainingArguments, prog=f"mvpn {args.command}", usage=SUPPRESS, allow_abbrev=False
    )
    for action in parser._actions:
        action.default = SUPPRESS
    return given(args, Recipe) | vars(parser.parse_args(args.extra))


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _how(item: Field[Any], described: str) -> dict[str, Any]:
    """A flag that is not given stays out of the parsed arguments."""
    how = {"default": SUPPRESS, "help": described.replace("%", "%%")}
    kind: Any = (get_args(item.type) or [item.type])[0]  # Without its `| None`.
    if kind is bool:
        return how | {"action": BooleanOptionalAction}
    placeholder = _PLACEHOLDERS.get(item.name.rpartition("_")[2], _BY_TYPE[kind])
    return how | {"type": kind, "metavar": placeholder}


def _by_preset(values: Mapping[str, Any]) -> str:
    """The usual value, then the presets that differ from it: `[4; paper: 30]`."""
    shown = {
        name: ("on" if value else "off") if isinstance(value, bool) else value
        for name, value in values.items()
    }
    usual = shown.get("base", next(iter(shown.values())))
    parts = [] if usual is None else [str(usual)]
    parts += [f"{name}: {value}" for name, value in shown.items() if value != usual]
    return f"[{'; '.join(parts)}]" if parts else ""
