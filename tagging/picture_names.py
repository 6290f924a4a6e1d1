"""A name that was found in a picture, and its score.

The model says how likely these words are a name, and OCR how likely it read them rightly. A name needs both.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..configuration_mvpn import MVPNConfig
from ..encoding.writing_rows import EncodedWriting
from ..inputs.names import name_key
from ..inputs.spans import in_characters
from ..inputs.tags import Span, without_overlaps

MAX_REPEATED_WORDS = 8
LEAST_DOUBT = 1e-3
MIN_LETTERS = 2  # OCR sees single letters in all kinds of shapes.


@dataclass(frozen=True)
class FoundName:
    """`word` is `writing[start:end]` of that picture.

    Attributes:
        box: In pixels of the upright picture. Supplied writing has none.
        clues: The probability of this span and type, and that of its letters.
        listed_as: The name in the user's list that it stands for.
    """

    type: str
    word: str
    start: int
    end: int
    picture: int
    box: list[int] | None
    clues: tuple[float, float]
    score: float
    listed_as: str | None = None


def with_the_texts_names(
    encoded: EncodedWriting, spans: Mapping[Span, float], in_text: Mapping[str, tuple[float, str]]
) -> dict[Span, float]:
    """An entity of the text is one wherever the writing repeats it, unless a likelier name stands there.

    Args:
        in_text: The score and type of the text's entities, by `name_key`.
    """
    scores = dict(spans)
    for span, score in _repeats(encoded, in_text):
        scores[span] = max(score, scores.get(span, 0))
    return {span: scores[span] for span in without_overlaps(sorted(scores, key=lambda span: -scores[span]))}


def _repeats(
    encoded: EncodedWriting, in_text: Mapping[str, tuple[float, str]]
) -> Iterator[tuple[Span, float]]:
    keys = [name_key(encoded.writing.text[start:end]) for start, end in encoded.words] if in_text else []
    breaks = set(encoded.row.line_starts)
    for start in (number for number, key in enumerate(keys) if key):
        for last in range(start, min(start + MAX_REPEATED_WORDS, len(keys))):
            if last > start and last in breaks:
                break
            if keys[last] and (known := in_text.get("".join(keys[start : last + 1]))):
                score, kind = known
                yield Span(kind, start, last + 1), score


def names_in(encoded: EncodedWriting, spans: Mapping[Span, float], config: MVPNConfig) -> list[FoundName]:
    """The names that the model's `spans` stand for, whatever their scores."""
    writing, names = encoded.writing, []
    for (kind, start, end), probability in zip(
        in_characters(spans, encoded.words), spans.values(), strict=True
    ):
        word, clues = writing.text[start:end], (probability, writing.confidence(start, end))
        if len(name_key(word)) >= MIN_LETTERS or (name_key(word) and not word.isascii()):
            box, score = writing.box(start, end), score_of(clues, config.picture_calibration)
            names.append(FoundName(kind, word, start, end, encoded.picture, box, clues, score))
    return names


def score_of(clues: tuple[float, float], calibration: Sequence[float] | None) -> float:
    """Their product or, with the weights that validation gave, a logistic regression on them."""
    if calibration is None:
        return clues[0] * clues[1]
    return float(1 / (1 + np.exp(-regressors(np.array(clues)) @ calibration)))


def regressors(clues: np.ndarray) -> np.ndarray:
    """From clues (..., 2) to their log odds and a constant (..., 3).

    OCR's are counted from certainty, so that supplied writing, which is certain, does not fit their weight.
    """
    clipped = clues.clip(LEAST_DOUBT, 1 - LEAST_DOUBT)
    log_odds = np.log(clipped / (1 - clipped)) - [0, np.log((1 - LEAST_DOUBT) / LEAST_DOUBT)]
    return np.concatenate([log_odds, np.ones_like(clues[..., :1])], axis=-1)
