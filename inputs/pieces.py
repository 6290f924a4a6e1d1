"""Words, captions, writing and context as a tokenizer's pieces."""

import json
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import regex
from tokenizers import Tokenizer
from transformers import PreTrainedTokenizerBase

from .readable import readable
from .words import URL

MAX_WORD_PIECES = 32
MAX_CAPTION_PIECES = 48
MAX_PIECE_CHARACTERS = 100  # Text past this many characters for each wanted piece is not even tokenised.
REMEMBERED_CHARACTERS = 400_000

Pieces = list[int]

_WORD = regex.compile(r"\w+")


class PieceEncoder:
    """A tokenizer that cuts any text as it would in the middle of a sentence."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase) -> None:
        self.tokenizer = tokenizer
        self.opening: int = tokenizer.cls_token_id
        self.separator: int = tokenizer.sep_token_id
        # RoBERTa doubles the separator between two segments, and BERT does not.
        self.joiner: Pieces = [self.separator] * (tokenizer.num_special_tokens_to_add(pair=True) - 3)
        self._words: dict[str, Pieces] = {}
        self._remembered = 0

    def fingerprint(self) -> dict[str, Any]:
        """All that the pieces depend on."""
        if not self.tokenizer.is_fast:
            return self.tokenizer.get_vocab()
        rules = json.loads(self.tokenizer.backend_tokenizer.to_str())
        return {name: value for name, value in rules.items() if name not in ("truncation", "padding")}

    def texts(self, texts: Iterable[str], limit: int) -> dict[str, Pieces]:
        """The first `limit` pieces of each distinct text."""
        normal = {text: normal_form(text[: limit * MAX_PIECE_CHARACTERS]) for text in dict.fromkeys(texts)}
        encoded = self.encode([f" {text}" for text in normal.values()])
        return {text: pieces[:limit] for text, pieces in zip(normal, encoded, strict=True)}

    def encode(self, texts: list[str]) -> list[Pieces]:
        """Each text just as it is. A user's "[SEP]" or "<pad>" stays text."""
        if not texts:
            return []
        if not self.tokenizer.is_fast:  # BERTweet's, for one, is written in Python.
            options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
            return self.tokenizer(texts, **options)["input_ids"]
        return [
            encoding.ids for encoding in self.backend().encode_batch_fast(texts, add_special_tokens=False)
        ]

    def backend(self) -> Tokenizer:
        """The tokenizer's own call sets these anew each time, and takes several times as long on a word."""
        backend = self.tokenizer.backend_tokenizer
        backend.no_padding()
        backend.no_truncation()
        backend.encode_special_tokens = True
        return backend

    def words(self, texts: Sequence[Sequence[str]]) -> list[list[Pieces]]:
        """The pieces of each word of each text. Every word gets at least one."""
        if self._remembered > REMEMBERED_CHARACTERS:
            self._words, self._remembered = {}, 0
        known = self._words
        new = {word for words in texts for word in words if word not in known}
        self._remembered += sum(map(len, new))
        # The letters of a shortened link carry nothing, and cost a dozen pieces.
        spellings = {word: "http" if URL.match(readable(word)) else word for word in new}
        encoded = self.texts(spellings.values(), MAX_WORD_PIECES)
        unknown = [self.tokenizer.unk_token_id]
        known.update({word: encoded[spelling] or unknown for word, spelling in spellings.items()})
        return [[known[word] for word in words] for words in texts]

    def segments(self, posts: Sequence[Sequence[str]], limit: int) -> list[Pieces]:
        """For each post, its texts as one `segment`."""
        known = self.texts((text for texts in posts for text in texts), limit)
        return [self.segment((known[text] for text in texts), limit) for texts in posts]

    def is_cut(self, texts: Sequence[str], limit: int) -> bool:
        """Whether some of these texts would be left out of one `segment`."""
        parts = list(self.texts(texts, limit + 1).values())
        return len(self.segment(parts, limit)) < len(self.segment(parts, len(parts) * (limit + 2)))

    def segment(self, parts: Iterable[Pieces], limit: int) -> Pieces:
        """A further segment of at most `limit` pieces, which `parts` share evenly, whatever their order."""
        shortest_first = sorted({tuple(part) for part in parts if part}, key=lambda part: (len(part), part))
        pieces: Pieces = []
        for done, part in enumerate(shortest_first):
            share = (limit + 1 - len(pieces)) // (len(shortest_first) - done)
            if share > 1:
                pieces += [*part[: share - 1], self.separator]
        return self.joiner + pieces if pieces else []


def respell(writing: str, text: str) -> str:
    """Give the words in a picture the letter case that they have in its post.

    Signs and headlines are set in capitals, and "KEATON" shares no piece with "Keaton".
    """
    spellings = {word.casefold(): word for word in _WORD.findall(readable(text))}
    return _WORD.sub(lambda found: spellings.get(found[0].casefold(), found[0]), readable(writing))


def normal_form(text: str) -> str:
    """One form for letters and blanks. A lone surrogate, as left by a cut emoji, would stop the tokenizer."""
    text = readable(text)
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.encode(errors="replace").decode())
    return " ".join(text.split())
