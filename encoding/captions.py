"""Lays out scenes' captions as the pieces that the model's caption encoder takes."""

from collections.abc import Sequence

import numpy as np
import torch

from ..inputs.pieces import MAX_CAPTION_PIECES, MAX_PIECE_CHARACTERS, PieceEncoder
from ..inputs.rows import Features
from ..vision.scenes import Scene

MAX_CHARACTERS = MAX_CAPTION_PIECES * MAX_PIECE_CHARACTERS

Passage = tuple[tuple[int, str], ...]
"""Captions that are encoded together, each with its slot: the global one alone, or all the dense ones."""


def passages_of(scene: Scene) -> tuple[Passage, Passage]:
    """The global passage and the dense one. Either may be empty."""
    captions = enumerate(area.caption for area in scene.areas())
    filled = tuple((slot, text[:MAX_CHARACTERS]) for slot, text in captions if text and not text.isspace())
    count = 1 if filled and filled[0][0] == 0 else 0
    return filled[:count], filled[count:]


def encode_passages(encoder: PieceEncoder, passages: Sequence[Passage]) -> Features:
    """`caption_ids` (passages, pieces), and in `caption_slots` each piece's slot, or -1 for padding."""
    known = encoder.texts((text for passage in passages for _, text in passage), MAX_CAPTION_PIECES)
    rows = []
    for passage in passages:
        ids: list[int] = []
        slots: list[int] = []
        for slot, text in passage:
            if known[text]:
                segment = [*([] if ids else [encoder.opening]), *known[text], encoder.separator]
                ids += segment
                slots += [slot] * len(segment)
        rows.append((ids, slots))
    shape = (len(rows), max(1, *(len(ids) for ids, _ in rows)))
    all_ids, all_slots = np.zeros(shape, np.int64), np.full(shape, -1, np.int64)
    for row, (ids, slots) in enumerate(rows):
        all_ids[row, : len(ids)], all_slots[row, : len(ids)] = ids, slots
    return {"caption_ids": torch.from_numpy(all_ids), "caption_slots": torch.from_numpy(all_slots)}
