"""`MVPNPipeline`: raw posts in, entities out."""

import os
import urllib.request
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers import Pipeline

from .inputs.padding import Row, batches_by_length, collate_rows
from .inputs.posts import Post, as_post, chunks, without_picture
from .inputs.tags import Span
from .inputs.words import Offsets
from .processing_mvpn import MVPNProcessor
from .vision.pictures import PictureError, identity
from .vision.scenes import description

POSTS_AT_ONCE = 256
MAX_DOWNLOAD_BYTES = 100_000_000


@dataclass
class Tagged:
    """All that is known of one post after tagging."""

    text: str
    words: Offsets
    spans: dict[Span, float]
    scene: dict[str, Any]  # The caption, regions and relevance that the model was given.
    picture_error: str | None = None
    gates: torch.Tensor | None = None  # (layers, slots, stages)
    slot_attention: torch.Tensor | None = None  # (words, slots)

    def entities(self) -> list[dict[str, Any]]:
        entities = []
        for span, score in self.spans.items():
            start, end = self.words[span.start][0], self.words[span.end - 1][1]
            word = self.text[start:end]
            entities.append(
                {"entity_group": span.type, "score": score, "word": word, "start": start, "end": end}
            )
        return entities

    def explanation(self, text_only: "Tagged") -> dict[str, Any]:
        regions = self.scene["regions"] or []
        entities = self.entities()
        for entity, span in zip(entities, self.spans, strict=True):
            shares = [0.0]
            if self.slot_attention is not None:
                shares = self.slot_attention[span.start : span.end, : 1 + len(regions)].mean(0).tolist()
            most = max(shares[1:], default=0)
            entity["attention"] = {"picture": shares[0], "regions": shares[1:]}
            entity["attended_region"] = shares[1:].index(most) if most > 0 else None
        gated = self.gates is not None and self.gates.shape[2] > 1 and bool(self.gates.any())
        return {
            "entities": entities,
            "entities_without_picture": text_only.entities(),
            **self.scene,
            "regions": regions,
            "gates": self.gates[:, : 1 + len(regions)].tolist() if gated and self.gates is not None else None,
        }


class MVPNPipeline(Pipeline):
    """Tags posts. It overrides the stock loop, whose collation cannot batch varying numbers of regions."""

    _load_processor = True
    _load_tokenizer = _load_image_processor = _load_video_processor = _load_feature_extractor = False

    def __init__(
        self, model: Any, processor: Any = None, task: str = "token-classification", **kwargs: Any
    ) -> None:
        if processor is None:
            raise ValueError(
                "MVPNPipeline needs a processor: pass processor=AutoProcessor.from_pretrained(...)."
            )
        super().__init__(model.eval(), processor=processor.following(model.config), task=task, **kwargs)

    def _sanitize_parameters(
        self, explain: bool | None = None, aggregation_strategy: str | None = None
    ) -> tuple[dict[str, Any], ...]:
        # Scripts for stock models pass an aggregation strategy; the CRF always gives whole entities.
        return {}, {} if explain is None else {"explain": explain}, {}

    def __call__(self, inputs: Any, batch_size: int | None = None, **kwargs: Any) -> Any:
        """Tag a post, or each post of a list, dataset or generator. A generator gives a generator.

        A post is a string, or a dict with `text` or `tokens` and optionally `image` (a path, URL, bytes,
        PIL image or array), `caption`, `regions` and `relevance`. Its result is a list of entities or,
        with `explain=True`, a dict of the entities and the evidence.
        """
        explain = (self._forward_params | self._sanitize_parameters(**kwargs)[1]).get("explain", False)
        if hasattr(inputs, "columns"):  # Looping over a pandas table would give its column names.
            inputs = inputs.astype(object).where(inputs.notna(), None).to_dict("records")
        single = isinstance(inputs, str | bytes | Mapping) or (
            not hasattr(inputs, "__getitem__") and not isinstance(inputs, Iterable)
        )

        def results() -> Iterator[Any]:
            for items in chunks([inputs] if single else inputs, POSTS_AT_ONCE):
                posts = [self._accept(item) for item in items]
                tagged = self.tag(posts, batch_size, explain=explain)
                if explain:
                    yield from map(Tagged.explanation, tagged, self.tag(list(map(without_picture, posts))))
                else:
                    yield from map(Tagged.entities, tagged)

        return next(results()) if single else list(results()) if hasattr(inputs, "__len__") else results()

    def tag(
        self, posts: Sequence[Post], batch_size: int | None = None, strict: bool = True, explain: bool = False
    ) -> list[Tagged]:
        """Tag checked posts. Unless `strict`, a bad picture is noted in the result and is no error."""
        processor: MVPNProcessor = self.processor.to(self.model.device)
        # Posts that share a picture go together, so that it is read, searched and encoded once.
        groups: dict[Hashable, list[int]] = {}
        for index, post in enumerate(posts):
            groups.setdefault(identity(post["image"]) or (index,), []).append(index)
        rows: list[Row] = processor.text_rows(posts)
        for part in chunks(groups.values(), 16 if self.model.device.type == "cpu" else 64):
            indices = [index for group in part for index in group]
            completed = processor.scenes.complete([posts[index] for index in indices], strict)
            features = processor.feature_rows(completed, self.model)
            for index, post, found in zip(indices, completed, features, strict=True):
                rows[index] |= found | description(post) | {"picture_error": post.get("picture_error")}
        return [
            Tagged(
                *processor.words(post),
                decoded["spans"],
                {name: row[name] for name in ("caption", "regions", "relevance")},
                row["picture_error"],
                decoded.get("gates"),
                decoded.get("slot_attention"),
            )
            for post, row, decoded in zip(
                posts, rows, self.decode_rows(rows, batch_size, explain), strict=True
            )
        ]

    @torch.inference_mode()
    def decode_rows(
        self, rows: Sequence[Row], batch_size: int | None = None, explain: bool = False
    ) -> list[dict[str, Any]]:
        """Run the model on rows of pieces and frozen features, in batches of similar length."""
        device = self.model.device
        size = batch_size or self._batch_size or (16 if device.type == "cpu" else 256)
        results: list[dict[str, Any]] = [{} for _ in rows]
        for indices in batches_by_length(rows, size):
            batch = collate_rows([rows[index] for index in indices], self.tokenizer.pad_token_id)
            batch.pop("labels", None)
            outputs = self.model(
                **{name: values.to(device) for name, values in batch.items()}, explain=explain
            )
            columns = {
                name: outputs[name].float().cpu() for name in ("gates", "slot_attention") if name in outputs
            }
            columns["spans"] = self.model.decode(outputs.logits, batch["word_mask"])
            for row, index in enumerate(indices):
                results[index] = {name: values[row] for name, values in columns.items()}
        return results

    def _accept(self, item: Any) -> Post:
        """Check a post, and fetch a picture given by URL. Only a direct call fetches: files never do."""
        post = as_post(item) | {"ner_tags": None}
        url = self.processor.scenes.select(post)["image"]
        if not (isinstance(url, str) and url.lower().startswith(("http://", "https://"))):
            return post
        try:
            request = urllib.request.Request(url, headers={"User-Agent": "mvpn"})
            with urllib.request.urlopen(request, timeout=30) as response:
                data = response.read(MAX_DOWNLOAD_BYTES + 1)
        except OSError as error:
            raise PictureError(f"The picture {url} cannot be fetched: {error}") from error
        if len(data) > MAX_DOWNLOAD_BYTES:
            raise PictureError(f"The picture {url} is past the limit of {MAX_DOWNLOAD_BYTES:,} bytes.")
        return post | {"image": data}

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        self.model.save_pretrained(save_directory, processor=self.processor, **kwargs)

    def push_to_hub(self, repo_id: str, **kwargs: Any) -> Any:
        return self.model.push_to_hub(repo_id, processor=self.processor, **kwargs)

    # The three stock steps, for code that drives a pipeline by hand.

    def preprocess(self, inputs: Any) -> list[Post]:
        return [self._accept(inputs)]

    def _forward(self, posts: list[Post]) -> list[Tagged]:
        return self.tag(posts)

    def postprocess(self, tagged: list[Tagged]) -> list[dict[str, Any]]:
        return tagged[0].entities()
