"""Times the baseline and `lite` in turn, and prints ratios, a breakdown by stage and peak memory.

    python benchmarks/speed.py --texts twitter2017 --pictures photos

Each measurement has a process of its own. No picture or supplied caption occurs twice, so nothing is reused.
"""

import re
import tempfile
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import transformers
from baseline import baseline_seconds, now
from processes import apart
from workload import add_arguments, int8_of, make_posts, model_of, untagged

import mvpn
from mvpn.training.arguments import training_arguments
from mvpn.training.cache import FeatureCache
from mvpn.training.recipes import make_recipe
from mvpn.training.trainer import MVPNTrainer
from mvpn.vision import decoding
from mvpn.vision.detector import Detector

ROUNDS = 3


def time_tagging(args: Namespace, model: Path, supplied: bool, dtype: str | None = None) -> tuple[float, str]:
    """The median of a few calls of the pipeline. One more call, with clocks in it, gives the stages."""
    tagger, count = mvpn.load(model, device=args.device, dtype=dtype), args.posts
    warm_up, *rounds, clocked = (
        untagged(make_posts(args, count, supplied, number * count)) for number in range(ROUNDS + 2)
    )
    tagger(warm_up[: 16 if args.device == "cpu" else None])
    times = [_seconds(args, partial(tagger, posts)) for posts in rounds]

    spent: Counter[str] = Counter()
    stages = {"detector": (Detector, "__call__")}
    stages |= {
        "backbone": (tagger.builder.features, "pyramids"),
        "captions": (tagger.builder.features, "captions"),
    }
    stages |= {"encoder": (tagger.model, "forward"), "CRF": (tagger.model, "decode")}
    stages |= {"decoding": (decoding, "_decode")} if args.device == "cpu" else {}
    for stage, (owner, method) in stages.items():
        setattr(owner, method, _clocked(args, getattr(owner, method), spent, stage))
    spent["other"] = _seconds(args, partial(tagger, clocked)) - spent.total()
    return median(times) / count, ", ".join(f"{stage} {1000 * s / count:.3g}" for stage, s in spent.items())


def time_training(args: Namespace, model: Path) -> tuple[float, str]:
    """One epoch as `mvpn train` runs it, with the features read from the cache on disk."""
    tagger = mvpn.load(model, device=args.device)
    recipe = make_recipe(
        "lite", num_train_epochs=1, eval_strategy="no", save_strategy="no", use_cpu=args.device == "cpu"
    )
    posts = make_posts(args, args.posts * 3, supplied=True)
    with tempfile.TemporaryDirectory() as folder:
        arguments = training_arguments(recipe, folder, [len(post["tokens"]) for post in posts])
        rows = FeatureCache(tagger.model, tagger.processor, folder).rows(posts)
        trainer = MVPNTrainer(tagger.model, arguments, tagger.processor, recipe.tuning(), train_dataset=rows)
        trainer.remove_callback(transformers.PrinterCallback)
        return _seconds(args, trainer.train) / len(posts), ""


def _seconds(args: Namespace, function: Callable[[], Any]) -> float:
    start = now(args.device)
    function()
    return now(args.device) - start


def _clocked(
    args: Namespace, function: Callable[..., Any], spent: Counter[str], stage: str
) -> Callable[..., Any]:
    def timed(*inputs: Any, **options: Any) -> Any:
        start = now(args.device)
        result = function(*inputs, **options)
        spent[stage] += now(args.device) - start
        return result

    return timed


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    add_arguments(parser)
    parser.add_argument("--device", default="cpu")
    parser.add_argument(
        "--posts", type=int, help="posts in a call (default: 111 on a CPU, and 2,048 elsewhere)"
    )
    parser.add_argument("--only", default="", metavar="REGEX", help="the rows to measure")
    args = parser.parse_args()
    args.posts = args.posts or (111 if args.device == "cpu" else 2048)

    plain, regions = partial(model_of, args, "plain"), partial(model_of, args, "regions")
    work: dict[str, tuple[Any, ...]] = {
        "Raw JPEG": (time_tagging, plain, False),
        "Regions and captions supplied": (time_tagging, regions, True),
        "Regions and captions computed": (time_tagging, regions, False),
        "Raw JPEG, float32": (time_tagging, plain, False, "float32"),
        "Regions and captions supplied, float32": (time_tagging, regions, True, "float32"),
        "A training epoch, features cached": (time_training, regions),
    }
    if args.device == "cpu":
        plain, regions = partial(int8_of, args, "plain"), partial(int8_of, args, "regions")
        work["Raw JPEG, int8"] = (time_tagging, plain, False)
        work["Regions and captions supplied, int8"] = (time_tagging, regions, True)
        work["Regions and captions computed, int8"] = (time_tagging, regions, False)

    print("| Work | ms a post | Baseline's | Ratio | Peak GB | ms by stage |\n|---|---|---|---|---|---|")
    for name, (function, find_model, *inputs) in work.items():
        if re.search(args.only, name):
            model, _ = apart(find_model)
            baseline, _ = apart(baseline_seconds, args.device, function is time_training)
            (seconds, stages), peak = apart(function, args, model, *inputs)
            figures = f"{1000 * seconds:.3g} | {1000 * baseline:.3g} | {baseline / seconds:.1f}x | {peak:.1f}"
            print(f"| {name} | {figures} | {stages} |", flush=True)


if __name__ == "__main__":
    main()
