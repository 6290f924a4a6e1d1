"""Times single and unusual inputs, and the heavier presets, through the pipeline and the command line.

    python benchmarks/latency.py --texts twitter2017 --pictures photos

Run speed.py first, to include its int8 export. Command-line times include start-up.
"""

import json
import subprocess
import sys
import time
from argparse import ArgumentParser
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

from PIL import Image
from workload import add_arguments, make_posts, untagged, untrained_model

import mvpn


def seconds(function: Callable[[], Any], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return median(times)


def command(*arguments: Any) -> None:
    subprocess.run([sys.executable, "-m", "mvpn", *map(str, arguments)], check=True, capture_output=True)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    add_arguments(parser)
    args = parser.parse_args()
    folder = args.work_dir
    models = {preset: untrained_model(preset, folder, args.set) for preset in ("lite", "base", "paper")}
    posts = untagged(make_posts(args.texts, args.pictures, 400, supplied=False))
    photo = folder / "12-megapixels.jpg"
    Image.open(posts[0]["image"]).convert("RGB").resize((4000, 3000)).save(photo, quality=92)
    cases = {
        "one post, text only": [{"text": posts[0]["text"]}],
        "one post with its picture": posts[:1],
        "one post with a 12-megapixel photo": [posts[0] | {"image": str(photo.resolve())}],
        "a 5,000-word text": [{"text": " ".join(" ".join(post["text"] for post in posts).split()[:5000])}],
        "64 posts with pictures": posts[:64],
    }
    plan = {name: cases for name in ("lite", "lite-int8") if (folder / name).exists()}
    plan |= {name: {"4 posts with pictures": posts[:4]} for name in models if name not in plan}

    print(f"mvpn --help: {seconds(partial(command, '--help'), 3):.2f} s\n")
    print("| Model | Input | Pipeline, s | Command line, s |\n|---|---|---|---|")
    for name, inputs in plan.items():
        tagger = mvpn.load(folder / name)
        tagger(posts[-1])
        for case, batch in inputs.items():
            source, output = folder / "input.jsonl", folder / "output.jsonl"
            source.write_text("".join(json.dumps(post) + "\n" for post in batch))
            flags = ["--input", source, "--output", output, "--overwrite"]
            if len(batch) == 1:
                flags = [f"--{field}={value}" for field, value in batch[0].items()]
            inside = seconds(partial(tagger, batch), 3 if len(batch) == 1 else 1)
            outside = seconds(partial(command, "predict", folder / name, *flags))
            print(f"| {name} | {case} | {inside:.2f} | {outside:.1f} |", flush=True)


if __name__ == "__main__":
    main()
