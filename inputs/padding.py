"""Stacks rows, one a post, into the batch that the model takes."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

Row = dict[str, Any]

# Each field of a row, with its type and the value that means "nothing here".
FIELDS: dict[str, tuple[torch.dtype, float]] = {
    "input_ids": (torch.long, -1),
    "word_starts": (torch.long, -1),
    "labels": (torch.long, -100),
    "pyramid": (torch.float, 0),
    "pyramid_mask": (torch.bool, False),
    "caption_vectors": (torch.float, 0),
    "caption_mask": (torch.bool, False),
    "caption_ids": (torch.long, 0),
    "caption_slots": (torch.long, -1),
    "relevance": (torch.float, 1),
}


def stack_rows(rows: Sequence[Mapping[str, Any]]) -> dict[str, torch.Tensor]:
    """Pad and stack each field that any row has."""
    batch = {}
    for name, (dtype, nothing) in FIELDS.items():
        values = {
            index: torch.as_tensor(row[name], dtype=dtype)
            for index, row in enumerate(rows)
            if row.get(name) is not None
        }
        if values:
            shape = [max(1, *sizes) for sizes in zip(*(v.shape for v in values.values()), strict=True)]
            batch[name] = torch.full([len(rows), *shape], nothing, dtype=dtype)
            for index, value in values.items():
                batch[name][index][tuple(slice(size) for size in value.shape)] = value
    return batch


def collate_rows(rows: Sequence[Mapping[str, Any]], pad_token_id: int) -> dict[str, torch.Tensor]:
    """Stack rows, and add the masks of their pieces and words."""
    batch = stack_rows(rows)
    batch["attention_mask"] = batch["input_ids"] >= 0
    batch["input_ids"].masked_fill_(~batch["attention_mask"], pad_token_id)
    batch["word_mask"] = batch["word_starts"] >= 0
    batch["word_starts"].clamp_(min=0)
    return batch


def batches_by_length(rows: Sequence[Mapping[str, Any]], size: int) -> list[list[int]]:
    """Row numbers in batches of similar length, with fewer rows in a batch where they are long."""
    batches: list[list[int]] = []
    for index in sorted(range(len(rows)), key=lambda index: len(rows[index]["input_ids"])):
        room = min(size, size * 64 // len(rows[index]["input_ids"]))
        if not batches or len(batches[-1]) >= room:
            batches.append([])
        batches[-1].append(index)
    return batches
