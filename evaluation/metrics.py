"""Entity-level scores, through evaluate and seqeval, with no download."""

from collections.abc import Sequence
from typing import Any

import datasets
import evaluate
import numpy as np
from numpy.typing import ArrayLike
from seqeval.metrics import classification_report
from seqeval.scheme import IOB2

from ..inputs.tags import repair, spans_of, types_of

Tags = Sequence[Sequence[str]]


class EntityMetric(evaluate.Metric):
    """What `evaluate.load("seqeval")` gives, without fetching its script."""

    def _info(self) -> evaluate.MetricInfo:
        tags = datasets.List(datasets.Value("string"))
        features = datasets.Features({"predictions": tags, "references": tags})
        return evaluate.MetricInfo(description="Entity-level scores", citation="", features=features)

    def _compute(self, predictions: Tags, references: Tags, strict: bool = False) -> dict[str, Any]:
        # seqeval gives "-" and "_" in a type meanings of its own, so it sees numbers for names.
        types = types_of(tag for tags in (*predictions, *references) for tag in tags)
        if not types:
            return {"precision": 0.0, "recall": 0.0, "f1": 0.0, "entities": 0, "types": {}}
        codes = {"O": "O"} | {f"{p}-{name}": f"{p}-{index}" for index, name in enumerate(types) for p in "BI"}
        gold, found = ([[codes[tag] for tag in tags] for tags in side] for side in (references, predictions))
        mode = {"mode": "strict", "scheme": IOB2} if strict else {}
        report = classification_report(gold, found, output_dict=True, zero_division=0, **mode)
        rows = {
            name: {
                "precision": float(row["precision"]),
                "recall": float(row["recall"]),
                "f1": float(row["f1-score"]),
                "entities": int(row["support"]),
            }
            for name, row in report.items()
        }
        by_type = {name: rows[str(index)] for index, name in enumerate(types) if str(index) in rows}
        return rows["micro avg"] | {"types": by_type}


def entity_scores(predictions: Tags, references: Tags, strict: bool = False) -> dict[str, Any]:
    """Precision, recall and F1 from 0 to 1, overall and by type.

    CoNLL scoring lets an I- tag open an entity. `strict` IOB2 ignores such entities, unless most open that
    way: then the data is IOB1.
    """
    if strict:
        opening = [tags[span.start][0] for tags in references for span in spans_of(tags)]
        if opening.count("I") > len(opening) / 2:
            references = list(map(repair, references))
    metric = EntityMetric(keep_in_memory=True)
    return metric.compute(predictions=list(predictions), references=list(references), strict=strict)


def post_counts(predictions: Tags, references: Tags) -> list[tuple[int, int]]:
    """Each post's part of F1's numerator and of its denominator."""
    pairs = [(set(spans_of(a)), set(spans_of(b))) for a, b in zip(predictions, references, strict=True)]
    return [(2 * len(found & gold), len(found) + len(gold)) for found, gold in pairs]


def paired_bootstrap(first: Tags, second: Tags, references: Tags) -> dict[str, Any]:
    """The F1 of `first` less that of `second`, with a 95% interval from resampling the posts."""
    return difference_of_runs([post_counts(first, references)], [post_counts(second, references)])


def difference_of_runs(first: ArrayLike, second: ArrayLike, samples: int = 2000) -> dict[str, Any]:
    """The same for the mean F1 of several runs, from their `post_counts`: (runs, posts, 2).

    Both sides get the same resampled posts. Each side's runs are resampled too, since seeds differ.
    """
    sides, random = [np.asarray(first), np.asarray(second)], np.random.default_rng(0)
    posts = sides[0].shape[1]

    def mean_f1(counts: np.ndarray) -> float:
        hits, total = counts.sum(1).T  # (runs,) each
        return float((hits / np.maximum(total, 1)).mean())

    def draw() -> float:
        rows = random.integers(posts, size=posts)
        ours, theirs = (mean_f1(side[random.integers(len(side), size=len(side))][:, rows]) for side in sides)
        return ours - theirs

    interval = np.percentile([draw() for _ in range(samples)], [2.5, 97.5]).tolist()
    return {"f1": mean_f1(sides[0]) - mean_f1(sides[1]), "interval": interval}
