"""Arguments that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError
from contextlib import suppress
from pathlib import Path

DATA = "a file, a folder of splits or a datasets id"
INPUTS = ("pixels", "captions", "writing", "context")  # `inputs.layout` has them too, and imports torch.
OWN_MODEL = "a saved model: a folder or a Hub id"
ANY_MODEL = "a saved model, an export or a stock token classifier: a folder or a Hub id"


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _probability(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise ArgumentTypeError(f"{text!r} is not a number from 0 to 1")


def _inputs(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    if not set(names) <= set(INPUTS):
        raise ArgumentTypeError(f"{text!r} is not a list of {', '.join(INPUTS)}")
    return names


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)


def add_tagger(parser: ArgumentParser, model: str = ANY_MODEL) -> None:
    parser.add_argument("model", metavar="MODEL", help=model)
    add_device(parser)
    described = "for writing in another script: a language such as cyrillic or korean, or an .onnx file"
    parser.add_argument("--ocr-recogniser", metavar="NAME", help=described)
    described = f"inputs to switch off, to save their time: any of {','.join(INPUTS)}"
    parser.add_argument("--without", type=_inputs, default=[], metavar="INPUTS", help=described)


def add_in_pictures(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--in-pictures", action="store_true", help="also the names that are written in pictures"
    )


def add_names(parser: ArgumentParser) -> None:
    described = "names to find whatever the model says: a table with name, type and aliases"
    parser.add_argument("--names", type=Path, metavar="FILE", help=described)


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", help="cpu, cuda, cuda:1, ... (default: the first accelerator, if any)")
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], help="default: what suits the device")


def add_threshold(parser: ArgumentParser) -> None:
    described = "the least score of an entity (default: the model's min_score)"
    parser.add_argument("--threshold", type=_probability, metavar="SCORE", help=described)


def add_address(parser: ArgumentParser, port: int) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s, this machine only")
    parser.add_argument("--port", type=_port, default=port, help="default: %(default)s")


def add_output_dir(parser: ArgumentParser, default: str | None = None) -> None:
    parser.add_argument(
        "--output-dir",
        "--output_dir",
        type=Path,
        default=default,
        required=default is None,
        metavar="FOLDER",
        help="where to write" + (" (default: %(default)s)" if default else ""),
    )


def add_cache_dir(parser: ArgumentParser) -> None:
    described = "the feature cache (default: $MVPN_CACHE, or $HF_HOME/mvpn)"
    parser.add_argument("--cache-dir", metavar="FOLDER", help=described)


def add_overwrite(parser: ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace an existing result")


def add_json(parser: ArgumentParser, described: str = "print JSON") -> None:
    parser.add_argument("--json", action="store_true", help=described)
