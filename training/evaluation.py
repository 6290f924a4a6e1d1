"""`mvpn evaluate`: a model's scores on a split, and whether the picture helps there."""

import json
import random
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from ..configuration_mvpn import MVPNConfig
from ..corpora.census import count_pictures, entity_types, require_pictures
from ..corpora.corpus import Corpus
from ..inputs.posts import VISUAL_FIELDS, Post, chunks, without_picture
from ..inputs.tags import repair, spans_of, tags_of, types_of
from ..pipeline_mvpn import POSTS_AT_ONCE, MVPNPipeline, Tagged
from .calibration import reliability
from .error_page import write_error_page
from .metrics import entity_scores, paired_bootstrap


def load_gold(corpus: Corpus, split: str | None, config: MVPNConfig) -> Any:
    """A split that a model with `config` can be scored on."""
    split = corpus.choose(split)
    dataset = corpus.dataset(split)
    known, used = set(types_of(config.labels)), entity_types(dataset)
    if unknown := sorted(used - known):
        spare = sorted(known - used)
        guesses = [f"{name}={spare[0] if len(spare) == len(unknown) == 1 else 'TYPE'}" for name in unknown]
        raise ValueError(
            f"The data has types that the model lacks: {', '.join(unknown)}. The model has "
            f"{', '.join(sorted(known))}. Pass --label-map {','.join(guesses)}; TYPE=O ignores a type."
        )
    if config.layout.visual:
        require_pictures(corpus, split, count_pictures(dataset))
    return dataset


def evaluate(
    tagger: MVPNPipeline,
    dataset: Any,
    compare: bool = True,
    group_by: str | None = None,
    errors: str | Path | None = None,
) -> dict[str, Any]:
    """Score a dataset from `load_gold`. Scores run from 0 to 1.

    Args:
        compare: Also score without pictures and with other posts' pictures.
        group_by: A column of the data. Each of its values gets scores of its own.
        errors: Where to write an HTML page of the posts with a mistake.
    """
    gold = list(dataset["ner_tags"])
    groups = _groups(dataset, group_by) if group_by else {}
    tagged = _tag(tagger, dataset, len(dataset), "Tagging")
    found = _tags(tagged)
    pairs = zip(tagged, map(spans_of, gold), strict=True)
    judged = [(score, span in wanted) for post, wanted in pairs for span, score in post.spans.items()]
    report = _scores(found, gold, groups) | {
        "picture_errors": sum(post.picture_error is not None for post in tagged),
        "strict": entity_scores(found, gold, strict=True),
        "calibration": reliability([score for score, _ in judged], [right for _, right in judged]),
    }
    text_only = None
    if compare and tagger.model.config.layout.visual:
        text_only = _tag(tagger, map(without_picture, dataset), len(dataset), "Without pictures")
        shuffled = _tag(tagger, _shuffled(dataset), len(dataset), "With shuffled pictures")
        for name, other in {"no_pictures": _tags(text_only), "shuffled_pictures": _tags(shuffled)}.items():
            report[name] = _scores(other, gold, groups) | {"gain": paired_bootstrap(found, other, gold)}
    if errors is not None:
        write_error_page(Path(errors), dataset, tagged, text_only)
    return report


def _tag(tagger: MVPNPipeline, posts: Iterable[Post], total: int, title: str) -> list[Tagged]:
    posts = tqdm(posts, desc=title, total=total, unit="post", leave=False)
    return [post for chunk in chunks(posts, POSTS_AT_ONCE) for post in tagger.tag(chunk, strict=False)]


def _tags(tagged: list[Tagged]) -> list[list[str]]:
    return [tags_of(post.spans, len(post.words)) for post in tagged]


def _scores(found: list[list[str]], gold: list[list[str]], groups: dict[str, list[int]]) -> dict[str, Any]:
    """CoNLL scores, and as `exact` the share of posts with every tag right."""
    exact = sum(tags == repair(wanted) for tags, wanted in zip(found, gold, strict=True)) / len(gold)
    scores = entity_scores(found, gold) | {"exact": exact, "posts": len(gold)}
    by_group = {
        name: _scores([found[i] for i in rows], [gold[i] for i in rows], {}) for name, rows in groups.items()
    }
    return scores | ({"groups": by_group} if groups else {})


def _groups(dataset: Any, column: str) -> dict[str, list[int]]:
    groups: dict[str, list[int]] = {}
    for index, record in enumerate(dataset["record"]):
        groups.setdefault(str(json.loads(record).get(column, "")), []).append(index)
    if groups.keys() == {""}:
        raise ValueError(f"The data has no column {column!r} to group by.")
    return dict(sorted(groups.items()))


def _shuffled(dataset: Any) -> Iterable[Post]:
    """Each post that has a picture or a caption gets another such post's. Relevance is scored anew where
    it was computed, and stays with the post where it was supplied."""
    seen = [i for i, post in enumerate(dataset) if post["image"] or post["caption"] or post["regions"]]
    random.Random(0).shuffle(seen)
    donors = dict(zip(seen, seen[1:] + seen[:1], strict=True))
    for index, post in enumerate(dataset):
        donor = dataset[donors.get(index, index)]
        yield post | {name: donor[name] for name in VISUAL_FIELDS if name != "relevance"}


def format_report(report: dict[str, Any]) -> str:
    def line(name: str, row: dict[str, Any], note: str = "") -> str:
        figures = "".join(f"{100 * row[key]:>10.2f}" for key in ("precision", "recall", "f1"))
        return f"{name:<24}{figures}{row['entities']:>10}  {note}".rstrip()

    def lines(name: str, row: dict[str, Any], note: str = "") -> list[str]:
        groups = row.get("groups", {}).items()
        exact = "{:.3f} of {} posts all right".format
        return [line(name, row, note), *(line(f"  {k}", v, exact(v["exact"], v["posts"])) for k, v in groups)]

    text = [f"{'':<24}{'precision':>10}{'recall':>10}{'F1':>10}{'entities':>10}"]
    text += [line(name, row) for name, row in report["types"].items()]
    text += [*lines("all (CoNLL)", report), line("all (strict IOB2)", report["strict"])]
    for name in ("no_pictures", "shuffled_pictures"):
        if name in report:
            gain, (low, high) = report[name]["gain"]["f1"], report[name]["gain"]["interval"]
            note = f"true pictures gain {100 * gain:+.2f} F1 (95%: {100 * low:+.2f} to {100 * high:+.2f})"
            text += lines(name.replace("_", " "), report[name], note)
    text.append(f"\nExpected calibration error: {report['calibration']['ece']:.3f}")
    if report["picture_errors"]:
        text.append(f"{report['picture_errors']} of {report['posts']} posts had a missing or broken picture.")
    return "\n".join(text)
