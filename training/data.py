"""The posts of a run: training posts from several corpora, and validation posts from the gold ones only."""

import hashlib
import logging
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..corpora.corpus import Corpus
from ..corpora.examples import Example
from ..corpora.pictures.census import count_pictures, require_pictures
from ..hub.files import digest
from ..inputs.spans import cut_at_edges, tags_over
from ..inputs.words import URL, WordStyle

logger = logging.getLogger("mvpn")

RESEMBLANCE = 0.5


class Selection(Sequence[Example]):
    """Chosen posts of several datasets. They stay where they are, which for embedded pictures is on disk."""

    def __init__(
        self, places: Iterable[tuple[Sequence[Example], int]], style: WordStyle | None = None
    ) -> None:
        self.places, self.style = list(places), style

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, index: Any) -> Any:
        dataset, row = self.places[index]
        post = dataset[row]
        if self.style is None or post.spans is None:
            return post
        # Labels over raw text go on the words that the model will see when it tags.
        words = cut_at_edges(self.style.split(post.text), post.spans)
        tokens = tuple(post.text[start:end] for start, end in words)
        return replace(post, tokens=tokens, tags=tuple(tags_over(words, post.spans)))

    def __iter__(self) -> Iterator[Example]:
        return (self[index] for index in range(len(self)))


@dataclass
class RunData:
    training: Selection
    validation: Selection
    word_style: WordStyle
    predicted: int  # How many of the training posts have a model's labels.

    def digest(self) -> str:
        content = hashlib.sha256()
        for post in (post for split in (self.training, self.validation) for post in split):
            pictures = [(p.name, p.caption, p.relevance, p.writing) for p in post.pictures]
            content.update(ascii([post.tokens, post.tags, post.context, pictures]).encode())
        return content.hexdigest()


def gather(corpora: Sequence[Corpus], validation_share: float, needs_pictures: bool) -> RunData:
    """Read and check all the data. What `mvpn predict` wrote is trained on, and never validates."""
    gold, predicted, validation = Selection([]), Selection([]), Selection([])
    splits = [
        (corpus, role, split, corpus.dataset(split))
        for corpus in corpora
        for role, split in _splits_by_role(corpus, is_alone=len(corpora) == 1).items()
    ]
    for corpus, role, split, dataset in splits:
        if needs_pictures:
            require_pictures(corpus, split, count_pictures(dataset), beside=corpora)
        for row, post in enumerate(dataset):
            target = predicted if post.is_predicted else gold if role == "train" else validation
            target.places.append((dataset, row))
    if not gold and not validation:
        raise ValueError("All these posts were tagged by a model. Add DATA with gold labels, to validate on.")
    if not validation:
        gold, validation = _hold_out(gold, validation_share)
    if predicted:
        predicted = _unlike(predicted, [*(post.text for post in validation), *_test_texts(corpora)])
    if not gold and not predicted:
        raise ValueError("There are no posts to train on.")
    style = WordStyle.learn(post.tokens or () for post in gold or validation)
    training = Selection(gold.places + predicted.places, style)
    return RunData(training, Selection(validation.places, style), style, len(predicted))


def _splits_by_role(corpus: Corpus, is_alone: bool) -> dict[str, str]:
    """Among several DATA, a file is what its name says."""
    if not is_alone and Path(corpus.data).is_file():
        split = corpus.choose(None)
        if split == "test" and not next(iter(corpus.posts(split))).is_predicted:
            raise ValueError(f"{corpus.data} is a test split, by its name. Leave it out, or rename it.")
        return {"validation" if split == "validation" else "train": split}
    has_validation = "validation" in corpus.splits and len(corpus.splits) > 1
    return {"train": corpus.choose("train")} | ({"validation": "validation"} if has_validation else {})


def _test_texts(corpora: Sequence[Corpus]) -> Iterator[str]:
    for corpus in corpora:
        if "test" in corpus.splits and len(corpus.splits) > 1:
            yield from (post.text for post in corpus.posts("test", tagged=False))


def _hold_out(posts: Selection, share: float) -> tuple[Selection, Selection]:
    # Posts with one text stay together, or validation would reward learning by heart.
    groups: dict[str, list[int]] = {}
    for index, post in enumerate(posts):
        groups.setdefault(digest(post.tokens), []).append(index)
    if len(groups) < 2 or not 0 < share < 1:
        raise ValueError("Without a validation split, training needs two texts and a share between 0 and 1.")
    order = sorted(groups)
    count = min(math.ceil(len(order) * share), len(order) - 1)
    held = {index for key in order[:count] for index in groups[key]}
    logger.info(f"There is no validation split, so {len(held)} of {len(posts)} posts are held out.")
    kept = Selection(place for index, place in enumerate(posts.places) if index not in held)
    return kept, Selection(posts.places[index] for index in sorted(held))


def _unlike(posts: Selection, held_out: Sequence[str]) -> Selection:
    """Those of `posts` that resemble no held-out text: a teacher's labels for it would leak."""
    phrases = list(map(_phrases, held_out))
    holders: dict[tuple[str, ...], list[int]] = {}
    for number, of_text in enumerate(phrases):
        for phrase in of_text:
            holders.setdefault(phrase, []).append(number)

    def resembles(text: str) -> bool:
        own = _phrases(text)
        shared = Counter(number for phrase in own for number in holders.get(phrase, ()))
        return any(count >= RESEMBLANCE * min(len(own), len(phrases[n])) for n, count in shared.items())

    kept = Selection(
        place for place, post in zip(posts.places, posts, strict=True) if not resembles(post.text)
    )
    note = f"; {len(posts) - len(kept):,} more resemble a validation or test post, and are left out"
    logger.info(
        f"{len(kept):,} training posts have a model's labels{note if len(kept) < len(posts) else ''}."
    )
    return kept


def _phrases(text: str) -> set[tuple[str, ...]]:
    """A text's runs of three words, whatever its links, punctuation and letter case."""
    words = re.findall(r"\w+", URL.sub(" ", text).casefold())
    return {tuple(words[start : start + 3]) for start in range(max(len(words) - 2, 1))}
