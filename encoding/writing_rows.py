"""A row for the writing in each picture. Here the writing is tagged, and the text is read beside it."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..inputs.layout import Layout
from ..inputs.pieces import PieceEncoder
from ..inputs.posts import PictureName, Post
from ..inputs.rows import Row
from ..inputs.tags import label_ids, tags_of
from ..inputs.windows import lay_out
from ..inputs.words import PLAIN_STYLE, URL, Offsets, Words, line_starts
from ..vision.scenes import Scene
from ..vision.writing import Writing
from .written_words import block_starts, find_names, recased


class EncodedWriting(NamedTuple):
    """The writing in one of a post's pictures, as a text to tag. `words` index it."""

    picture: int
    writing: Writing
    words: Offsets
    row: Row


@dataclass
class WritingEncoder:
    """Makes those rows.

    Attributes:
        split: Cuts texts into words as the model does.
        labels: The label set, if the rows are to be trained on.
    """

    layout: Layout
    encoder: PieceEncoder
    split: Callable[[Sequence[Post]], list[Words]]
    labels: Sequence[str] | None

    def __call__(self, post: Post, scenes: Sequence[Scene]) -> list[EncodedWriting]:
        writings = {index: s.reading for index, s in enumerate(scenes) if s.is_tagged and s.reading}
        if self.labels is not None:
            writings = _with_unread_names(writings, post.picture_entities or ())
        return [self._encode(post, index, one) for index, one in writings.items() if one.text.strip()]

    def _encode(self, post: Post, picture: int, writing: Writing) -> EncodedWriting:
        layout, encoder = self.layout, self.encoder
        # A model that knows only sentences takes a capital for a name, so it gets common words in lower case.
        spelling = recased(writing.text, post.text, encoder, lowers=not layout.learnt_pictures)
        [words] = self.split([Post(spelling)])
        [beside] = encoder.segments([[URL.sub("", post.text)]], layout.pieces_beside_writing)
        blocks = block_starts(writing.text, words.offsets)
        wraps = set(line_starts(writing.text, words.offsets)) - set(blocks) if layout.learnt_pictures else ()
        row = lay_out(encoder, words.pieces, beside, [], layout.window, blocks, wraps)
        if self.labels is not None:
            spans = find_names(writing.text, words.offsets, post.names_in(picture))
            row.labels = label_ids(tags_of(spans, len(words.offsets)), self.labels)
        return EncodedWriting(picture, writing, words.offsets, row)


def _with_unread_names(writings: dict[int, Writing], names: Sequence[PictureName]) -> dict[int, Writing]:
    """Add each gold name that OCR missed as a block of its own, like a logo. Else it would teach nothing."""
    texts = {index: writing.text for index, writing in writings.items()}
    for name in names:
        pictures = [index for index in texts if name.picture in (None, index)]
        if pictures and not any(find_names(texts[i], PLAIN_STYLE.split(texts[i]), [name]) for i in pictures):
            blocks = list(filter(None, texts[pictures[0]].split("\n\n")))
            any_place = zlib.crc32(ascii(name.word).encode()) % (len(blocks) + 1)
            blocks.insert(any_place, name.word)
            texts[pictures[0]] = "\n\n".join(blocks)
    return {index: Writing(text) for index, text in texts.items()}
