"""Times the baseline and MVPN in turn, and prints ratios, a breakdown by stage and peak memory.

    python benchmarks/speed.py --texts twitter2017 --pictures photos --lite runs/lite --base runs/base

Each measurement has a process of its own. No picture or supplied caption occurs twice, so nothing is reused.
"""

import json
import multiprocessing
import re
import resource
import subprocess
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import transformers
from baseline import baseline_seconds, now
from workload import add_arguments, int8_of, make_posts, model_of, untagged

import mvpn
from mvpn.training.arguments import training_arguments
from mvpn.training.cache import FeatureCache
from mvpn.training.recipes import make_recipe
from mvpn.training.trainer import MVPNTrainer
from mvpn.vision import decoding
from mvpn.vision.detector import Detector
from mvpn.vision.ocr import OCR
from mvpn.vision.workers import stop_workers

ROUNDS = 3


def time_tagging(
    args: Namespace, model: Path, supplied: bool, pictures: int = 1, dtype: str | None = None
) -> tuple[float, str]:
    """The median of a few calls of the pipeline. One more call, with clocks in it, gives the stages."""
    tagger, count = mvpn.load(model, device=args.device, dtype=dtype), args.posts // pictures
    warm_up, *rounds, clocked = (
        untagged(make_posts(args, count, supplied, number * count, pictures)) for number in range(ROUNDS + 2)
    )
    tagger(warm_up[: 16 if args.device == "cpu" else None])
    times = [_seconds(args, partial(tagger, posts)) for posts in rounds]

    spent: Counter[str] = Counter()
    stages = {"detector": (Detector, "__call__"), "OCR": (OCR, "read")}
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


def time_command(args: Namespace, model: Path) -> tuple[float, str]:
    """`mvpn predict` on a file of raw posts, start-up included."""
    posts = untagged(make_posts(args, args.posts * (ROUNDS + 2), supplied=False))
    with tempfile.TemporaryDirectory() as folder:
        seconds = []
        for part in (posts[:1], posts):
            Path(folder, "in.jsonl").write_text("".join(json.dumps(post) + "\n" for post in part))
            files = ["--input", f"{folder}/in.jsonl", "--output", f"{folder}/out.jsonl", "--overwrite"]
            command = [sys.executable, "-m", "mvpn", "predict", model, *files, "--device", args.device]
            seconds.append(_seconds(args, partial(subprocess.run, command, check=True, capture_output=True)))
    return seconds[1] / len(
        posts
    ), f"{len(posts):,} posts take {seconds[1]:.1f} s, and one {seconds[0]:.1f} s"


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


def _with_peak(function: Callable[..., Any], *inputs: Any) -> tuple[Any, float]:
    transformers.logging.disable_progress_bar()
    result = function(*inputs)
    stop_workers()
    peaks = (resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return result, max(peaks) / 1e6


def apart(function: Callable[..., Any], *inputs: Any) -> tuple[Any, float]:
    """The result from a fresh process, and that process's peak memory in GB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_with_peak, function, *inputs).result()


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
    multiprocessing.set_forkserver_preload(["__main__"])

    lite, base, int8 = (
        partial(model_of, args, "lite"),
        partial(model_of, args, "base"),
        partial(int8_of, args),
    )
    work: dict[str, tuple[Any, ...]] = {
        "lite, supplied": (time_tagging, lite, True),
        "lite, raw JPEG": (time_tagging, lite, False),
        "lite in float32, supplied": (time_tagging, lite, True, 1, "float32"),
        "lite in float32, raw JPEG": (time_tagging, lite, False, 1, "float32"),
        "lite, three raw JPEGs a post": (time_tagging, lite, False, 3),
        "base, raw JPEG": (time_tagging, base, False),
        "mvpn predict with lite, raw JPEG": (time_command, lite),
        "A training epoch of lite, features cached": (time_training, lite),
    }
    if args.device == "cpu":
        work["lite in int8, supplied"] = (time_tagging, int8, True)
        work["lite in int8, raw JPEG"] = (time_tagging, int8, False)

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
