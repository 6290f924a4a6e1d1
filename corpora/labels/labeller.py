"""Turns a row's tags or spans into words with BIO tags."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ...inputs.posts import Post
from ...inputs.spans import CharSpan, cut_at_edges, tags_over, without_edge_blanks
from ...inputs.words import PLAIN_STYLE, token_offsets
from ..cells import is_blank, spaced_list
from ..options import DataOptions
from ..readers.lines import located
from ..readers.rows import RawPost
from ..roles import holds_labels
from .offsets import AllAnnotations, OffsetReader
from .schemes import TagReader, type_name
from .spans import Annotation, parse_annotation, sound_spans
from .word_spans import counts_words, from_words

logger = logging.getLogger("mvpn")


@dataclass(frozen=True)
class Gold:
    """A post's words and their tags, and its spans if the file gave them over raw text."""

    tokens: Any
    tags: list[str]
    spans: tuple[CharSpan, ...] | None = None


def are_spans(labels: Sequence[Any]) -> bool:
    return any(isinstance(label, dict | list | tuple) for label in labels)


class Labeller:
    """Reads the labels of one file. Some faults show only across its rows, so `finish` must follow."""

    def __init__(self, options: DataOptions, all_annotations: AllAnnotations) -> None:
        self._options = options
        self._renamed = options.renamed_types()
        self._tags = TagReader(options.tag_names)
        self._offsets = OffsetReader(options.offsets, all_annotations)
        self._first_empty: str | None = None

    def gold(self, row: RawPost, text: str | None, tokens: Any, cell: Any) -> Gold:
        labels = spaced_list(cell)
        if not isinstance(labels, list):
            raise ValueError(f"A post's labels are a list of tags or spans, not {str(cell)[:60]!r}.")
        # No labels at all are a post without spans, unless its words show that tags are missing.
        lacks_tags = tokens and not row.labels and (text is None or is_blank(cell))
        if are_spans(labels) or not (labels or lacks_tags):
            if not (labels or is_blank(text) or row.labels):
                self._first_empty = self._first_empty or row.where
            return self._from_spans(row, text, tokens, labels)
        if tokens is None:
            tokens = (text or "").split()
            tokens = list(text or "") if len(tokens) < len(labels) == len(text or "") else tokens
        if len(tokens) != len(labels) and labels and not holds_labels(cell):
            raise ValueError(f"{str(cell)[:60]!r} is neither tags nor spans. Name them with --tags-column.")
        return Gold(tokens, [self._rename_tag(tag) for tag in self._tags.bio(labels)])

    def with_renamed_picture_names(self, post: Post) -> Post:
        if not post.picture_entities:
            return post
        typed = (name._replace(type=type_name(name.type)) for name in post.picture_entities)
        renamed = (name._replace(type=self._renamed.get(name.type, name.type)) for name in typed)
        return replace(post, picture_entities=tuple(name for name in renamed if name.type != "O"))

    def finish(self, name: str) -> None:
        if self._first_empty and self._tags.has_read_tags:
            raise ValueError(f"{self._first_empty}: This post has no tags, and others have one a word.")
        self._offsets.finish()
        with located(name):
            self._tags.finish()

    def _from_spans(self, row: RawPost, text: str | None, tokens: Any, values: list[Any]) -> Gold:
        is_raw = text is not None
        annotations: Sequence[Annotation] = list(map(parse_annotation, values))
        spelt, words = token_offsets(tokens or [], text)
        if not row.labels and (text is None or counts_words(annotations, spelt, words)):
            is_raw, text = spelt == text, spelt
            annotations = [from_words(annotation, text, words) for annotation in annotations]
        else:
            text = spelt if text is None else text
            words = words if spelt == text else PLAIN_STYLE.split(text)
            annotations = self._offsets.in_characters(row, text, annotations)
        kept = [annotation for annotation in annotations if self._renamed.get(annotation.span.type) != "O"]
        spans = sound_spans(text, kept, partial(self._on_bad_span, row.where))
        renamed = [span._replace(type=self._renamed.get(span.type, span.type)) for span in spans]
        words = cut_at_edges(words, renamed)
        tokens = [text[start:end] for start, end in words]
        trimmed = tuple(without_edge_blanks(renamed, words))
        return Gold(tokens, tags_over(words, renamed), trimmed if is_raw else None)

    def _on_bad_span(self, where: str, message: str) -> None:
        if not self._options.drop_bad_spans:
            raise ValueError(f"{message} Correct it, or pass --drop-bad-spans.")
        logger.warning(f"{where}: {message} It is skipped.")

    def _rename_tag(self, tag: str) -> str:
        name = self._renamed.get(tag[2:])
        return tag if name is None else "O" if name == "O" else tag[:2] + name
