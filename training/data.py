"""The posts of a run: training posts from several corpora, and validation posts from the gold ones."""

import hashlib
import logging
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from ..corpora.corpus import Corpus
from ..corpora.examples import Example
from ..corpora.pictures.census import count_pictures, entity_types, require_pictures
from ..hub.files import digest
from ..inputs.spans import cut_at_edges, tags_over
from ..inputs.tags import Span, spans_of, tags_of
from ..inputs.words import URL, WordStyle, line_starts, token_offsets

logger = logging.getLogger("mvpn")

RESEMBLANCE = 0.5


class DataSplit(NamedTuple):
    """A split of one DATA, and its role in the run: "train" or "validation"."""

    corpus: Corpus
    role: str
    name: str
    posts: Sequence[Example]


class Selection(Sequence[Example]):
    """Chosen posts of several datasets. They stay where they are, which for embedded pictures is on disk.

    Attributes:
        added: By index, entities that a model has added to a post's own.
    """

    def __init__(
        self, places: Iterable[tuple[Sequence[Example], int]], style: WordStyle | None = None
    ) -> None:
        self.places, self.style = list(places), style
        self.added: dict[int, list[Span]] = {}

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, index: Any) -> Any:
        dataset, row = self.places[index]
        post = dataset[row]
        if self.style is not None and post.spans is not None:
            # Labels over raw text go on the words that the model will see when it tags.
            words = cut_at_edges(self.style.split(post.text), post.spans)
            tokens = tuple(post.text[start:end] for start, end in words)
            post = replace(post, tokens=tokens, tags=tuple(tags_over(words, post.spans)))
        if index in self.added:
            spans = [*spans_of(post.tag_names), *self.added[index]]
            post = replace(post, tags=tuple(tags_of(spans, len(post.tag_names))))
        return post

    def __iter__(self) -> Iterator[Example]:
        return (self[index] for index in range(len(self)))


@dataclass
class RunData:
    """What a run trains and validates on."""

    training: Selection
    validation: Selection
    word_style: WordStyle

    def has_names_across_lines(self) -> bool:
        for post in (post for split in (self.training, self.validation) for post in split):
            if not post.is_predicted:
                starts = line_starts(*token_offsets(post.tokens or (), post.text))
                if any(post.tag_names[number].startswith("I-") for number in starts):
                    return True
        return False

    def digest(self) -> str:
        content = hashlib.sha256()
        for post in (post for split in (self.training, self.validation) for post in split):
            pictures = [(p.name, p.caption, p.relevance, p.writing) for p in post.pictures]
            content.update(
                ascii([post.tokens, post.tags, post.context, pictures, post.picture_entities]).encode()
            )
        return content.hexdigest()


def gather(
    corpora: Sequence[Corpus],
    validation_share: float,
    needs_pictures: bool,
    known_style: WordStyle | None = None,
) -> RunData:
    """Where no post has gold labels, a model's stand in for them."""
    """Read and check all the data. What `mvpn predict` wrote is trained on, and never validates."""
    gold, predicted, validation = Selection([]), Selection([]), Selection([])
    splits = [
        DataSplit(corpus, role, split, corpus.dataset(split))
        for corpus in corpora
        for role, split in _splits_by_role(corpus, is_alone=len(corpora) == 1).items()
    ]
    has_gold = any(not post.is_predicted for split in splits for post in split.posts)
    for corpus, role, split, dataset in splits:
        if needs_pictures:
            require_pictures(corpus, split, count_pictures(dataset), beside=corpora)
        for row, post in enumerate(dataset):
            may_validate = not (post.is_predicted and has_gold)
            target = (gold if role == "train" else validation) if may_validate else predicted
            target.places.append((dataset, row))
    if not validation:
        gold, validation = _hold_out(gold, validation_share)
    elif len(corpora) > 1:
        gold = _without_copies(gold, splits)
    if entity_types(gold, predicted) and not entity_types(validation):
        raise ValueError(
            "The validation posts have no entities, so they cannot tell a good epoch from a bad one. Label "
            "some, or leave that split out to have a part of the training posts held out."
        )
    if predicted:
        predicted = _unlike(predicted, [*(post.text for post in validation), *_test_texts(corpora)])
    if not gold and not predicted:
        raise ValueError("There are no posts to train on.")
    # Spans over raw text say nothing of how words are cut.
    tokenised = (post.tokens or () for post in gold or validation if post.spans is None)
    style = WordStyle.learn(tokenised, known_style)
    training = Selection(gold.places + predicted.places, style)
    return RunData(training, Selection(validation.places, style), style)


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
    with_entities = [key for key in order if entity_types(posts[index] for index in groups[key])]
    if len(with_entities) > 1 and with_entities[0] not in order[:count]:  # Validation needs one.
        order.insert(0, with_entities[0])
    held = {index for key in order[:count] for index in groups[key]}
    logger.info(f"There is no validation split, so {len(held)} of {len(posts)} posts are held out.")
    kept = Selection(place for index, place in enumerate(posts.places) if index not in held)
    return kept, Selection(posts.places[index] for index in sorted(held))


def _without_copies(gold: Selection, splits: Sequence[DataSplit]) -> Selection:
    """The gold posts, less those that another DATA validates on: validation would reward learning by heart.

    A copy has the same words and, where both posts have pictures, a picture of the same name.
    """
    owners = {id(split.posts): split.corpus for split in splits}
    validating: dict[str, list[tuple[Corpus, set[str]]]] = {}
    for split in splits:
        for post in split.posts if split.role == "validation" else ():
            validating.setdefault(_bare_words(post), []).append((split.corpus, _picture_names(post)))

    def is_copy(dataset: Sequence[Example], row: int) -> bool:
        own = _picture_names(dataset[row])
        return any(
            corpus is not owners[id(dataset)] and (own & names or not (own and names))
            for corpus, names in validating.get(_bare_words(dataset[row]), ())
        )

    kept = Selection(place for place in gold.places if not is_copy(*place))
    if len(kept) < len(gold):
        logger.warning(f"{len(gold) - len(kept):,} training posts copy a validation post, and are left out.")
    return kept


def _bare_words(post: Example) -> str:
    return "".join(post.text.split())


def _picture_names(post: Example) -> set[str]:
    return {PurePosixPath(picture.name).stem for picture in post.pictures if picture.name}


def _unlike(posts: Selection, held_out: Sequence[str]) -> Selection:
    """Those of `posts` that resemble no held-out text: a teacher's labels for it would leak."""
    phrases = list(map(_phrases, held_out))
    texts_by_phrase: dict[tuple[str, ...], list[int]] = {}
    for number, of_text in enumerate(phrases):
        for phrase in of_text:
            texts_by_phrase.setdefault(phrase, []).append(number)

    def resembles(text: str) -> bool:
        own = _phrases(text)
        shared = Counter(number for phrase in own for number in texts_by_phrase.get(phrase, ()))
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
