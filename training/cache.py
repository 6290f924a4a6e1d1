"""Does the frozen work once a picture, and keeps it on disk by content and by the parts' settings."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import torch
from accelerate import PartialState

from ..auto import MVPNForTokenClassification
from ..encoding.builder import POSTS_A_BLOCK, EncodedPost
from ..evaluation.progress import progress
from ..inputs.batches import chunks
from ..inputs.checks import as_post
from ..inputs.pieces import PieceEncoder
from ..inputs.rows import Row
from ..processing_mvpn import MVPNProcessor
from .store import DiskStore

POSTS_BETWEEN_WRITES_ON_CPU = 16


class CachedRows(torch.utils.data.Dataset[Row]):
    """Training rows. Each picture's features stay on disk until its batch is made."""

    def __init__(self, encoded: Iterable[EncodedPost]) -> None:
        self.rows: list[Row] = []
        self.picture_errors: list[str] = []
        for post in encoded:
            self.rows += post.rows()
            self.picture_errors += [str(scene.error) for scene in post.scenes if scene.error]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Row:
        return self.rows[index]

    def lengths(self) -> list[int]:
        return [len(row.input_ids) for row in self.rows]


class FeatureCache:
    """Does the frozen work once a picture, and keeps it on disk for later epochs and runs.

    Args:
        model: The model that is to be trained, on the device that is to do the work.
        processor: Its processor.
        folder: The default is `$MVPN_CACHE`, or else `$HF_HOME/mvpn`.
        bfloat16: Whether the frozen work is done in bfloat16.

    Example:
        from mvpn.training.cache import FeatureCache

        cache = FeatureCache(model, processor)
    """

    def __init__(
        self,
        model: MVPNForTokenClassification,
        processor: MVPNProcessor,
        folder: str | os.PathLike[str] | None = None,
        bfloat16: bool = False,
    ) -> None:
        builder = processor.row_builder(model, model.config.labels)
        store = DiskStore(
            builder.reader,
            folder,
            "autocast" if bfloat16 else model.dtype,
            _feature_settings(model, processor),
        )
        size = POSTS_BETWEEN_WRITES_ON_CPU if model.device.type == "cpu" else POSTS_A_BLOCK
        self.builder = replace(builder, store=store, strict=False, block_size=size, bfloat16=bfloat16)

    def rows(self, posts: Sequence[Any], name: str = "posts", in_pictures: bool = False) -> CachedRows:
        """Turn posts into training rows. Several processes share the work, and each ends with every row.

        Args:
            posts: A list or dataset of tagged posts.
            name: What the progress bar calls them.
            in_pictures: Add a row for the writing in each picture of a post that has `picture_entities`.

        Returns:
            A torch dataset for the processor's collator. Its `picture_errors` name the pictures left out.

        Example:
            rows = cache.rows(Corpus("my-posts").dataset("train"))
            loader = torch.utils.data.DataLoader(rows, 16, collate_fn=processor.collator(model.config))
        """
        self.builder.in_pictures = in_pictures
        state = PartialState()
        if state.num_processes > 1:
            share = islice(
                chunks(posts, self.builder.block_size), state.process_index, None, state.num_processes
            )
            for _ in self._read(
                (post for part in share for post in part), len(posts) // state.num_processes, name
            ):
                pass
            state.wait_for_everyone()
        return CachedRows(self._read(posts, len(posts), name))

    def _read(self, posts: Iterable[Any], total: int, name: str) -> Iterator[EncodedPost]:
        blocks = self.builder.stream(as_post(post, tagged=True) for post in posts)
        return iter(progress(f"Reading {name}", total, (post for block in blocks for post in block)))


def _feature_settings(model: MVPNForTokenClassification, processor: MVPNProcessor) -> list[Any]:
    """All that a described picture's features depend on."""
    weights = hashlib.sha256()
    for part in model.frozen_parts():
        for tensor in part.state_dict().values():
            weights.update(tensor.cpu().reshape(-1).contiguous().view(torch.uint8).numpy())
    cutting = PieceEncoder(processor.caption_tokenizer or processor.tokenizer).fingerprint()
    config = model.config
    view = [config.use_pixels, config.region_pooling, config.image_size, config.pixel_mean, config.pixel_std]
    return [weights.hexdigest(), cutting, view]
