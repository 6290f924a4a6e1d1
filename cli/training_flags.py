"""The flags of the commands that lead up to a model."""

from argparse import ArgumentParser
from pathlib import Path

from ..training.recipes import PRESETS, VARIANTS, variant_name
from .flags import DATA, add_cache_dir, add_device, add_json, add_output_dir, add_overwrite
from .settings import add_data_options, add_recipe, training_arguments_help

_PARTS = ("text_encoder", "backbone", "caption_encoder", "detector")
_PREPARED = (
    "detector",
    "detector_size",
    "captioner",
    "clip",
    "ocr_size",
    "ocr_recogniser",
    "use_writing",
    "max_regions",
)
_PRESET_VALUES = "overriding the preset (its values are in brackets)"


def quickstart(parser: ArgumentParser) -> None:
    add_output_dir(parser, default="mvpn-quickstart")
    add_overwrite(parser)
    add_recipe(parser, "parts", _PARTS, presets=["lite"])


def inspect(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=DATA)
    add_json(parser)
    add_data_options(parser)
    add_recipe(parser, "counting the contexts that are cut", ("text_encoder", "context_pieces"), ["base"])


def prepare(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=DATA)
    parser.add_argument("--output", type=Path, required=True, metavar="FILE", help="the JSON Lines to write")
    _add_preset(parser)
    add_device(parser)
    add_cache_dir(parser)
    add_overwrite(parser)
    add_data_options(parser)
    add_recipe(parser, _PRESET_VALUES, (*_PREPARED, "relevance_filter"))


def train(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data", nargs="+", metavar="DATA", help=f"{DATA}; also what `mvpn label` or `predict` wrote"
    )
    add_output_dir(parser)
    _add_preset(parser)
    parser.add_argument("--variant", type=variant_name, choices=VARIANTS, default="full", help="an ablation")
    parser.add_argument(
        "--keep-checkpoints", action="store_true", help="keep them after the run has finished"
    )
    add_cache_dir(parser)
    add_overwrite(parser)
    add_data_options(parser)
    add_recipe(parser, _PRESET_VALUES)
    parser.epilog = training_arguments_help()


def experiment(parser: ArgumentParser) -> None:
    parser.add_argument("grid", type=Path, metavar="GRID.yaml", help="the variants, seeds and corpora")
    add_output_dir(parser)
    parser.add_argument(
        "--only", metavar="PATTERN", default="*", help="runs to do, such as 'twitter2017/*/seed-1'"
    )
    parser.add_argument(
        "--dry-run", action="store_true", help="check every path and list the runs; train nothing"
    )
    add_cache_dir(parser)


def _add_preset(parser: ArgumentParser) -> None:
    described = (
        "lite suits streams on a CPU; base (the default) also reads the words in pictures; "
        "large is base with a larger text encoder; paper has the paper's parts"
    )
    parser.add_argument("--preset", choices=PRESETS, default="base", help=described)
