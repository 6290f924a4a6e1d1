"""Tables with one word a row, as on Kaggle. A sentence column, or else a blank row, separates the posts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from typing import Any

from ...inputs.fields import NAMES, plain_name
from ..cells import is_blank
from ..labels.schemes import is_tag
from ..options import DataOptions
from .rows import Item, RawPost

SAMPLE = 200
WORD_COLUMNS = ("word", "token", *NAMES["tokens"])
_TAG_COLUMNS = ("tag", "ner_tag", "ner_label", "entity", *NAMES["tags"])
_SENTENCE_COLUMNS = (
    "sentence_#", "sentence#", "sentence_id", "sent_id", "sentence_idx", "sentence_index", "sentence_no",
    "sentence_number", "sentence", "sent", "post_id", "tweet_id", "doc_id", "document_id",
    *NAMES["image_id"],
)  # fmt: skip


@dataclass(frozen=True)
class WordColumns:
    """The names of the columns that matter."""

    word: str
    tag: str | None
    sentence: tuple[str, ...]  # Together they name a post, as a document and a sentence in it do.


def matches(sample: Sequence[Any], options: DataOptions) -> bool:
    """Whether the rows are single words that make up longer posts."""
    records = [value for value in sample if isinstance(value, dict) and value]
    columns = _columns(records, options) if len(records) > 1 else None
    if columns is None or not _are_single_items(records, columns.word):
        return False
    if all(str(record.get(columns.word)).isdecimal() for record in records):  # A count of words.
        return False
    if columns.tag and _are_single_items(records, columns.tag):
        tags = [str(record.get(columns.tag)) for record in records]
        if any(map(is_tag, tags)) or options.tag_names:
            return True
    has_text = any(plain_name(name) in NAMES["text"] for name in records[0].keys() - set(columns.sentence))
    return not has_text and any(_comes_in_runs(records, name) for name in columns.sentence)


def read(items: Iterable[Item], options: DataOptions) -> Iterator[RawPost]:
    items = iter(items)
    sample = list(islice(items, SAMPLE))
    records = [item.record() for item in sample if item.value]
    if not records:
        return
    columns = _columns(records, options)
    if columns is None:
        raise ValueError(f"{sample[0].where}: No column holds the words. Pass --tokens-column.")
    if not columns.sentence and len(records) == len(sample):
        raise ValueError(
            f"{sample[0].where}: This table has one word a row, and nothing says where a post ends. Add a "
            "sentence_id column, or a blank row after each post. If each row is a post, pass --format."
        )
    for post in _posts(chain(sample, items), columns):
        yield _row(post, columns)


def _columns(records: Sequence[Mapping[str, Any]], options: DataOptions) -> WordColumns | None:
    known = {plain_name(name): name for name in records[0]}

    def first_of(named: str | None, usual: Sequence[str]) -> str | None:
        return next(
            (known[name] for name in ([plain_name(named)] if named else usual) if name in known), None
        )

    word = first_of(options.tokens_column or options.text_column, (*WORD_COLUMNS, "text"))
    if word is None or "entity_group" in known:  # The latter is a table of entities.
        return None
    sentence = [known[name] for name in _SENTENCE_COLUMNS if name in known and known[name] != word]
    sentence = [name for name in sentence if not all(is_blank(record.get(name)) for record in records)]
    if not sentence and "id" in known and _comes_in_runs(records, known["id"]):  # Else it numbers the words.
        sentence = [known["id"]]
    return WordColumns(word, first_of(options.tags_column, _TAG_COLUMNS), tuple(sentence))


def _are_single_items(records: Sequence[Mapping[str, Any]], column: str) -> bool:
    """Nearly every cell is neither a list nor a phrase."""
    cells = [record.get(column) for record in records]
    texts = [str(cell).strip() for cell in cells if isinstance(cell, str | int)]
    single = [text for text in texts if " " not in text and not (text.startswith("[") and len(text) > 1)]
    return len(single) > 0.9 * len(cells)


def _comes_in_runs(records: Sequence[Mapping[str, Any]], column: str) -> bool:
    cells = [record.get(column) for record in records]
    return sum(is_blank(cell) or cell == before for before, cell in pairwise(cells)) >= len(cells) / 2


def _posts(items: Iterable[Item], columns: WordColumns) -> Iterator[list[Item]]:
    """A blank sentence cell continues the post above it."""
    post: list[Item] = []
    current: dict[str, Any] = {}
    for item in items:
        record = item.record()
        named = {
            name: str(record[name]).strip() for name in columns.sentence if not is_blank(record.get(name))
        }
        names_another_post = any(current.get(name) != value for name, value in named.items())
        is_new = names_another_post if columns.sentence else not record
        if post and is_new:
            yield post
            post = []
        current |= named
        if record:
            post.append(item)
    if post:
        yield post


def _row(post: list[Item], columns: WordColumns) -> RawPost:
    """The post's other fields, such as its picture, are those of its first row."""
    for where, record, _ in post:
        for column in filter(None, [columns.word, columns.tag]):
            if record.get(column) in (None, ""):
                raise ValueError(f"{where}: This row's {column!r} is empty.")
    words = [str(record[columns.word]) for _, record, _ in post]
    words = [word.strip(" ") or word for word in words]
    tags = [record[columns.tag] for _, record, _ in post] if columns.tag else None
    rest = {name: cell for name, cell in post[0].value.items() if name not in (columns.word, columns.tag)}
    # Elsewhere, a column of that name is the text.
    rest = {"sentence_id" if plain_name(name) == "sentence" else name: cell for name, cell in rest.items()}
    record = rest | {"tokens": words} | ({"ner_tags": tags} if tags else {})
    read_from = {"tokens": columns.word} | ({"tags": columns.tag} if columns.tag else {})
    return RawPost(
        post[0].where, record, {"text": None, "tokens": words}, tags.copy if tags else None, read_from
    )
