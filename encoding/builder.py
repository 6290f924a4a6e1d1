"""The one way from posts to rows: for the pipeline, the processor, `precompute` and training."""

import gc
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch

from ..inputs.pieces import MAX_CAPTION_PIECES, PieceEncoder, respell
from ..inputs.posts import Post
from ..inputs.rows import UNSCORED, Batch, Row, collate_rows, stack_features
from ..inputs.tags import label_ids
from ..inputs.windows import lay_out
from ..inputs.words import Offsets, Words, WordStyle, line_starts, token_offsets
from ..vision.scenes import Scene
from .captions import encode_passages, passages_of
from .scene_maker import PICTURES_AT_ONCE_ON_ACCELERATOR, PendingScenes, SceneMaker
from .views import backbone_inputs_by_post
from .writing_rows import EncodedWriting, WritingEncoder

POSTS_A_BLOCK = 512
CHARACTERS_A_BLOCK = 200_000
PICTURES_A_BLOCK = {"cpu": 256}
BLOCKS_AHEAD_ON_ACCELERATOR = 2
ALWAYS_FROZEN = 10_000  # Python itself may have frozen a few hundred objects. More are a program's own doing.


@dataclass
class EncodedPost:
    """A post as the model gets it. `words` index `text`, and there is a scene for each picture."""

    text: str
    words: Offsets
    scenes: list[Scene]
    row: Row
    writings: list[EncodedWriting] = field(default_factory=list)

    def rows(self) -> list[Row]:
        return [self.row, *(writing.row for writing in self.writings)]


@dataclass(kw_only=True)
class RowBuilder(SceneMaker):
    """Adds the text's side to a post's scenes.

    Attributes:
        labels: The label set, if rows are to hold their posts' gold tags.
        bfloat16: Whether the networks compute in it, whatever the type of their weights.
    """

    text_encoder: PieceEncoder
    caption_encoder: PieceEncoder
    word_style: WordStyle
    labels: Sequence[str] | None = None
    block_size: int = POSTS_A_BLOCK
    bfloat16: bool = False

    def stream(self, posts: Iterable[Post]) -> Iterator[list[EncodedPost]]:
        """The encoded posts, a block at a time. For an accelerator, the next are decoded meanwhile."""
        ahead = 0 if self.device.type == "cpu" else BLOCKS_AHEAD_ON_ACCELERATOR
        most_pictures = PICTURES_A_BLOCK.get(self.device.type, PICTURES_AT_ONCE_ON_ACCELERATOR)
        waiting: deque[tuple[list[Post], PendingScenes]] = deque()
        with _sparing_the_collector() if ahead else nullcontext():
            for block in _blocks(posts, self.block_size, most_pictures):
                waiting.append((block, self.start(block)))
                if len(waiting) > ahead:
                    yield self._encode(*waiting.popleft())
            while waiting:
                yield self._encode(*waiting.popleft())

    def batch(self, posts: Sequence[Post]) -> Batch:
        """One batch with pixels and captions' pieces, for a model that does its own frozen work."""
        encoded = self._encode(posts, self.start(posts), keep_pictures=True)
        batch = collate_rows([post.row for post in encoded], self.text_encoder.tokenizer.pad_token_id)
        if self.reader.layout.pixels:
            batch |= backbone_inputs_by_post([post.scenes for post in encoded], self.reader.layout)
        passages = [list(map(passages_of, post.scenes)) for post in encoded]
        if any(any(pair) for of_post in passages for pair in of_post):
            encode = partial(encode_passages, self.caption_encoder)
            batch |= stack_features([list(map(encode, of_post)) for of_post in passages])
        return batch

    def precision(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.device.type, torch.bfloat16) if self.bfloat16 else nullcontext()

    def split(self, posts: Sequence[Post]) -> list[Words]:
        """Each post's words, and their pieces."""
        texts = list(map(self._offsets, posts))
        pieces = self.text_encoder.words([[text[a:b] for a, b in offsets] for text, offsets in texts])
        return [Words(*text, of_text) for text, of_text in zip(texts, pieces, strict=True)]

    def _offsets(self, post: Post) -> tuple[str, Offsets]:
        """Tokens that do not spell out a post's whole text give way to it, unless gold tags need them."""
        if post.tokens is not None:
            text, offsets = token_offsets(post.tokens, post.text)
            if text == post.text or post.tags is not None:
                return text, offsets
            self.reader.notices.say("A post's tokens do not spell out its text, so its text is split anew.")
        return post.text, self.word_style.split(post.text)

    def _encode(
        self, posts: Sequence[Post], pending: PendingScenes, keep_pictures: bool = False
    ) -> list[EncodedPost]:
        with self.precision():
            scenes = self.finish(pending, keep_pictures)
        layout, encoder = self.reader.layout, self.text_encoder
        writings = encoder.segments(list(map(self._writings, scenes)), layout.writing_pieces)
        contexts = encoder.segments(list(map(self._contexts, posts)), layout.context_pieces)

        encoded = []
        for index, (post, words) in enumerate(zip(posts, self.split(posts), strict=True)):
            labels = None if self.labels is None or post.tags is None else label_ids(post.tags, self.labels)
            breaks = self._line_starts(words, labels)
            row = lay_out(encoder, words.pieces, writings[index], contexts[index], layout.window, breaks)
            row.labels = labels
            row.relevance = [UNSCORED if one.relevance is None else one.relevance for one in scenes[index]]
            row.features = [scene.features or {} for scene in scenes[index]]
            encoded.append(EncodedPost(words.text, words.offsets, scenes[index], row))
        if self.in_pictures:
            encode_writings = WritingEncoder(layout, encoder, self.split, self.labels)
            for post, result in zip(posts, encoded, strict=True):
                result.writings = encode_writings(post, result.scenes)
        return encoded

    def tags_pictures_of(self, post: Post) -> bool:
        """To train on, only pictures whose names are labelled are of use."""
        return self.in_pictures and (self.labels is None or post.picture_entities is not None)

    def read_in_part(self, post: Post, scenes: list[Scene]) -> list[str]:
        """The inputs beside a post's text that are too long to be read whole."""
        layout, encoder = self.reader.layout, self.text_encoder
        captions = [text for scene in scenes for passage in passages_of(scene) for _, text in passage]
        is_cut = {
            "context": encoder.is_cut(self._contexts(post), layout.context_pieces),
            "writing": encoder.is_cut(self._writings(scenes), layout.writing_pieces),
            "captions": any(self.caption_encoder.is_cut([text], MAX_CAPTION_PIECES) for text in captions),
        }
        return [name for name in is_cut if is_cut[name]]

    def _line_starts(self, words: Words, gold: Sequence[int] | None) -> list[int]:
        """The words before which a name has to end. A gold name that goes on is not contradicted."""
        starts = [] if self.reader.layout.names_cross_lines else line_starts(words.text, words.offsets)
        if gold is None or self.labels is None:
            return starts
        kept = [number for number in starts if not self.labels[gold[number]].startswith("I-")]
        if kept != starts:
            self.reader.notices.say(
                "A gold name crosses a line break, which this model's names never do. To let them, load it "
                "with names_cross_lines=True."
            )
        return kept

    def _writings(self, scenes: list[Scene]) -> list[str]:
        counts = self.reader.layout.counts
        # In float32, as the model compares it.
        counted = [
            scene for scene in scenes if scene.relevance is None or counts(np.float32(scene.relevance))
        ]
        return [
            respell(scene.writing, scene.text) for scene in counted if scene.writing and scene.writing.strip()
        ]

    def _contexts(self, post: Post) -> list[str]:
        if not (post.context and post.context.strip()):
            return []
        if not self.reader.layout.context:
            self.reader.notices.unused("contexts")
        return [post.context] if self.reader.layout.context else []


@contextmanager
def _sparing_the_collector() -> Iterator[None]:
    """Keep Python's garbage collector off the objects that exist already. With torch and transformers
    imported, one walk over them takes as long as a GPU needs for a block of posts."""
    is_ours = gc.get_freeze_count() < ALWAYS_FROZEN
    if is_ours:
        gc.freeze()
    try:
        yield
    finally:
        if is_ours:
            gc.unfreeze()


def _blocks(posts: Iterable[Post], size: int, most_pictures: int) -> Iterator[list[Post]]:
    block: list[Post] = []
    pictures = characters = 0
    for post in posts:
        block.append(post)
        pictures += len(post.pictures)
        characters += len(post.text) + sum(len(picture.writing or "") for picture in post.pictures)
        if len(block) == size or pictures >= most_pictures or characters >= CHARACTERS_A_BLOCK:
            yield block
            block, pictures, characters = [], 0, 0
    if block:
        yield block
