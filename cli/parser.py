"""The list of commands."""

import textwrap
from argparse import ArgumentParser, RawDescriptionHelpFormatter

from .. import __version__
from . import tagging_flags, training_flags

# For each command: what adds its flags, its required arguments, and what it does.
COMMANDS = {
    "quickstart": (
        training_flags.quickstart,
        "",
        "Train a toy model, and tag one sentence under two pictures.",
    ),
    "inspect": (training_flags.inspect, "DATA", "Show how a corpus is read, and count what it holds."),
    "label": (
        tagging_flags.label,
        "DATA --endpoint URL --model NAME --types TYPES --output FILE",
        "Have a chat model label posts, to train on. The same command resumes.",
    ),
    "prepare": (training_flags.prepare, "DATA --output FILE", "Write captions and regions for --captions."),
    "train": (
        training_flags.train,
        "DATA [DATA ...] --output-dir FOLDER",
        "Train a model. The same command resumes.",
    ),
    "evaluate": (tagging_flags.evaluate, "MODEL DATA", "Score a model, with and without the pictures."),
    "predict": (
        tagging_flags.predict,
        "MODEL (--text TEXT | --input DATA --output FILE)",
        "Tag one post, or a file of any size.",
    ),
    "serve": (tagging_flags.serve, "MODEL", "Answer JSON requests over HTTP."),
    "demo": (tagging_flags.demo, "MODEL", "Serve a page to try a model on."),
    "export": (tagging_flags.export, "MODEL --output-dir FOLDER", "Export a model for ONNX Runtime."),
    "push": (tagging_flags.push, "MODEL REPO_ID", "Upload a model or an export to the Hub."),
    "experiment": (
        training_flags.experiment,
        "GRID.yaml --output-dir FOLDER",
        "Run a grid of variants, seeds and corpora. The same command resumes.",
    ),
}


class _Help(RawDescriptionHelpFormatter):
    """Wraps help at blanks only."""

    def _split_lines(self, text: str, width: int) -> list[str]:
        """Flags and Hub ids stay whole, so that they can be copied."""
        return textwrap.wrap(text, width, break_on_hyphens=False, break_long_words=False)


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="mvpn", description="Find named entities in a post's text and pictures.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (add_flags, required, description) in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=description,
            description=description,
            usage=" ".join(filter(None, ["%(prog)s", required, "[options]"])),
            formatter_class=_Help,
            allow_abbrev=False,
        )
        add_flags(command)
    return parser
