"""A post as numbers, and rows stacked into the batch that the model takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import pad

TEXT, WRITING, CONTEXT = range(3)  # The values of `segment_ids`.
NO_LABEL = -100
UNSCORED = -1.0  # The relevance where there was nothing to score.

Batch = dict[str, Tensor]
Features = dict[str, Tensor]
"""The frozen features of one picture, by slot. It is empty for a picture that gives the model nothing."""

# Each feature's type, and the value that means "nothing here".
FEATURES: dict[str, tuple[torch.dtype, int]] = {
    "pyramid": (torch.float, 0),
    "pyramid_mask": (torch.bool, 0),
    "caption_vectors": (torch.float, 0),
    "caption_mask": (torch.bool, 0),
    "caption_ids": (torch.long, 0),
    "caption_slots": (torch.long, -1),
}
TEXT_COLUMNS = ("input_ids", "word_starts", "segment_ids", "word_echoes")

NEEDS_PROCESSOR = (
    "MVPN tags words, not pieces, so its inputs come from its processor and not from a bare tokenizer:\n"
    "    processor = AutoProcessor.from_pretrained(repo, trust_remote_code=True)\n"
    '    inputs = processor(text="Mickey is home", images="dog.jpg")   # in place of tokenizer(...)\n'
    '    model.decode(model(**inputs).logits, inputs["word_mask"])\n'
    "To train, keep the `tokens` and `ner_tags` columns as they are, and pass these:\n"
    "    TrainingArguments(..., remove_unused_columns=False)\n"
    "    Trainer(..., data_collator=processor.collator(model.config), processing_class=processor)"
)


@dataclass
class Row:
    """One post as the model's numbers.

    Attributes:
        input_ids: The pieces. A long text is its windows laid end to end.
        word_starts: The place of each word's first piece.
        segment_ids: For each piece: `TEXT`, `WRITING` or `CONTEXT`.
        word_echoes: For each word: the place where the writing or the context repeats it, or else its start.
        labels: The id of each word's gold tag.
        relevance: One for each picture, or `UNSCORED`.
        features: For each picture: its features, or the file that holds them.
        line_starts: The numbers of the words that begin a line, and so cannot go on with a name.
    """

    input_ids: Sequence[int]
    word_starts: Sequence[int]
    segment_ids: Sequence[int]
    word_echoes: Sequence[int]
    labels: Sequence[int] | None = None
    relevance: Sequence[float] = ()
    features: Sequence[Features | Path] = field(default=(), repr=False)
    line_starts: Sequence[int] = ()

    def to_columns(self, blank: Features) -> dict[str, Any]:
        """A row of a dataset. It has at least one picture and all of `blank`'s features, so that Arrow
        finds the same types in every row."""
        pictures = [blank | _loaded(features) for features in self.features] or [blank]
        stacked = {name: _stack([picture[name] for picture in pictures], name) for name in blank}
        columns: dict[str, Any] = {name: np.array(getattr(self, name), np.int64) for name in TEXT_COLUMNS}
        columns |= {} if self.labels is None else {"labels": np.array(self.labels, np.int64)}
        columns["begins_line"] = np.isin(np.arange(len(self.word_starts)), self.line_starts)
        arrays = {name: values.cpu().to(FEATURES[name][0]).numpy() for name, values in stacked.items()}
        return columns | {"relevance": list(self.relevance) or [1.0]} | arrays

    @classmethod
    def from_columns(cls, columns: Mapping[str, Any]) -> Self:
        """The inverse of `to_columns`."""
        if "word_starts" not in columns:
            raise ValueError(NEEDS_PROCESSOR)
        if missing := [name for name in (*TEXT_COLUMNS, "relevance") if name not in columns]:
            raise ValueError(
                f"These rows lack {missing[0]!r}. Map the dataset with processor.precompute again."
            )
        stacked = {
            name: torch.as_tensor(columns[name], dtype=dtype)
            for name, (dtype, _) in FEATURES.items()
            if columns.get(name) is not None
        }
        relevance = columns["relevance"]
        features = [
            {name: values[index] for name, values in stacked.items()} for index in range(len(relevance))
        ]
        text = {name: columns[name] for name in TEXT_COLUMNS}
        line_starts = np.flatnonzero(np.asarray(columns.get("begins_line", ()))).tolist()
        return cls(
            **text,
            labels=columns.get("labels"),
            relevance=relevance,
            features=features,
            line_starts=line_starts,
        )


def collate_rows(rows: Sequence[Row], pad_token_id: int) -> Batch:
    """Pad and stack rows. Features stay on their device; all else is on the CPU."""
    input_ids = _pad_lists([row.input_ids for row in rows], -1)
    word_starts = _pad_lists([row.word_starts for row in rows], -1)
    arrays = {
        "input_ids": np.where(input_ids >= 0, input_ids, pad_token_id),
        "attention_mask": input_ids >= 0,
        "segment_ids": _pad_lists([row.segment_ids for row in rows], TEXT),
        "word_starts": word_starts.clip(min=0),
        "word_echoes": _pad_lists([row.word_echoes for row in rows], 0),
        "word_mask": word_starts >= 0,
    }
    if any(row.labels is not None for row in rows):
        arrays["labels"] = _pad_lists([() if row.labels is None else row.labels for row in rows], NO_LABEL)
    if any(row.line_starts for row in rows):
        arrays["begins_line"] = np.zeros(word_starts.shape, bool)
        for flags, row in zip(arrays["begins_line"], rows, strict=True):
            flags[list(row.line_starts)] = True
    if any(len(row.relevance) for row in rows):
        arrays["relevance"] = _pad_lists([row.relevance for row in rows], 1.0)
    batch = {name: torch.from_numpy(values) for name, values in arrays.items()}
    return batch | stack_features([row.features for row in rows])


def stack_features(posts: Sequence[Sequence[Features | Path]]) -> Batch:
    """Each feature that any picture has, as (posts, pictures, ...), with blanks for the other pictures."""
    most = max(map(len, posts))
    pictures = [_loaded(post[index]) if index < len(post) else {} for post in posts for index in range(most)]
    batch = {}
    for name, (_, nothing) in FEATURES.items():
        example = next((picture[name] for picture in pictures if name in picture), None)
        if example is not None:
            blank = torch.full_like(example, nothing)
            stacked = _stack([picture.get(name, blank) for picture in pictures], name)
            batch[name] = stacked.unflatten(0, (len(posts), most))
    return batch


def batches_by_size(rows: Sequence[Row], size: int) -> list[list[int]]:
    """Row numbers in batches of similar length, with fewer rows in a batch where they are long.

    Posts with several pictures go together, so that the others are not padded to match them.
    """
    batches: list[list[int]] = []
    for has_several in (False, True):
        chosen = [index for index, row in enumerate(rows) if (len(row.features) > 1) == has_several]
        for place, index in enumerate(sorted(chosen, key=lambda index: len(rows[index].input_ids))):
            room = min(size, size * 64 // len(rows[index].input_ids))
            if place == 0 or len(batches[-1]) >= room:
                batches.append([])
            batches[-1].append(index)
    return batches


def _loaded(features: Features | Path) -> Features:
    return load_file(features) if isinstance(features, Path) else features


def _stack(tensors: list[Tensor], name: str) -> Tensor:
    """Stack one feature of many pictures. Only a caption's pieces vary in number."""
    if name in ("caption_ids", "caption_slots"):
        longest = max(tensor.shape[-1] for tensor in tensors)
        tensors = [
            pad(tensor, (0, longest - tensor.shape[-1]), value=FEATURES[name][1]) for tensor in tensors
        ]
    return torch.stack(tensors)


def _pad_lists(lists: Sequence[Sequence[Any]], nothing: int | float) -> np.ndarray:
    shape = (len(lists), max(1, *map(len, lists)))
    table = np.full(shape, nothing, dtype=np.int64 if isinstance(nothing, int) else np.float32)
    for index, values in enumerate(lists):
        table[index, : len(values)] = values
    return table
