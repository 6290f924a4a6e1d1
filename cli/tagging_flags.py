"""The flags of the commands that use a model."""

from argparse import ArgumentParser, _ArgumentGroup
from pathlib import Path

from .flags import (
    ANY_MODEL,
    DATA,
    OWN_MODEL,
    add_address,
    add_in_pictures,
    add_json,
    add_names,
    add_output_dir,
    add_overwrite,
    add_tagger,
    add_threshold,
    positive,
)
from .settings import add_data_options, add_label_options

OUTPUT_FORMATS = ("jsonl", "json", "csv", "tsv", "parquet", "columns", "label-studio")
_SPLIT = "default: test, or else validation"


def evaluate(parser: ArgumentParser) -> None:
    add_tagger(parser, f"{ANY_MODEL}; or a file that `mvpn label` wrote")
    parser.add_argument("data", metavar="DATA", help=DATA)
    parser.add_argument("--split", metavar="NAME", help=_SPLIT)
    add_in_pictures(parser)
    add_threshold(parser)
    parser.add_argument("--no-compare", action="store_true", help="skip the runs without each input")
    parser.add_argument("--group-by", metavar="COLUMN", help="also score each value of this column")
    parser.add_argument("--errors", type=Path, metavar="FILE.html", help="write a page of the mistakes")
    add_json(parser)
    add_data_options(parser)


def predict(parser: ArgumentParser) -> None:
    add_tagger(parser)
    add_in_pictures(parser)
    add_threshold(parser)
    add_names(parser)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--text", help="one post's text; its entities are printed as JSON")
    source.add_argument("--input", metavar="DATA", help=DATA)

    post = parser.add_argument_group("with --text")
    post.add_argument(
        "--image", action="append", metavar="FILE", help="a picture or its URL; repeat for several"
    )
    post.add_argument("--caption", action="append", metavar="TEXT", help="a caption, one for each picture")
    post.add_argument("--writing", action="append", metavar="TEXT", help="the words in each picture")
    post.add_argument("--context", metavar="TEXT", help="text about the post, which is read and not tagged")
    post.add_argument(
        "--explain", action="store_true", help="print a summary of the entities and the evidence"
    )
    post.add_argument("--json", action="store_true", help="with --explain: print all the evidence, as JSON")

    file = parser.add_argument_group("with --input")
    _add_output(file)
    described = "also write how many posts mention each name, as .csv or .tsv"
    file.add_argument("--summary", type=Path, metavar="FILE", help=described)
    file.add_argument("--group-by", metavar="COLUMN", help="count for each value of this column")
    file.add_argument("--split", metavar="NAME", help=_SPLIT)
    file.add_argument("--batch-size", type=positive, metavar="N", help="posts in one pass of the encoder")
    file.add_argument("--overwrite", action="store_true", help="replace an existing output")
    add_data_options(parser)


def label(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=DATA)
    described = "a server of OpenAI's chat completions, such as http://localhost:8000/v1"
    parser.add_argument("--endpoint", required=True, metavar="URL", help=described)
    parser.add_argument(
        "--model", required=True, metavar="NAME", help="the chat model, as that server calls it"
    )
    described = "such as PER,LOC,ORG; or a table with type, description and examples"
    parser.add_argument("--types", required=True, help=described)
    _add_output(parser, required=True)
    parser.add_argument("--split", metavar="NAME", help="default: train")
    add_overwrite(parser)
    add_label_options(parser)
    add_data_options(parser)


def _add_output(flags: ArgumentParser | _ArgumentGroup, required: bool = False) -> None:
    described = (
        ".csv or .tsv (a row an entity); .jsonl, .json or .parquet (a row a post); .txt (a word a line)"
    )
    flags.add_argument("--output", type=Path, required=required, metavar="FILE", help=described)
    described = f"{', '.join(OUTPUT_FORMATS)} (default: by the ending of --output)"
    flags.add_argument("--output-format", choices=OUTPUT_FORMATS, metavar="NAME", help=described)


def serve(parser: ArgumentParser) -> None:
    add_tagger(parser)
    add_names(parser)
    add_address(parser, port=8000)


def demo(parser: ArgumentParser) -> None:
    add_tagger(parser)
    add_address(parser, port=7860)
    parser.add_argument(
        "--space", metavar="SPACE_ID", help="publish the page as a Space; MODEL is then a Hub id"
    )
    parser.add_argument("--private", action="store_true", default=None, help="make a new Space private")


def export(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=OWN_MODEL)
    add_output_dir(parser)
    parser.add_argument("--int8", action="store_true", help="quantise it")
    parser.add_argument(
        "--calibration", metavar="DATA", help="with --int8: posts whose pictures are like yours"
    )
    parser.add_argument("--explain", action="store_true", help="also export the gates and the attention")
    add_overwrite(parser)
    add_data_options(parser)


def push(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=f"{OWN_MODEL}; or an export's folder")
    parser.add_argument("repo_id", metavar="REPO_ID", help="owner/name on the Hub")
    parser.add_argument("--private", action="store_true", default=None, help="make a new repository private")
    parser.add_argument(
        "--bundle", action="store_true", help="include the vision parts' weights, for offline use"
    )
