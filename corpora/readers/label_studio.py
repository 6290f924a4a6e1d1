"""Label Studio: its JSON export, its flat JSON-MIN, CSV and TSV exports, and tasks made for it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from ..cells import is_blank, written_list
from ..options import DataOptions
from .label_studio_boxes import names_in_columns, names_in_results
from .rows import Item, RawPost

_UNNAMED = "$undefined$"  # The field of a task that was imported from plain text.


def matches(value: Any) -> bool:
    return isinstance(value, dict) and (_is_task(value) or "annotation_id" in value)


def read(items: Iterable[Item], options: DataOptions) -> Iterator[RawPost]:
    """One row an annotation. `--tags-column` picks among several sets of labels."""
    names: dict[str, None] = {}
    for item in items:
        record = item.record()
        names |= dict.fromkeys(_names_of_labels(record) if options.tags_column else ())
        if _is_task(record):
            yield from _rows_of_task(item.where, record, options.tags_column)
        elif record:
            yield replace(
                _row(item.where, record, record.get("id", item.where)),
                labels=partial(_flat_spans, record, options.tags_column),
                picture_labels=partial(names_in_columns, record),
                left_out="not annotated" if is_blank(record.get("annotation_id")) else None,
            )
    if options.tags_column and options.tags_column not in names:
        raise ValueError(
            f"No labels are called {options.tags_column!r}; there are {', '.join(names) or 'none'}."
        )


def _names_of_labels(record: dict[str, Any]) -> list[str]:
    if not _is_task(record):
        return list(record)
    annotations = _annotations(record) or record.get("predictions") or []
    return [str(result.get("from_name")) for annotation in annotations for result in _results(annotation)]


def _annotations(task: dict[str, Any]) -> Any:
    return task.get("annotations", task.get("completions"))


def _results(annotation: Any) -> list[dict[str, Any]]:
    results = (annotation.get("result") or []) if isinstance(annotation, dict) else None
    if not isinstance(results, list) or not all(isinstance(result, dict) for result in results):
        raise ValueError("An annotation's 'result' is a list of objects.")
    return results


def _is_task(record: dict[str, Any]) -> bool:
    return isinstance(record.get("data"), dict) and "text" not in record


def _row(where: str, fields: dict[str, Any], task: Any) -> RawPost:
    record = {"text" if name == _UNNAMED else name: value for name, value in fields.items()}
    return RawPost(where, record, task=str(task), from_browser=True)


def _rows_of_task(where: str, task: dict[str, Any], control: str | None) -> Iterator[RawPost]:
    row = _row(where, ({"id": task["id"]} if "id" in task else {}) | task["data"], task.get("id", where))
    annotations, predictions = _annotations(task), task.get("predictions")
    if annotations is None and isinstance(predictions, list) and predictions:  # It has not been imported yet.
        yield replace(
            row,
            labels=partial(_spans, predictions[0], control),
            picture_labels=partial(_picture_names, predictions[0], task),
            read_from={"tags": "predictions"},
            is_predicted=True,
        )
        return
    if not isinstance(annotations or [], list) or not all(isinstance(one, dict) for one in annotations or []):
        raise ValueError(f"{where}: A task's 'annotations' is a list of objects.")
    done = [one for one in annotations or [] if not (one.get("was_cancelled") or one.get("skipped"))]
    if not done:
        yield replace(row, left_out="skipped" if annotations else "not annotated")
    for annotation in [one for one in done if one.get("ground_truth")] or done:
        yield replace(
            row,
            labels=partial(_spans, annotation, control),
            picture_labels=partial(_picture_names, annotation, task),
            read_from={"tags": "annotations"},
        )


def _picture_names(annotation: Any, task: dict[str, Any]) -> Any:
    return names_in_results(_results(annotation), task["data"])


def _spans(annotation: Any, control: str | None) -> list[Any]:
    """The labelled stretches of text. Choices, relations and boxes stand in the same list."""
    return [
        _with_label(result["value"])
        for result in _results(annotation)
        if _is_span(result.get("value")) and control in (None, result.get("from_name"))
        if result.get("type", "labels") in ("labels", "hypertextlabels", "paragraphlabels", "taxonomy")
    ]


def _with_label(span: dict[str, Any]) -> dict[str, Any]:
    """A taxonomy gives each label as its path from the root."""
    paths = span.get("taxonomy")
    return {"labels": ["/".join(path) for path in paths]} | span if isinstance(paths, list) else span


def _flat_spans(record: dict[str, Any], column: str | None) -> Any:
    """The labels have a column under their control's name, which a post without entities lacks."""
    if column:
        return written_list(record.get(column)) or []
    found = {name: spans for name, cell in record.items() if (spans := _labelled_spans(cell))}
    if len(found) > 1:
        raise ValueError(f"The columns {' and '.join(found)} both hold spans. Pick one with --tags-column.")
    return next(iter(found.values()), [])


def _labelled_spans(cell: Any) -> list[Any]:
    if isinstance(cell, str) and cell.lstrip().startswith("[{"):
        cell = written_list(cell)
    spans = [_with_label(value) for value in cell if _is_span(value)] if isinstance(cell, list) else []
    return [span for span in spans if span.keys() & {"labels", "hypertextlabels", "paragraphlabels"}]


def _is_span(value: Any) -> bool:
    return isinstance(value, dict) and "start" in value
