"""Times and scores the whole job, every name in the texts and the pictures, against the usual glue.

    python benchmarks/whole_job.py data/wild runs/wild runs/wild-int8

Each row has a process of its own. It warms up on training posts, and then tags the test split once.
"""

import time
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from itertools import islice

from glue import Glue
from processes import apart

import mvpn
from mvpn.corpora.corpus import Corpus
from mvpn.evaluation.alignment import aligned_tags
from mvpn.evaluation.metrics import entity_scores
from mvpn.evaluation.picture_scores import picture_report
from mvpn.inputs.posts import Post
from mvpn.tagging.results import Tagged

GLUE = "the glue"
WARM_UP_POSTS = 8


def tagging_with(model: str) -> Callable[[Sequence[Post]], list[Tagged]]:
    if model == GLUE:
        return Glue()
    tagger = mvpn.load(model, device="cpu")
    return lambda posts: list(tagger.tag(posts, tagger.options.changed(in_pictures=True)))


def measure(model: str, data: str, split: str) -> tuple[float, list[float]]:
    """Seconds a post, and the F1 of the texts, the pictures and the whole posts."""
    corpus, tag = Corpus(data), tagging_with(model)
    tag([Post(post.text, pictures=post.pictures) for post in islice(corpus.posts("train"), WARM_UP_POSTS)])
    gold = list(corpus.posts(split))
    start = time.perf_counter()
    tagged = tag([Post(post.text, pictures=post.pictures) for post in gold])
    seconds = time.perf_counter() - start
    found, wanted = zip(*map(aligned_tags, gold, tagged), strict=True)
    report = picture_report(gold, tagged)
    scores = (entity_scores(list(found), list(wanted)), report["picture"], report["whole_post"])
    return seconds / len(gold), [row["f1"] for row in scores]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", help="posts with pictures and picture_entities")
    parser.add_argument("models", nargs="+", help="trained models or exports")
    parser.add_argument("--split", default="test")
    args = parser.parse_args()

    print(
        "| Model | ms a post | Ratio | Peak GB | Text F1 | Picture F1 | Whole-post F1 |\n" + "|---" * 7 + "|"
    )
    times = {}
    for model in (GLUE, *args.models):
        (times[model], scores), peak = apart(measure, model, args.data, args.split)
        figures = [f"{1000 * times[model]:.0f}", f"{times[GLUE] / times[model]:.1f}x", f"{peak:.1f}"]
        print("|", " | ".join([model, *figures, *(f"{100 * f1:.1f}" for f1 in scores)]), "|", flush=True)


if __name__ == "__main__":
    main()
