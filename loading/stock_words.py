"""The words of a post as a stock model learnt them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import regex

from ..encoding.builder import RowBuilder
from ..inputs.pieces import Pieces, normal_form
from ..inputs.posts import Post
from ..inputs.words import UNSPACED, Offsets, Words, WordStyle
from ..processing_mvpn import MVPNProcessor

STOCK_STYLE = WordStyle(attached="'&", clitics=True, abbreviations=True)
"""As in CoNLL-2003. A model that learnt `O'Brien` as one word was taught no tags for its later pieces."""

_UNSPACED = regex.compile(rf"[{UNSPACED}]")


class StockRowBuilder(RowBuilder):
    """A stock model learnt Chinese, Japanese and Thai as running text, so its tokenizer finds those words.

    An MVPN model learns them a character at a time, each after a space.
    """

    def split(self, posts: Sequence[Post]) -> list[Words]:
        split = super().split(posts)
        if self.text_encoder.tokenizer.is_fast:
            for number, (post, words) in enumerate(zip(posts, split, strict=True)):
                if _UNSPACED.search(words.text):
                    split[number] = (
                        self._as_running_text(words) if post.tokens is None else self._unspaced(words)
                    )
        return split

    def _as_running_text(self, words: Words) -> Words:
        """Tokenise whole each run of words with such a script. Words that share a piece become one."""
        offsets: Offsets = []
        pieces: list[Pieces] = []
        for run in _runs(words.offsets):
            start, end = words.offsets[run][0][0], words.offsets[run][-1][1]
            joined = (
                self._joined(words.text, words.offsets[run])
                if _UNSPACED.search(words.text, start, end)
                else {}
            )
            offsets += joined or words.offsets[run]
            pieces += joined.values() or words.pieces[run]
        return Words(words.text, offsets, pieces)

    def _joined(self, text: str, run: Offsets) -> dict[tuple[int, int], Pieces]:
        """The pieces of a run of words, by the offsets of the words that they leave apart."""
        spellings = [normal_form(text[start:end]) for start, end in run]
        word_at = [number for number, spelling in enumerate(spellings) for _ in spelling]
        encoding = self.text_encoder.backend().encode("".join(spellings), add_special_tokens=False)
        groups: list[tuple[int, Pieces]] = []  # Each with its first word.
        covered = -1  # The last word that a piece has reached.
        for piece, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
            if start < end and not self._is_blank(piece):
                if word_at[start] > covered:
                    groups.append((word_at[start] if groups else 0, []))
                groups[-1][1].append(piece)
                covered = word_at[end - 1]
        edges = [run[first][0] for first, _ in groups] + [run[-1][1]]
        return {edge: pieces for edge, (_, pieces) in zip(pairwise(edges), groups, strict=True)}

    def _unspaced(self, words: Words) -> Words:
        """A caller's own tokens stay as they are cut, and only lose the space before them."""
        pieces = list(words.pieces)
        for number, offsets in enumerate(words.offsets):
            if _UNSPACED.search(words.text, *offsets):
                pieces[number] = next(iter(self._joined(words.text, [offsets]).values()), pieces[number])
        return words._replace(pieces=pieces)

    def _is_blank(self, piece: int) -> bool:
        """Whether it is the bare mark that SentencePiece puts before any text."""
        return self.text_encoder.tokenizer.convert_ids_to_tokens(piece) in ("▁", "Ġ")


class StockProcessor(MVPNProcessor):
    """The processor of a stock model."""

    builder_class = StockRowBuilder


def _runs(words: Offsets) -> Iterator[slice]:
    """The stretches of words with no blank between them."""
    first = 0
    for number in range(1, len(words) + 1):
        if number == len(words) or words[number][0] > words[number - 1][1]:
            yield slice(first, number)
            first = number
