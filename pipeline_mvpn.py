"""`MVPNPipeline`: raw posts in, entities out."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import tee
from typing import Any

import torch
from transformers import Pipeline

from .encoding.builder import EncodedPost, RowBuilder
from .encoding.captions import passages_of
from .inputs.calls import local_or_fetched, split_call, with_fields
from .inputs.checks import PICTURE_FIELDS, as_post
from .inputs.devices import send
from .inputs.fields import columns_by_field, find_fields, is_null, unknown_columns
from .inputs.posts import Post
from .inputs.rows import batches_by_size, collate_rows
from .modeling_mvpn.precision import KeptCasts, suits_bfloat16
from .processing_mvpn import FIELDS
from .tagging.answers import answer_of, tag_requests
from .tagging.requests import read_request
from .tagging.results import Tagged

BATCH_SIZES = {"cpu": 16}
BATCH_SIZE_ON_ACCELERATOR = 512


@dataclass(frozen=True)
class Options:
    """The options of a call, which `MVPNPipeline.__call__` describes."""

    explain: bool = False
    threshold: float | None = None
    ignore_labels: Collection[str] = ()
    is_split_into_words: bool = False
    skip_bad_pictures: bool = False


class MVPNPipeline(Pipeline):
    """Tags posts. `mvpn.load` and transformers' `pipeline` both make one.

    Args:
        model: An `MVPNForTokenClassification`.
        processor: Its `MVPNProcessor`.
        task: The name of the task, as transformers passes it.
        bfloat16: Whether the networks compute in bfloat16. By default they do if the device has it and
            training found that the model's tags hold.
        kwargs: `device` and `batch_size`, and defaults for the options of a call, such as `threshold`.

    Example:
        strict = mvpn.MVPNPipeline(model, processor, device="cpu", threshold=0.9)
        strict("Hello Lisbon")
    """

    _load_processor = True
    _load_tokenizer = _load_image_processor = _load_video_processor = _load_feature_extractor = False

    def __init__(
        self,
        model: Any,
        processor: Any = None,
        task: str = "token-classification",
        bfloat16: bool | None = None,
        **kwargs: Any,
    ) -> None:
        if processor is None:
            raise ValueError(
                "MVPNPipeline needs a processor: pass processor=AutoProcessor.from_pretrained(...)."
            )
        super().__init__(model.eval(), processor=processor.for_config(model.config), task=task, **kwargs)
        self.bfloat16 = bfloat16 if kwargs.get("dtype") in (None, "auto") else bool(bfloat16)
        self._casts = KeptCasts()
        self.builder: RowBuilder = self.processor.row_builder(self.model)

    def _sanitize_parameters(
        self, aggregation_strategy: str | None = None, **options: Any
    ) -> tuple[Any, ...]:
        # Scripts for stock models pass an aggregation strategy; the CRF always gives whole entities.
        if unknown := options.keys() - Options.__annotations__.keys():
            known = ", ".join(["images", *FIELDS, *Options.__annotations__])
            raise TypeError(f"MVPNPipeline takes no {min(unknown)!r}. It takes {known}.")
        return {}, {name: value for name, value in options.items() if value is not None}, {}

    # The stock loop's collation cannot batch varying numbers of pictures and regions.
    def __call__(self, inputs: Any, batch_size: int | None = None, **kwargs: Any) -> Any:
        """Tag a post, or each post of a list, a dataset, a table, a dict of columns or a generator.

        Args:
            inputs: A post is a string, or a dict with `text` or `tokens` and any of `image`, `images`,
                `context`, `caption`, `regions`, `relevance` and `writing`. A picture is a path, a URL, bytes,
                a PIL image or an array.
            kwargs: Those fields of a post (for a batch, a list of each), and the options below.
            batch_size: The most posts in one pass of the encoder. The default suits the device.
            explain: Give a dict of the entities and the evidence, in place of the entities.
            threshold: The least score of an entity, in place of the model's `min_score`.
            ignore_labels: Entity types to leave out.
            is_split_into_words: A post is a list of words.
            skip_bad_pictures: Log a missing or broken picture and go on without it, in place of an error.

        Returns:
            For a post, a list of dicts with `entity_group`, `score`, `word`, `start` and `end`. For a batch,
            a list of those lists; for a generator, a generator.

        Example:
            tagger({"text": "Mickey is home", "image": "dog.jpg"})
            tagger(["Mickey is home", "Hello Lisbon"], image=["dog.jpg", None], threshold=0.8)
        """
        fields = {name: kwargs.pop(name) for name in ("images", *FIELDS) if name in kwargs}
        options = Options(**self._forward_params | self._sanitize_parameters(**kwargs)[1])
        items, is_single = split_call(inputs, options.is_split_into_words)
        if given := {name: value for name, value in fields.items() if value is not None}:
            items = with_fields(items, given, is_single)
        results = self.results((self._accept(item, is_single) for item in items), options, batch_size)
        if is_single:
            return next(results)
        return list(results) if hasattr(items, "__len__") else results

    def answer(self, data: Any) -> Any:
        """Answer an endpoint's JSON request. Nothing in it can open a path or a URL.

        Args:
            data: The parsed request: `inputs`, with pictures in base64, and perhaps `parameters`.

        Returns:
            What a call returns. In a list, a post with a bad picture gets `{"error": CAUSE}`.

        Raises:
            ValueError: For any other fault in the request.

        Example:
            tagger.answer({"inputs": "Mickey is home", "parameters": {"threshold": 0.8}})
        """
        request = read_request(data)
        return answer_of(request, tag_requests(self, [request])[0])

    def results(
        self, posts: Iterable[Post], options: Options, batch_size: int | None = None
    ) -> Iterator[Any]:
        """What a call returns for each of these checked posts."""

        def tag(posts: Iterable[Post], explain: bool) -> Iterator[Tagged]:
            strict = not options.skip_bad_pictures
            for tagged in self.tag(posts, batch_size, strict, explain, options.threshold):
                tagged.spans = {
                    s: score for s, score in tagged.spans.items() if s.type not in options.ignore_labels
                }
                if tagged.picture_error:
                    self.builder.reader.notices.say(f"{tagged.picture_error} Its post goes on without it.")
                yield tagged

        if not options.explain:
            return (tagged.entities() for tagged in tag(posts, False))
        whole, bare = tee(posts)
        pairs = zip(tag(whole, True), tag((post.without_pictures() for post in bare), False), strict=True)
        return (tagged.explanation(text_only) for tagged, text_only in pairs)

    def tag(
        self,
        posts: Iterable[Post],
        batch_size: int | None = None,
        strict: bool = True,
        explain: bool = False,
        threshold: float | None = None,
    ) -> Iterator[Tagged]:
        """Tag checked posts as they come. Unless `strict`, a bad picture is only noted in its result."""
        size = (
            batch_size
            or self._batch_size
            or BATCH_SIZES.get(self.model.device.type, BATCH_SIZE_ON_ACCELERATOR)
        )
        bfloat16 = suits_bfloat16(self.model) if self.bfloat16 is None else self.bfloat16
        builder = replace(self.builder, strict=strict, bfloat16=bfloat16)
        for encoded in builder.stream(posts):
            with (
                builder.precision(),
                self._casts if bfloat16 and builder.device.type == "cpu" else nullcontext(),
            ):
                tagged = self._decode(encoded, size, explain, threshold)
            yield from tagged

    @torch.no_grad()
    def _decode(
        self, encoded: Sequence[EncodedPost], size: int, explain: bool, threshold: float | None
    ) -> list[Tagged]:
        """Run the model on batches of similar length. All are under way before the first result is read."""
        model = self.model.eval() if self.model.training else self.model
        rows = [post.row for post in encoded]
        device, running = model.device, []
        for indices in batches_by_size(rows, size):
            batch = collate_rows([rows[index] for index in indices], self.tokenizer.pad_token_id)
            inputs = {name: send(values, device) for name, values in batch.items()}
            running.append((indices, batch["word_mask"], model(**inputs, explain=explain)))

        tagged = [Tagged(post.text, post.words, {}, post.scenes) for post in encoded]
        slots = self.processor.layout.slots
        for indices, word_mask, output in running:
            for row, spans in enumerate(model.decode(output.logits, word_mask, threshold)):
                result = tagged[indices[row]]
                result.spans = spans
                if output.gates is not None and any(scene.features for scene in result.scenes):
                    result.gates = output.gates[row].float().cpu().unflatten(1, (-1, slots))
                    result.slot_attention = output.slot_attention[row].float().cpu().unflatten(1, (-1, slots))
        for scene in (scene for result in tagged for scene in result.scenes):
            if self.processor.layout.relevance and scene.relevance is None and any(passages_of(scene)):
                scene.relevance = model.config.default_relevance
            scene.features = None
        return tagged

    def _accept(self, item: Any, is_single: bool = True) -> Post:
        """Check a post, and fetch any picture given by URL. A table's null is an empty post."""
        layout = self.processor.layout
        if not is_single and is_null(item):
            item = ""
        # A row of a dump may hold anything under the names of inputs that this model does not take.
        unread = [*([] if layout.visual else PICTURE_FIELDS), *([] if layout.context else ["context"])]
        post = as_post(item, local_or_fetched, unread=unread)
        if isinstance(item, Mapping) and any(columns_by_field(tuple(item))[name] for name in unread):
            for name in find_fields(item).keys() & unread:
                self.builder.reader.notices.unused(
                    "contexts" if name == "context" else "pictures or captions"
                )
        if layout.visual and isinstance(item, Mapping) and not columns_by_field(tuple(item))["image"]:
            strays = unknown_columns(item) + columns_by_field(tuple(item))["image_id"]
            if strays and not any(picture.caption for picture in post.pictures):
                self.builder.reader.notices.no_picture(strays, "that picture's path")
        return post if post.tags is None else replace(post, tags=None)

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        """Save the model with this pipeline's processor.

        Args:
            save_directory: The folder.
            kwargs: Those of the model's `save_pretrained`, such as `bundle`.

        Example:
            tagger.save_pretrained("runs/copy")
        """
        self.model.save_pretrained(save_directory, processor=self.processor, **kwargs)

    def push_to_hub(self, repo_id: str, **kwargs: Any) -> Any:
        """Upload the model with this pipeline's processor.

        Args:
            repo_id: `owner/name` on the Hub.
            kwargs: Those of the model's `push_to_hub`, such as `private`.

        Returns:
            The commit, with its `commit_url`.

        Example:
            tagger.push_to_hub("your-name/my-model", private=True)
        """
        return self.model.push_to_hub(repo_id, processor=self.processor, **kwargs)

    # The three stock steps, for code that drives a pipeline by hand.

    def preprocess(self, inputs: Any) -> list[Post]:
        return [self._accept(inputs)]

    def _forward(self, posts: list[Post]) -> list[Tagged]:
        return list(self.tag(posts))

    def postprocess(self, tagged: list[Tagged]) -> Any:
        return tagged[0].entities()
