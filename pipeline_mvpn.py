"""`MVPNPipeline`: raw posts in, entities out."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import count, tee
from typing import Any, Protocol

import torch
from transformers import Pipeline

from .encoding.builder import EncodedPost, RowBuilder
from .encoding.captions import passages_of
from .inputs.calls import local_or_fetched, split_call, with_fields
from .inputs.checks import PICTURE_FIELDS, as_post, keys_that_may_hold_a_picture
from .inputs.devices import send
from .inputs.fields import columns_by_field, find_fields, is_null
from .inputs.names import name_key
from .inputs.posts import Post
from .inputs.rows import Row, batches_by_size, collate_rows
from .inputs.tags import Span
from .inputs.turns import pause
from .modeling_mvpn import MVPNForTokenClassification
from .modeling_mvpn.precision import KeptCasts, suits_bfloat16
from .processing_mvpn import FIELDS, MVPNProcessor
from .tagging.answers import answer_of, tag_requests
from .tagging.options import OPTION_NAMES, TagOptions
from .tagging.picture_names import names_in, with_the_texts_names
from .tagging.requests import read_request
from .tagging.results import Tagged

BATCH_SIZE_ON_CPU, BATCH_SIZE_ON_ACCELERATOR = 16, 512
# Few posts hold few of any one length, so a CPU would spend a quarter of a full-size pass on padding.
FEW_POSTS, BATCH_SIZE_FOR_FEW_ON_CPU = 64, 8
NO_EVIDENCE = (
    "This export holds no gates or attention, so its explanations go without them. "
    "`mvpn export --explain` keeps them."
)


class Overruler(Protocol):
    """Has the last word on each result, as the list of names that `mvpn.load` takes does."""

    def overrule(self, tagged: Tagged) -> Tagged: ...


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

    model: MVPNForTokenClassification
    processor: MVPNProcessor
    name_list: Overruler | None = None
    _load_processor = True
    _load_tokenizer = _load_image_processor = _load_video_processor = _load_feature_extractor = False

    def __init__(
        self,
        model: MVPNForTokenClassification,
        processor: MVPNProcessor | None = None,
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
        self.options = TagOptions(batch_size=self._batch_size).changed(**self._forward_params)

    def _sanitize_parameters(self, **options: Any) -> tuple[dict[str, Any], ...]:
        if unknown := options.keys() - OPTION_NAMES:
            known = ", ".join(["images", *FIELDS, *TagOptions.__annotations__])
            raise TypeError(f"MVPNPipeline takes no {min(unknown)!r}. It takes {known}.")
        return options, options, {}

    # The stock loop's collation cannot batch varying numbers of pictures and regions.
    def __call__(self, inputs: Any, batch_size: int | None = None, **kwargs: Any) -> Any:
        """Tag a post, or each post of a list, a dataset, a table, a dict of columns or a generator.

        Args:
            inputs: A post is a string, or a dict with `text` or `tokens` and any of `image`, `images`,
                `context`, `caption`, `regions`, `relevance` and `writing`. A picture is a path, a URL, bytes,
                a PIL image or an array. A post may be pictures alone.
            kwargs: Those fields of a post (for a batch, a list of each), and the options below.
            batch_size: The most posts in one pass of the encoder. The default suits the device.
            explain: Give a dict of the entities and the evidence, in place of the entities.
            in_pictures: Also tag the writing in the pictures. Each entity then has `picture` and `box`.
            threshold: The least score of an entity, in place of the model's own for text and pictures.
            ignore_labels: Entity types to leave out.
            is_split_into_words: A post is a list of words.
            skip_bad_pictures: Log a missing or broken picture and go on without it, in place of an error.
            allow_hosts: Hosts to fetch pictures from although their addresses are not public.

        Returns:
            For a post, a list of dicts with `entity_group`, `score`, `word`, `start` and `end`. For a batch,
            a list of those lists; for a generator, a generator.

        Example:
            tagger({"text": "Mickey is home", "image": "dog.jpg"})
            tagger({"text": "new phone!", "image": "dog.jpg"}, in_pictures=True)
            tagger(["Mickey is home", "Hello Lisbon"], image=["dog.jpg", None], threshold=0.8)
        """
        fields = {name: kwargs.pop(name) for name in ("images", *FIELDS) if name in kwargs}
        options = self.options.changed(batch_size=batch_size, **self._sanitize_parameters(**kwargs)[1])
        items, is_single = split_call(inputs, options.is_split_into_words)
        if given := {name: value for name, value in fields.items() if value is not None}:
            items = with_fields(items, given, is_single)
        posts = (self._accept(item, options, is_single) for item in items)
        results = map(self.postprocess, self.tag(posts, options))
        if is_single:
            return next(results)
        return list(results) if hasattr(items, "__len__") else (result for result in results)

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

    def use_recogniser(self, recogniser: str) -> None:
        """Read pictures from now on with the recogniser of a language, or with one in an .onnx file."""
        self.processor.scenes.ocr = self.builder.reader.ocr = self.builder.reader.ocr.with_recogniser(
            recogniser
        )

    def switch_off(self, *inputs: str) -> None:
        """Go without some inputs from now on, and spare their time. The model itself stays as it is.

        Args:
            inputs: Any of "pixels", "captions", "writing" and "context".

        Example:
            fast = mvpn.MVPNPipeline(model, processor, device="cpu")
            fast.switch_off("pixels", "captions")
        """
        self.builder.reader.layout = self.builder.reader.layout.without(inputs)

    def tag(self, posts: Iterable[Post], options: TagOptions) -> Iterator[Tagged]:
        """The one route from checked posts to results. Calls, requests and commands all take it."""
        if not options.explain:
            yield from self._stream(posts, options)
            return
        if self.model.lacks_evidence:
            self.builder.reader.notices.say(NO_EVIDENCE)
        given, whole, bare = tee(posts, 3)
        text_only = self._stream(map(Post.without_pictures, bare), options.changed(explain=False))
        for post, tagged, without_pictures in zip(
            given, self._stream(whole, options), text_only, strict=True
        ):
            tagged.text_only, tagged.lacks_evidence = without_pictures, self.model.lacks_evidence
            tagged.read_in_part = self.builder.read_in_part(post, tagged.scenes)
            yield tagged

    def _stream(self, posts: Iterable[Post], options: TagOptions) -> Iterator[Tagged]:
        if self.model.training:
            self.model.eval()
        bfloat16 = suits_bfloat16(self.model) if self.bfloat16 is None else self.bfloat16
        builder = replace(
            self.builder,
            strict=not options.skip_bad_pictures,
            bfloat16=bfloat16,
            in_pictures=options.in_pictures,
        )
        casts = self._casts if bfloat16 and builder.device.type == "cpu" else nullcontext()
        for block in builder.stream(posts):
            with builder.precision(), casts:
                tagged = self._tag_texts(block, options)
                if options.in_pictures:
                    self._tag_pictures(block, tagged, options)
            overruled = map(self.name_list.overrule, tagged) if self.name_list else tagged
            yield from (self._keep_wanted(result, options) for result in overruled)

    @torch.no_grad()
    def _run_model(
        self, rows: Sequence[Row], batch_size: int | None, explain: bool = False
    ) -> list[tuple[list[int], torch.Tensor, Any]]:
        """Run the model on batches of similar length. All are under way before the first result is read.

        Returns:
            Each batch's row numbers, word mask and output.
        """
        device, running = self.model.device, []
        for indices in batches_by_size(rows, batch_size or _usual_batch_size(device, len(rows))):
            pause()
            batch = collate_rows([rows[index] for index in indices], self.tokenizer.pad_token_id)
            inputs = {name: send(values, device) for name, values in batch.items()}
            running.append((indices, batch["word_mask"], self.model(**inputs, explain=explain)))
        return running

    def _tag_pictures(self, posts: Sequence[EncodedPost], tagged: list[Tagged], options: TagOptions) -> None:
        rows = [writing.row for post in posts for writing in post.writings]
        by_row: dict[int, dict[Span, float]] = {}
        for indices, word_mask, output in self._run_model(rows, options.batch_size):
            by_row.update(zip(indices, self.model.decode(output.logits, word_mask, threshold=0), strict=True))
        numbers = count()
        for post, result in zip(posts, tagged, strict=True):
            likeliest_last = sorted(result.entities(), key=lambda entity: entity["score"])
            in_text = {name_key(e["word"]): (e["score"], e["entity_group"]) for e in likeliest_last}
            for writing in post.writings:
                spans = with_the_texts_names(writing, by_row[next(numbers)], in_text)
                result.picture_names += names_in(writing, spans, self.model.config)

    def _keep_wanted(self, result: Tagged, options: TagOptions) -> Tagged:
        """Leave out the entities below their threshold, and those of ignored types."""
        config, ignored = self.model.config, options.ignore_labels
        least, least_in_pictures = config.min_score, config.least_picture_score
        if options.threshold is not None:
            least = least_in_pictures = options.threshold
        result.spans = {
            s: score for s, score in result.spans.items() if score >= least and s.type not in ignored
        }
        result.picture_names = [
            n for n in result.picture_names if n.score >= least_in_pictures and n.type not in ignored
        ]
        return result

    def _tag_texts(self, posts: Sequence[EncodedPost], options: TagOptions) -> list[Tagged]:
        model, layout = self.model, self.processor.layout
        running = self._run_model([post.row for post in posts], options.batch_size, options.explain)
        tagged = [Tagged(post.text, post.words, {}, post.scenes, options.in_pictures) for post in posts]
        for indices, word_mask, output in running:
            for row, spans in enumerate(model.decode(output.logits, word_mask, threshold=0)):
                result = tagged[indices[row]]
                result.spans = spans
                if output.gates is not None and any(scene.features for scene in result.scenes):
                    result.gates, result.slot_attention = (
                        values[row].float().cpu().unflatten(1, (-1, layout.slots))
                        for values in (output.gates, output.slot_attention)
                    )
        for scene in (scene for result in tagged for scene in result.scenes):
            if layout.relevance and scene.relevance is None and any(passages_of(scene)):
                scene.relevance = model.config.default_relevance
            scene.features = None
        return tagged

    def _accept(self, item: Any, options: TagOptions, is_single: bool = True) -> Post:
        """Check a post, and fetch any picture given by URL. A table's null is an empty post."""
        layout, notices = self.builder.reader.layout, self.builder.reader.notices
        takes_pictures = layout.visual or options.in_pictures
        if not is_single and is_null(item):
            item = ""
        # A row of a dump may hold anything under the names of inputs that this model does not take.
        unread = [*([] if takes_pictures else PICTURE_FIELDS), *([] if layout.context else ["context"])]
        post = as_post(item, partial(local_or_fetched, allowed_hosts=options.allow_hosts), unread=unread)
        if isinstance(item, Mapping) and any(columns_by_field(tuple(item))[name] for name in unread):
            for name in find_fields(item).keys() & unread:
                notices.unused("contexts") if name == "context" else notices.unused_pictures()
        if post.pictures and not (post.text or options.in_pictures):
            notices.say("A post is pictures alone. For the names that are written in them, pass in_pictures.")
        if takes_pictures and (keys := keys_that_may_hold_a_picture(item, post)):
            notices.no_picture(keys, "that picture's path")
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

    def preprocess(self, inputs: Any, **options: Any) -> Post:
        chosen = self.options.changed(**options)
        [item], _ = split_call(inputs, chosen.is_split_into_words)
        return self._accept(item, chosen)

    def _forward(self, post: Post, **options: Any) -> Tagged:
        return next(self.tag([post], self.options.changed(**options)))

    def postprocess(self, tagged: Tagged) -> Any:
        if tagged.picture_error:
            self.builder.reader.notices.say(f"{tagged.picture_error} Its post goes on without it.")
        return tagged.result()


def _usual_batch_size(device: torch.device, posts: int) -> int:
    if device.type != "cpu":
        return BATCH_SIZE_ON_ACCELERATOR
    return BATCH_SIZE_FOR_FEW_ON_CPU if posts <= FEW_POSTS else BATCH_SIZE_ON_CPU
