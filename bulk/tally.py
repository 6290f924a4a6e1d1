"""What a bulk run found. Each chunk keeps its own findings, and they are added up at the end."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from ..corpora.examples import Example
from ..names.counts import Mention, NameCounts, mentions_in
from .writers.rows import Prediction

SHOWN_TYPES, SHOWN_NAMES, SHOWN_CHARACTERS = 12, 5, 30
CHECKED_NAMES = 50


def findings(predictions: Sequence[Prediction], group_of: Callable[[Example], str]) -> bytes:
    """One line of JSON, for `Tally.add`."""
    readings = (scene.reading for one in predictions for scene in one.tagged.scenes if scene.is_tagged)
    mentions = (mentions_in(one.post.text, one.entities, group_of(one.post)) for one in predictions)
    found = {
        "entities": sum(len(one.entities) for one in predictions),
        "picture_errors": [one.picture_error for one in predictions if one.picture_error],
        "cut_writings": sum(reading.is_cut for reading in readings if reading),
        "mentions": [mention for of_post in mentions for mention in of_post],
    }
    return json.dumps(found).encode()


@dataclass
class Tally:
    """The sum of the chunks' findings."""

    names: NameCounts = field(default_factory=NameCounts)
    entities: int = 0
    picture_errors: int = 0
    cut_writings: int = 0
    first_picture_error: str | None = None

    def add(self, line: bytes) -> None:
        found = json.loads(line)
        self.entities += found["entities"]
        self.cut_writings += found["cut_writings"]
        self.picture_errors += len(found["picture_errors"])
        self.first_picture_error = self.first_picture_error or next(iter(found["picture_errors"]), None)
        for mention in found["mentions"]:
            self.names.add(Mention(*mention))

    def lines(self) -> Iterator[str]:
        """The commonest types, each with its commonest names."""
        posts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for row in self.names.rows():
            posts[row.type][row.name] += row.posts
        shown = sorted(posts, key=lambda kind: -posts[kind].total())[:SHOWN_TYPES]
        if shown:
            yield "The commonest names, each with the number of posts that mention it:"
        for kind in shown:
            names = (f"{_short(name)} ({count:,})" for name, count in posts[kind].most_common(SHOWN_NAMES))
            yield f"  {kind:<{max(map(len, shown))}}  {', '.join(names)}"
        if len(posts) > len(shown):
            yield f"  and {len(posts) - len(shown):,} rarer types"
        if unsure := self.names.unsure(among=CHECKED_NAMES):
            yield f"The model was unsure of these common names: {', '.join(map(_short, unsure))}."
            yield "To drop those that are ordinary words, give them the type O in a list of --names."


def _short(name: str) -> str:
    return name if len(name) <= SHOWN_CHARACTERS else f"{name[: SHOWN_CHARACTERS - 3]}..."
