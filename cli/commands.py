"""Each command turns its flags into one call. Data is read and checked before any model loads."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import cache
from typing import TYPE_CHECKING, Any

from ..corpora.corpus import Corpus
from ..corpora.options import DataOptions
from ..labelling.options import LabelOptions
from ..training.recipes import Recipe, make_recipe
from .explanation import summarise
from .settings import given, given_for_training
from .terminal import show, show_json

if TYPE_CHECKING:
    from ..auto import MVPNPipeline

_WITH_TEXT = ("image", "caption", "writing", "context", "explain", "json")
_WITH_INPUT = ("output", "output_format", "split", "summary", "group_by")


def _corpus(args: Namespace, data: str) -> Corpus:
    return Corpus(data, DataOptions(**given(args, DataOptions)))


def _tagger(args: Namespace) -> "MVPNPipeline":
    from ..loading.tagger import load

    tagger = load(args.model, args.device, args.dtype, args.ocr_recogniser, getattr(args, "names", None))
    tagger.switch_off(*args.without)
    return tagger


def quickstart(args: Namespace) -> None:
    from .quickstart import quickstart

    quickstart(args.output_dir, args.overwrite, **given_for_training(args))


def inspect(args: Namespace) -> None:
    from ..corpora.inspection import format_inspection, inspect_corpus

    recipe = make_recipe(**given(args, Recipe))

    @cache
    def cutter() -> Callable[[str], bool]:  # Only data with contexts has to wait for a tokenizer.
        from transformers import AutoTokenizer

        from ..training.seen_inputs import context_cutter
        from ..vision.parts import naming_failures

        with naming_failures("text encoder", recipe.text_encoder):
            tokenizer = AutoTokenizer.from_pretrained(recipe.text_encoder, trust_remote_code=False)
        return context_cutter(tokenizer, recipe.context_pieces)

    report = inspect_corpus(_corpus(args, args.data), lambda context: cutter()(context))
    show_json(report) if args.json else show(format_inspection(report))


def prepare(args: Namespace) -> None:
    corpus = _corpus(args, args.data)
    from ..training.preparation import prepare

    recipe = make_recipe(args.preset, **given(args, Recipe))
    prepare(corpus, args.output, recipe, args.cache_dir, args.device, args.overwrite, args.dtype)


def train(args: Namespace) -> None:
    corpora = [_corpus(args, data) for data in args.data]
    recipe = make_recipe(args.preset, args.variant, **given_for_training(args))
    from ..training.fit import train

    train(corpora, args.output_dir, recipe, args.cache_dir, args.overwrite, args.keep_checkpoints)


def evaluate(args: Namespace) -> None:
    corpus = _corpus(args, args.data)
    if args.errors and args.errors.suffix.lower() not in (".html", ".htm"):
        raise ValueError("--errors takes the name of an .html file.")
    from ..evaluation.report import format_report

    with redirect_stdout(sys.stderr):
        report = (_score_labels if os.path.isfile(args.model) else _score_model)(args, corpus)
    report["split"] = corpus.choose(args.split)
    show_json(report) if args.json else show(f"The {report['split']} split\n{format_report(report)}")


def _score_model(args: Namespace, corpus: Corpus) -> dict[str, Any]:
    from ..evaluation.scoring import evaluate, load_gold
    from ..loading.tagger import load_config

    dataset = load_gold(corpus, args.split, load_config(args.model), args.in_pictures)
    compare = not args.no_compare
    return evaluate(
        _tagger(args), dataset, compare, args.group_by, args.errors, args.threshold, args.in_pictures
    )


def _score_labels(args: Namespace, corpus: Corpus) -> dict[str, Any]:
    _refuse_flags(args, ("threshold", "without"), "goes with a model, not with a file of labels")
    labels = Corpus(args.model, DataOptions(label_map=corpus.options.label_map))
    labelled, gold = labels.dataset(labels.choose(None)), corpus.dataset(corpus.choose(args.split))
    from ..evaluation.scoring import evaluate_labels

    return evaluate_labels(labelled, gold, args.group_by, args.errors, args.in_pictures)


def label(args: Namespace) -> None:
    corpus, options = _corpus(args, args.data), LabelOptions(**given(args, LabelOptions))
    from ..labelling.job import label_corpus

    asked = args.endpoint, args.model, args.types
    if companion := label_corpus(
        corpus, *asked, args.output, options, args.split, args.output_format, args.overwrite
    ):
        show(companion)


def predict(args: Namespace) -> None:
    if args.input is None:
        if args.text is None and not (args.image or args.writing):
            raise ValueError("Give a post with --text or --image, or a file with --input.")
        reading = [name for name in given(args, DataOptions) if name != "allow_host"]
        _refuse_flags(args, (*_WITH_INPUT, *reading), "goes with --input, not with --text")
        _predict_post(args)
    else:
        _refuse_flags(args, _WITH_TEXT, "goes with --text, not with --input")
        _predict_file(args)


def _refuse_flags(args: Namespace, names: tuple[str, ...], why: str) -> None:
    for name in names:
        if getattr(args, name):
            raise ValueError(f"--{name.replace('_', '-')} {why}.")


def _predict_post(args: Namespace) -> None:
    post = {name: getattr(args, name) for name in ("text", "image", "caption", "writing", "context")}
    hosts = getattr(args, "allow_host", "").split(",")
    result = _tagger(args)(
        post, explain=args.explain, in_pictures=args.in_pictures, threshold=args.threshold, allow_hosts=hosts
    )
    if args.explain and not args.json:
        show(summarise(result, args.image or ()))
    else:
        show_json(result)


def _predict_file(args: Namespace) -> None:
    if args.output is None:
        raise ValueError("--input needs --output FILE.")
    corpus = _corpus(args, args.input)
    from ..bulk.job import tag_corpus

    names = (
        "split",
        "overwrite",
        "device",
        "dtype",
        "ocr_recogniser",
        "output_format",
        "batch_size",
        "threshold",
        "in_pictures",
        "names",
        "without",
        "summary",
        "group_by",
    )
    if companion := tag_corpus(
        args.model, corpus, args.output, **{name: getattr(args, name) for name in names}
    ):
        show(companion)


def serve(args: Namespace) -> None:
    from ..serving.server import serve

    serve(_tagger(args), args.host, args.port)


def export(args: Namespace) -> None:
    if args.calibration and not args.int8:
        raise ValueError("--calibration goes with --int8.")
    calibration = _corpus(args, args.calibration) if args.calibration else None
    from ..serving.export import export_model

    export_model(args.model, args.output_dir, args.int8, calibration, args.overwrite, explain=args.explain)


def push(args: Namespace) -> None:
    from ..auto import MVPNConfig, MVPNForTokenClassification
    from ..hub.upload import upload_model

    is_export = MVPNConfig.from_source(args.model).onnx
    if is_export or (os.path.isdir(args.model) and not args.bundle):
        if args.bundle or not os.path.isdir(args.model):
            raise ValueError("An export is pushed from its folder, as it is.")
        commit = upload_model(args.model, args.repo_id, private=args.private)
    else:
        model = MVPNForTokenClassification.from_pretrained(args.model)
        commit = model.push_to_hub(args.repo_id, bundle=args.bundle, private=args.private)
    show(commit.commit_url)


def demo(args: Namespace) -> None:
    if args.space:
        _refuse_flags(
            args,
            ("ocr_recogniser", "without"),
            "does not go with --space, which runs the model as it is stored",
        )
        from ..serving.demo.space import publish_space

        show(publish_space(args.model, args.space, args.private))
    else:
        from ..serving.demo import serve

        serve(_tagger(args), args.host, args.port)


def experiment(args: Namespace) -> None:
    from ..experiments.grids import run_grid
    from ..experiments.plan import plan_grid

    if args.dry_run:
        show(plan_grid(args.grid, args.output_dir, args.only))
    else:
        show(run_grid(args.grid, args.output_dir, args.only, args.cache_dir))
