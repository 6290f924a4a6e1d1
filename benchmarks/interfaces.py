"""Times the whole job through the pipeline, `mvpn predict` and the server, on small and large inputs.

    python benchmarks/interfaces.py runs/wild data/wild

The command's times include its start-up. The server is started here, on a free port of loopback.
"""

import json
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFont
from processes import apart
from server import Server, as_body, ask_together, started, timed

import mvpn
from mvpn.corpora.corpus import Corpus
from mvpn.inputs.batches import chunks

POSTS_A_REQUEST = 50
SCREEN, LONG_SCREEN = (1920, 1080), (1170, 12_000)
SCREENS_IN_THE_WAY = 20

Posts = list[dict[str, Any]]


def screenshot(path: Path, size: tuple[int, int], letter_height: int, texts: Iterator[str]) -> str:
    """A screen that is full of posts' texts."""
    image, font = Image.new("RGB", size, "white"), ImageFont.load_default(letter_height)
    for top in range(letter_height, size[1] - letter_height, 2 * letter_height):
        ImageDraw.Draw(image).text((letter_height, top), next(texts), "black", font)
    image.save(path)
    return str(path)


def cases(posts: Posts, many: int, folder: Path) -> dict[str, Posts]:
    photo, texts = folder / "photo.jpg", cycle(post["text"] for post in posts)
    Image.open(posts[0]["image"]).convert("RGB").resize((4000, 3000)).save(photo, quality=92)
    long_screen = screenshot(folder / "long.png", LONG_SCREEN, 45, texts)
    return {
        "One post": posts[:1],
        "15 posts": posts[1:16],
        "A 12-megapixel photo": [posts[0] | {"image": str(photo)}],
        "A long screenshot": [posts[0] | {"image": long_screen}],
        f"{many // 10:,} posts": posts[: many // 10],
        f"{many:,} posts": posts[:many],
    }


def through_pipeline(model: str, posts: Posts, warm_up: Posts) -> float:
    tagger = mvpn.load(model, device="cpu")
    tagger(warm_up, in_pictures=True)
    return timed(lambda: tagger(posts, in_pictures=True))[0]


def through_command(model: str, posts: Posts, folder: Path) -> float:
    source = folder / "posts.jsonl"
    source.write_text("".join(json.dumps(post) + "\n" for post in posts))
    files = ["--input", source, "--images", Path(posts[0]["image"]).parent, "--output", folder / "out.jsonl"]
    command = [sys.executable, "-m", "mvpn", "predict", model, *files, "--in-pictures", "--overwrite"]
    return timed(lambda: subprocess.run([*command, "--device=cpu"], check=True, capture_output=True))[0]


def through_server(server: Server, posts: Posts) -> float:
    with_bytes = (post | {"image": Path(post["image"]).read_bytes()} for post in posts)
    bodies = [as_body(part, in_pictures=True) for part in chunks(with_bytes, POSTS_A_REQUEST)]
    return timed(ask_together, server, bodies, 1)[0]


def waits_beside(server: Server, large: Posts) -> list[float]:
    """The seconds that one-line requests take while the server works on a large one."""
    waits = []
    with ThreadPoolExecutor(1) as other_client:
        work = other_client.submit(through_server, server, large)
        while not work.done():
            waits.append(timed(ask_together, server, [as_body({"text": "Hello Lisbon"})], 1)[0])
            time.sleep(0.5)
        work.result()
    return waits


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", help="posts with one picture file each; all splits are used")
    parser.add_argument("--posts", type=int, default=2000, help="the size of the largest input")
    args = parser.parse_args()
    corpus = Corpus(args.data)
    every = (post for split in corpus.splits for post in corpus.posts(split, tagged=False))
    posts = [{"text": post.text, "image": str(Path(post.pictures[0].source).resolve())} for post in every]
    warm_up = posts[-4:]

    print("| Input | Pipeline, s | GB | `mvpn predict`, s | GB | Server, s | GB |\n" + "|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as name, started(args.model, "cpu") as server:
        folder = Path(name)
        through_server(server, warm_up)
        for case, chosen in cases(posts, args.posts, folder).items():
            measured = [
                apart(through_pipeline, args.model, chosen, warm_up),
                apart(through_command, args.model, chosen, folder),
                (through_server(server, chosen), server.megabytes() / 1000),
            ]
            print("|", case, "|", " | ".join(f"{s:.2f} | {gb:.1f}" for s, gb in measured), "|", flush=True)

        texts = cycle(post["text"] for post in posts)
        files = [screenshot(folder / f"{n}.png", SCREEN, 16, texts) for n in range(SCREENS_IN_THE_WAY)]
        waits = waits_beside(server, [{"text": "", "image": file} for file in files])
        print(
            f"\nBeside {len(files)} screenshots, {len(waits)} short requests took at most {max(waits):.2f} s."
        )


if __name__ == "__main__":
    main()
