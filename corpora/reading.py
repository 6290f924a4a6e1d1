"""One pass over one source: its reader's rows in, checked examples out."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ..inputs.checks import Locate, post_of_fields
from ..inputs.fields import is_null
from ..inputs.words import token_offsets
from .cells import is_blank, spaced_list, written_list
from .examples import Example
from .labels.labeller import Labeller, are_spans
from .labels.spans import Annotation, parse_annotation
from .options import DataOptions
from .pictures.attachments import picture_fields
from .pictures.files import picture_name
from .readers.detection import choose_reader
from .readers.lines import located
from .readers.rows import RawPost
from .report import ReadingReport
from .roles import choose_columns, holds_labels, listed_columns, one_a_text, value_at


class ExampleReader:
    """Reads one file or dataset.

    Unless `tagged`, labels are neither needed nor read, and no row is left out for lack of them.
    """

    def __init__(self, source: Any, options: DataOptions, locate: Locate, tagged: bool) -> None:
        self._source, self._options, self._locate, self._tagged = source, options, locate, tagged
        self._reader = choose_reader(source, options)
        self._labeller = Labeller(options, self._all_annotations)
        self._annotations: dict[int, tuple[int, str]] = {}

    def examples(self, report: ReadingReport) -> Iterator[Example]:
        if self._reader.format not in report.formats:
            report.formats.append(self._reader.format)
        for row in self._rows():
            if row.left_out and (self._tagged or not row.is_post):
                report.left_out[row.left_out] += 1
                continue
            with located(row.where):
                example = self._example(row, report)
                is_repeat = self._is_repeat(row, example)
            if is_repeat:
                report.left_out["annotated again"] += 1
            else:
                yield example
        self._labeller.finish(str(self._source))

    def has_labels(self) -> bool:
        for row in self._rows():
            if not row.left_out:
                with located(row.where):
                    cells = _cells(row, choose_columns(row, self._options, tagged=True))
                if row.labels or self._options.tags_column or holds_labels(cells.get("tags")):
                    return True
                if is_blank(cells.get("text")) and not is_blank(cells.get("picture_entities")):
                    return True
        return False

    def picture_names(self) -> Iterator[str]:
        for row in self._rows():
            with suppress(ValueError):  # A malformed row is reported when its turn comes.
                cells = _cells(row, choose_columns(row, self._options, tagged=False))
                for image in picture_fields(cells)["image"]:
                    name = picture_name(image.get("image", image) if isinstance(image, Mapping) else image)
                    yield from [name] if name else []

    def _rows(self) -> Iterator[RawPost]:
        rows, column = self._reader.rows(), self._options.text_column
        return (post for row in rows for post in one_a_text(row, column)) if column else rows

    def _example(self, row: RawPost, report: ReadingReport) -> Example:
        columns = choose_columns(row, self._options, self._tagged)
        cells = _cells(row, columns)
        text, tokens = _text_and_tokens(cells)
        report.add(row, {name: column for name, column in columns.items() if name != "tokens" or tokens})
        fields = {"text": text, "tokens": tokens, "context": _context(cells.get("context"))}
        post_of_fields(fields)  # Labels are read only against a text that is within the limits.
        spans = None
        if self._tagged:
            gold = self._labeller.gold(row, text, tokens, _labels(row, cells))
            fields |= {"tokens": gold.tokens, "tags": gold.tags}
            spans = gold.spans
        elif not _spell_out(tokens, text) and not self._options.tokens_column:
            fields["tokens"] = None  # So that all of the text is tagged.
            report.unfitting_tokens += bool(tokens)
        if self._tagged:
            fields["picture_entities"] = _picture_labels(row, cells)
        post = self._labeller.with_renamed_picture_names(
            post_of_fields(fields | picture_fields(cells), self._locate)
        )
        return Example(
            **vars(post), where=row.where, record=row.record, spans=spans, is_predicted=row.is_predicted
        )

    def _is_repeat(self, row: RawPost, example: Example) -> bool:
        """Whether an earlier row annotates the same post. If it does so differently, that is an error."""
        if row.task is None:
            return False
        post = hash((row.task, example.text, tuple(picture.name for picture in example.pictures)))
        labels = (
            hash((example.tokens, example.tags, frozenset(example.picture_entities or ())))
            if self._tagged
            else 0
        )
        if post not in self._annotations:
            self._annotations[post] = labels, row.where
            return False
        earlier_labels, where = self._annotations[post]
        if labels != earlier_labels and not self._options.keep_first_annotation:
            other = "" if where == row.where else f" (the first is at {where})"
            raise ValueError(
                f"This post has several annotations that disagree{other}. "
                "Keep one, or pass --keep-first-annotation."
            )
        return True

    def _all_annotations(self) -> Iterator[tuple[str, list[Annotation]]]:
        for row in self._rows():
            with suppress(ValueError):  # A malformed row is reported when its turn comes.
                cells = _cells(row, choose_columns(row, self._options, tagged=True))
                labels = written_list(row.labels() if row.labels else cells.get("tags"))
                if isinstance(cells.get("text"), str) and isinstance(labels, list) and are_spans(labels):
                    yield cells["text"], list(map(parse_annotation, labels))


def _cells(row: RawPost, columns: Mapping[str, str]) -> dict[str, Any]:
    return {**row.given, **{name: value_at(row.record, column) for name, column in columns.items()}}


def _labels(row: RawPost, cells: Mapping[str, Any]) -> Any:
    if row.labels:
        return row.labels()
    if "picture_entities" in cells and all(is_blank(cells.get(name)) for name in ("text", "tokens", "tags")):
        return []  # The post is pictures alone.
    if is_null(cells.get("tags")):
        raise ValueError(
            f"No column holds a list of tags or spans among {listed_columns(row.record)}. Pass --tags-column."
        )
    return cells["tags"]


def _picture_labels(row: RawPost, cells: Mapping[str, Any]) -> Any:
    names = row.picture_labels() if row.picture_labels else None
    names = cells.get("picture_entities") if names is None else names
    return None if is_blank(names) else written_list(names)


def _text_and_tokens(cells: Mapping[str, Any]) -> tuple[Any, Any]:
    text, tokens = cells.get("text"), cells.get("tokens")
    text = None if is_null(text) else str(text) if isinstance(text, int | float) else text
    if isinstance(text, list):
        text, tokens = None, text
    is_count = isinstance(tokens, int | float | str) and str(tokens).removesuffix(".0").isdecimal()
    if is_null(tokens) or (text and (is_blank(tokens) or (is_count and tokens != text))):
        return text, None
    tokens = spaced_list(tokens)
    if isinstance(tokens, list) and tokens and all(isinstance(token, dict) for token in tokens):
        # Prodigy and spaCy describe each word, and count line breaks as words.
        tokens = [token["text"] for token in tokens if not is_blank(token.get("text"))]
    return (None if tokens and text == "" else text), tokens


def _spell_out(tokens: Any, text: str | None) -> bool:
    return tokens is None or text is None or token_offsets(tokens, text)[0] == text


def _context(cell: Any) -> Any:
    return None if is_blank(cell) else str(cell) if isinstance(cell, int | float) else cell
