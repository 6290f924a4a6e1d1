"""Words and captions as tokenizer pieces, with long texts cut into overlapping windows."""

import unicodedata
from collections.abc import Sequence
from itertools import accumulate, chain
from typing import Any

from .words import URL

MAX_WORD_PIECES = 32
MAX_CAPTION_PIECES = 48


def _normal(text: str) -> str:
    """One form for accents and blanks. A lone surrogate, as left by a cut emoji, would stop the tokenizer."""
    return " ".join(unicodedata.normalize("NFC", text.encode(errors="replace").decode()).split())


def _encode(tokenizer: Any, texts: Sequence[str], limit: int) -> dict[str, list[int]]:
    """The pieces of each distinct text, as it would be cut in the middle of a sentence."""
    distinct = list(dict.fromkeys(texts))
    if not distinct:
        return {}
    encoded = tokenizer(
        [f" {_normal(text)}" for text in distinct],
        add_special_tokens=False,
        split_special_tokens=True,  # A user's "[SEP]" or "<pad>" stays text.
        truncation=True,
        max_length=limit,
        return_attention_mask=False,
        return_token_type_ids=False,
    )
    return dict(zip(distinct, encoded["input_ids"], strict=True))


def encode_words(tokenizer: Any, texts: Sequence[Sequence[str]], window: int) -> list[dict[str, list[int]]]:
    """For each list of words, its `input_ids`, and in `word_starts` the place of each word's first piece."""
    # The letters of a shortened link carry nothing, and cost a dozen pieces.
    texts = [["http" if URL.match(word) else word for word in words] for words in texts]
    known = _encode(tokenizer, list(chain.from_iterable(texts)), MAX_WORD_PIECES)
    rows = []
    for words in texts:
        pieces = [known[word] or [tokenizer.unk_token_id] for word in words]
        starts = list(accumulate(map(len, pieces), initial=0))[:-1]
        rows.append(_windows(tokenizer, list(chain.from_iterable(pieces)), starts, window))
    return rows


def _windows(tokenizer: Any, pieces: list[int], starts: list[int], window: int) -> dict[str, list[int]]:
    """Lay full windows end to end, and read each word from the window where it has most context."""
    room = window - 2
    margin = room // 8
    firsts = [*range(0, len(pieces) - room, room - 2 * margin), max(len(pieces) - room, 0)]
    input_ids = []
    for first in firsts:
        input_ids += [tokenizer.cls_token_id, *pieces[first : first + room], tokenizer.sep_token_id]
    word_starts, index = [], 0
    for start in starts:
        # Move on to the next window in the middle of the overlap.
        while index + 1 < len(firsts) and 2 * start >= firsts[index] + room + firsts[index + 1]:
            index += 1
        word_starts.append(index * window + 1 + start - firsts[index])
    return {"input_ids": input_ids, "word_starts": word_starts}


def encode_captions(tokenizer: Any, captions: Sequence[Sequence[str | None]]) -> list[dict[str, Any]]:
    """Encode each post's captions, given by slot, as two sequences: the global one, and the dense ones.

    `caption_slots` gives the slot that each piece is pooled into, and -1 for padding.
    """
    texts = [text for slots in captions for text in slots if text and text.strip()]
    known = _encode(tokenizer, texts, MAX_CAPTION_PIECES)
    rows = []
    for by_slot in captions:
        ids: list[list[int]] = [[], []]
        slots: list[list[int]] = [[], []]
        for slot, text in enumerate(by_slot):
            if text and known.get(text):
                sequence = min(slot, 1)
                opening = [] if ids[sequence] else [tokenizer.cls_token_id]
                segment = [*opening, *known[text], tokenizer.sep_token_id]
                ids[sequence] += segment
                slots[sequence] += [slot] * len(segment)
        length = max(1, *map(len, ids))
        rows.append(
            {
                "caption_ids": [row + [0] * (length - len(row)) for row in ids],
                "caption_slots": [row + [-1] * (length - len(row)) for row in slots],
            }
        )
    return rows
