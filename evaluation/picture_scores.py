"""Scores the names in pictures. Gold ones have no place, so a post's names are compared as sets."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..corpora.examples import Example
from ..inputs.names import name_key
from ..inputs.posts import PictureName, Post
from ..tagging.picture_names import FoundName, regressors, score_of
from ..tagging.results import Tagged
from ..vision.writing import Writing
from .alignment import gold_spans
from .calibration import MIN_MISTAKES, reliability

Names = set[tuple[str, str]]
"""Each name's `name_key` and type."""

NEWTON_STEPS = 20
PULL_TO_PRIOR = 1.0
PRIOR = np.array([1.0, 0.0, 0.0])  # The model's own probability.


def as_names(names: Iterable[PictureName | FoundName]) -> Names:
    return {(name_key(name.word), name.type) for name in names}


def picture_report(dataset: Sequence[Example], tagged: Sequence[Tagged]) -> dict[str, Any]:
    """The scores of the pictures' names, and of those joined with the text's, over the labelled posts."""
    labelled = [pair for pair in zip(dataset, tagged, strict=True) if pair[0].picture_entities is not None]
    pictures, whole, read = [], [], []
    for post, result in labelled:
        found, gold = as_names(result.picture_names), as_names(post.picture_entities or ())
        found_in_text, gold_in_text = (
            {(name_key(result.text[span.start : span.end]), span.type) for span in spans}
            for spans in (result.char_spans(), gold_spans(post, result))
        )
        pictures.append((found, gold))
        whole.append((found | found_in_text, gold | gold_in_text))
        read += [where_read(name, result) is not None for name in post.picture_entities or ()]
    names, correct = _judged(labelled)
    return {
        "picture": _scores(pictures)
        | {
            "posts": len(labelled),
            "read": sum(read) / max(len(read), 1),
            "calibration": reliability([name.score for name in names], correct),
        },
        "whole_post": _scores(whole),
    }


def where_read(name: PictureName, result: Tagged) -> tuple[int, list[int] | None] | None:
    """The picture whose writing has a gold name letter for letter, and its box there."""
    for index, scene in enumerate(result.scenes):
        if scene.reading and name.picture in (None, index) and (place := _find(name.word, scene.reading)):
            return index, scene.reading.box(*place)
    return None


def _find(name: str, writing: Writing) -> tuple[int, int] | None:
    letters = list(map(name_key, writing.text))
    places = [place for place, key in enumerate(letters) for _ in key]
    wanted = name_key(name)
    first = "".join(letters).find(wanted) if wanted else -1
    return None if first < 0 else (places[first], places[first + len(wanted) - 1] + 1)


def calibrate_pictures(posts: Sequence[Post], tagged: Sequence[Tagged]) -> dict[str, Any]:
    """The config's `picture_calibration` and `picture_min_score`, from all that a model found in `posts`.

    As for the text, the least score is half the F1. With few right or few wrong names, nothing is fitted.
    """
    labelled = list(zip(posts, tagged, strict=True))
    names, correct = _judged(labelled)
    if min(correct.count(True), correct.count(False)) < MIN_MISTAKES:
        return {"picture_calibration": None, "picture_min_score": None}
    table, weights = regressors(np.array([name.clues for name in names])), PRIOR.copy()
    for _ in range(NEWTON_STEPS):
        scores = 1 / (1 + np.exp(-table @ weights))
        slope = table.T @ (scores - correct) + PULL_TO_PRIOR * (weights - PRIOR)
        # A quarter bounds the loss's curvature, so no step overshoots.
        weights -= np.linalg.solve(table.T @ table / 4 + PULL_TO_PRIOR * np.eye(len(PRIOR)), slope)
    calibration = weights.round(3).tolist()

    def f1_above(least: float) -> float:
        return _figures(
            [
                (
                    as_names(n for n in result.picture_names if score_of(n.clues, calibration) >= least),
                    as_names(post.picture_entities or ()),
                )
                for post, result in labelled
            ]
        )["f1"]

    return {"picture_calibration": calibration, "picture_min_score": round(f1_above(f1_above(0) / 2) / 2, 3)}


def _judged(labelled: Sequence[tuple[Post, Tagged]]) -> tuple[list[FoundName], list[bool]]:
    """Each name that was found, and whether it is right."""
    pairs = [(name, post) for post, result in labelled for name in result.picture_names]
    correct = [as_names([name]) <= as_names(post.picture_entities or ()) for name, post in pairs]
    return [name for name, _ in pairs], correct


def _scores(posts: Sequence[tuple[Names, Names]]) -> dict[str, Any]:
    """Overall and by type, from each post's found and gold names."""

    def of_type(names: Names, wanted: str) -> Names:
        return {(key, kind) for key, kind in names if kind == wanted}

    types = sorted({kind for found, gold in posts for _, kind in found | gold})
    by_type = {
        kind: _figures([(of_type(found, kind), of_type(gold, kind)) for found, gold in posts])
        for kind in types
    }
    return _figures(posts) | {"types": by_type}


def _figures(posts: Sequence[tuple[Names, Names]]) -> dict[str, Any]:
    right = sum(len(found & gold) for found, gold in posts)
    found, gold = (sum(len(post[side]) for post in posts) for side in range(2))
    return {
        "precision": right / max(found, 1),
        "recall": right / max(gold, 1),
        "f1": 2 * right / max(found + gold, 1),
        "entities": gold,
    }
