"""GLiNER's training data: `tokenized_text`, and in `ner` each entity's first word, last word and type."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from ...inputs.words import token_offsets
from ..cells import written_list
from ..options import DataOptions
from .rows import Item, RawPost


def matches(value: Any) -> bool:
    return isinstance(value, dict) and "tokenized_text" in value and "ner" in value


def read(items: Iterable[Item], options: DataOptions) -> Iterator[RawPost]:
    for item in items:
        record = item.record()
        words = written_list(record.get("tokenized_text"))
        if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
            raise ValueError(f"{item.where}: GLiNER's 'tokenized_text' is a list of strings.")
        labels = partial(_character_spans, words, record.get("ner"))
        yield RawPost(
            item.where,
            record,
            {"text": None, "tokens": words},
            labels,
            {"tokens": "tokenized_text", "tags": "ner"},
        )


def _character_spans(words: list[str], entities: Any) -> list[dict[str, Any]]:
    """The entities as offsets into the words joined by spaces."""
    text, offsets = token_offsets(words)
    entities = written_list(entities)
    spans = []
    for entity in entities if isinstance(entities, list) else [entities]:
        match entity:
            case [int(first), int(last), label, *_] if 0 <= first <= last < len(words):
                start, end = offsets[first][0], offsets[last][1]
                spans.append({"start": start, "end": end, "label": label, "text": text[start:end]})
            case _:
                raise ValueError(
                    f"An entity is [first word, last word, type], with words from 0 to {len(words) - 1}; "
                    f"got {str(entity)[:80]}."
                )
    return spans
