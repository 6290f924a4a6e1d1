"""What a bulk run found, counted in flat memory."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from .writers.rows import Prediction

SHOWN_TYPES, SHOWN_WORDS, SHOWN_CHARACTERS = 12, 5, 30
KEPT_WORDS = 1000  # Of each type. Past twice as many, the rarest are forgotten.


@dataclass
class Tally:
    """`types` is exact. The count of a word is a lower bound once its type has had very many words."""

    picture_errors: int = 0
    cut_writings: int = 0
    first_picture_error: str | None = None
    types: Counter[str] = field(default_factory=Counter)
    words: dict[str, Counter[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, predictions: Iterable[Prediction]) -> "Tally":
        tally = cls()
        for prediction in predictions:
            tally.picture_errors += prediction.picture_error is not None
            tally.first_picture_error = tally.first_picture_error or prediction.picture_error
            readings = (scene.reading for scene in prediction.tagged.scenes if scene.is_tagged)
            tally.cut_writings += sum(reading.is_cut for reading in readings if reading)
            for entity in prediction.entities:
                tally.types[entity["entity_group"]] += 1
                tally.words.setdefault(entity["entity_group"], Counter())[entity["word"]] += 1
        return tally

    def to_json(self) -> str:
        return json.dumps(vars(self))

    def add_json(self, text: bytes) -> None:
        other = json.loads(text)
        self.picture_errors += other["picture_errors"]
        self.cut_writings += other["cut_writings"]
        self.first_picture_error = self.first_picture_error or other["first_picture_error"]
        self.types.update(other["types"])
        for name, words in other["words"].items():
            self.words.setdefault(name, Counter()).update(words)
            if len(self.words[name]) > 2 * KEPT_WORDS:
                self.words[name] = Counter(dict(self.words[name].most_common(KEPT_WORDS)))

    def lines(self) -> Iterator[str]:
        """The commonest types, each with its commonest entities."""
        shown = self.types.most_common(SHOWN_TYPES)
        width = max((len(f"{name} {count:,}") for name, count in shown), default=0)
        for name, count in shown:
            words = (f"{_short(word)} ({n:,})" for word, n in self.words[name].most_common(SHOWN_WORDS))
            yield f"  {name}{count:>{width - len(name)},}  {', '.join(words)}"
        if len(self.types) > len(shown):
            yield f"  and {len(self.types) - len(shown):,} rarer types"


def _short(word: str) -> str:
    word = " ".join(word.split())
    return word if len(word) <= SHOWN_CHARACTERS else f"{word[: SHOWN_CHARACTERS - 3]}..."
