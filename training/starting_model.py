"""The model in `--start-from`, and what a further training keeps of it."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import torch
from transformers import AutoConfig

from ..auto import MVPNConfig, MVPNProcessor
from ..evaluation.progress import progress
from ..inputs.tags import Span
from ..inputs.words import WordStyle
from ..loading.stock import is_token_classifier, stock_config
from ..loading.stock_words import STOCK_STYLE
from ..loading.tagger import load, own_config
from ..tagging.options import TagOptions
from ..vision.parts import naming_failures
from .cache import FeatureCache
from .data import Selection
from .recipes import FIXED_BY_A_MODEL, Recipe

logger = logging.getLogger("mvpn")


@dataclass(frozen=True)
class StartingModel:
    """A model that tags already: one of MVPN's, or a stock token classifier."""

    source: str
    config: MVPNConfig
    is_stock: bool

    @classmethod
    def of(cls, recipe: Recipe) -> "StartingModel | None":
        """`None` without `start_from`, or for a bare encoder. A model's parts cannot be named anew."""
        source, start = recipe.start_from, None
        if source is not None:
            with naming_failures("model", source):
                own = own_config(source)
                is_stock = own is None and is_token_classifier(AutoConfig.from_pretrained(source))
            if own or is_stock:
                start = cls(source, own or stock_config(source), is_stock)
            fixed = FIXED_BY_A_MODEL if own and own.layout.visual else {"text_encoder"}
            if named := [name for name in recipe.named if name in fixed]:
                raise ValueError(f"A model from --start-from keeps its own {', '.join(named)}.")
        if start is None and recipe.drop_types:
            raise ValueError("--drop-types goes with --start-from and a model that tags.")
        return start

    def word_style(self) -> WordStyle:
        return STOCK_STYLE if self.is_stock else MVPNProcessor.from_pretrained(self.source).word_style

    def kept_types(self, data_types: Collection[str], drop_types: str | None) -> list[str]:
        """Its types that the data lacks, less those that the user drops."""
        dropped = {name.strip() for name in (drop_types or "").split(",")} - {""}
        own = self.config.entity_types
        if unknown := dropped - set(own):
            raise ValueError(f"--drop-types: {self.source} has no {min(unknown)}. It has {', '.join(own)}.")
        if taught := dropped & set(data_types):
            raise ValueError(
                f"--drop-types: The data has {min(taught)} too. To ignore it there, pass --label-map "
                f"{min(taught)}=O."
            )
        return [name for name in own if name not in data_types and name not in dropped]

    def add_own_entities(
        self, posts: Selection, types: Collection[str], device: torch.device, cache_dir: str | Path | None
    ) -> None:
        """Label `posts` for `types`. Left as O, each such name would teach the model to forget its type."""
        tagger = load(self.source, device, "float32")
        if self.config.layout.visual:  # Training then finds the pictures' features in the cache.
            tagger.builder.store = FeatureCache(tagger.model, tagger.processor, cache_dir).builder.store
        tagger.builder.reader.notices.is_quiet = True
        results = tagger.tag(posts, TagOptions(skip_bad_pictures=True))
        added: dict[int, list[Span]] = {}
        for index, tagged in enumerate(progress("Tagging for the model's own types", len(posts), results)):
            gold = posts[index].tag_names
            spans = [s for s in tagged.spans if s.type in types and set(gold[s.start : s.end]) == {"O"}]
            if spans:
                added[index] = spans
        posts.added = added
        logger.info(
            f"The data has no {', '.join(types)}. The model keeps those types, and has marked "
            f"{sum(map(len, added.values())):,} such names in the training posts itself. Validation leaves "
            "them out. To drop a type, pass --drop-types."
        )
