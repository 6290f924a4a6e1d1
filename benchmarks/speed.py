"""Times the baseline and MVPN in turn, and prints ratios, a breakdown by stage and peak memory.

    python benchmarks/speed.py --texts twitter2017 --pictures photos

Each measurement has a process of its own. No picture occurs twice in a call, so nothing is reused.
"""

import multiprocessing
import resource
import tempfile
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

import transformers
from baseline import baseline_seconds, now
from workload import add_arguments, make_posts, untagged, untrained_model

import mvpn
from mvpn.serving.export import export_model
from mvpn.training.cache import FeatureCache
from mvpn.training.recipes import make_recipe
from mvpn.training.trainer import MVPNTrainer

ROUNDS = 3


def time_tagging(args: Namespace, model: Path, supplied: bool, dtype: str | None = None) -> tuple[float, str]:
    tagger = mvpn.load(model, device=args.device, dtype=dtype)
    spent: Counter[str] = Counter()

    def clock(owner: Any, method: str, stage: str) -> None:
        function = getattr(owner, method)

        def timed(*inputs: Any, **options: Any) -> Any:
            start = now(args.device)
            result = function(*inputs, **options)
            spent[stage] += now(args.device) - start
            return result

        setattr(owner, method, timed)

    count = sum(len(list(folder.glob("*.jpg"))) for folder in args.pictures)
    rounds = [
        untagged(make_posts(args.texts, args.pictures, count, supplied, n * count)) for n in range(ROUNDS + 1)
    ]
    tagger(rounds.pop()[: 8 if args.device == "cpu" else None])
    clock(tagger.processor.scenes, "open", "decoding")
    clock(tagger.processor.scenes, "describe", "detector")
    clock(tagger.processor, "visual_inputs", "resizing")
    clock(tagger.model.pyramid, "forward", "ResNet")
    clock(tagger.model.caption_encoder, "forward", "captions")
    clock(tagger.model.fusion, "forward", "encoder")
    clock(tagger.model, "decode", "CRF")
    times = []
    for posts in rounds:
        start = now(args.device)
        tagger(posts)
        times.append(now(args.device) - start)
    spent["other"] = sum(times) - spent.total()
    return median(times) / count, ", ".join(f"{k} {1000 * v / count / ROUNDS:.1f}" for k, v in spent.items())


def time_training(args: Namespace, model: Path, bf16: bool = False) -> tuple[float, str]:
    """One epoch at the recipe's batch size, with the features read from the cache on disk."""
    tagger, recipe = mvpn.load(model, device=args.device), make_recipe("lite")
    posts = make_posts(args.texts, args.pictures, 480 if args.device == "cpu" else 3200, supplied=True)
    with tempfile.TemporaryDirectory() as folder:
        rows = FeatureCache(tagger.model, tagger.processor, folder).rows(posts)
        values = recipe.arguments | {"num_train_epochs": 1, "save_strategy": "no", "bf16": bf16}
        arguments = transformers.TrainingArguments(folder, use_cpu=args.device == "cpu", **values)
        trainer = MVPNTrainer(tagger.model, arguments, tagger.processor, recipe.tuning(), train_dataset=rows)
        trainer.remove_callback(transformers.ProgressCallback)
        start = now(args.device)
        trainer.train()
        return (now(args.device) - start) / len(posts), ""


def _with_peak(function: Callable[..., Any], *inputs: Any) -> tuple[Any, float]:
    transformers.logging.disable_progress_bar()
    return function(*inputs), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def apart(function: Callable[..., Any], *inputs: Any) -> tuple[Any, float]:
    """The result from a fresh process, and that process's peak memory in GB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_with_peak, function, *inputs).result()


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    add_arguments(parser)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    multiprocessing.set_forkserver_preload(["__main__"])
    model, _ = apart(untrained_model, "lite", args.work_dir, args.set)
    work: dict[str, tuple[Any, ...]] = {
        "PyTorch, regions and captions supplied": (time_tagging, model, True),
        "PyTorch, from raw JPEG and text": (time_tagging, model, False),
    }
    if args.device == "cpu":
        export = args.work_dir / "lite-int8"
        if not (export / "config.json").exists():
            apart(export_model, str(model), export, True)
        work["int8, regions and captions supplied"] = (time_tagging, export, True)
        work["int8, from raw JPEG and text"] = (time_tagging, export, False)
    else:
        work["PyTorch bf16, regions and captions supplied"] = (time_tagging, model, True, "bfloat16")
        work["Training epoch in bf16, features cached"] = (time_training, model, True)
    work["Training epoch, features cached"] = (time_training, model)

    print("| Work | ms a post | Baseline's | Ratio | Peak GB | ms by stage |\n|---|---|---|---|---|---|")
    for name, (function, *inputs) in work.items():
        baseline, _ = apart(baseline_seconds, args.device, function is time_training)
        (seconds, stages), peak = apart(function, args, *inputs)
        figures = f"{1000 * seconds:.1f} | {1000 * baseline:.1f} | {baseline / seconds:.1f}x | {peak:.1f}"
        print(f"| {name} | {figures} | {stages} |", flush=True)


if __name__ == "__main__":
    main()
