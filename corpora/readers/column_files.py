"""Column files, as CoNLL has them: one word a line, and a blank line between posts."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...inputs.fields import find_fields
from ..labels.schemes import is_tag, parse_tag
from ..options import DataOptions
from ..pictures.attachments import listed_pictures
from .column_layout import (
    COMMENT,
    END_OF_POST,
    HEADER,
    PREDICTED,
    ColumnLayout,
    FirstLines,
    cells_of,
    opens_context,
)
from .lines import located, numbered_lines
from .rows import RawPost

_NOTE = re.compile(r"# (\w+) = (.*)", re.DOTALL)


@dataclass
class _Block:
    """The lines of one post."""

    where: str
    has_header: bool = False
    fields: dict[str, Any] = field(default_factory=dict)
    words: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    context: list[str] | None = None


def read_columns(path: Path, options: DataOptions) -> Iterator[RawPost]:
    layout = FirstLines(path).layout(options)
    block: _Block | None = None
    for number, line in numbered_lines(path):
        where, header = f"{path}:{number}", HEADER.fullmatch(line)
        if block and (header or (not line.strip() and (block.words or layout.is_predicted))):
            yield _row(block, layout)
            block = None
        if header:
            block = _Block(where, has_header=True, fields={"image_id": header[1].strip() or None})
        elif block and block.context is not None:
            block.context += cells_of(line)[:1]
        elif block and END_OF_POST in line and opens_context(cells_of(line)):
            block.context = []
        elif COMMENT.match(line):
            if layout.is_predicted and line.strip() != PREDICTED:
                block = block or _Block(where)
                block.fields |= _note(line)
        elif line.strip() and not ("#" in line and _is_remark(cells_of(line), layout, block)):
            block = block or _Block(where)
            with located(where):
                _add_word(block, line, layout, options)
    if block:
        yield _row(block, layout)


def _note(line: str) -> dict[str, Any]:
    """`mvpn predict` keeps a post's other fields as `# name = JSON`. People may add comments of their own."""
    found = _NOTE.match(line)
    try:
        return {found[1]: json.loads(found[2])} if found else {}
    except (ValueError, RecursionError):
        return {}


def _is_remark(cells: list[str], layout: ColumnLayout, block: _Block | None) -> bool:
    """Whether a line that opens with # is a free comment, and not that word with its tag."""
    if layout.word_column:  # A word's line opens with its number.
        return cells[0].startswith("#")
    opens_post = block is None or not block.words
    is_word = len(cells) in (1, layout.width) or any(map(is_tag, cells))
    return cells[0] == "#" and opens_post and not is_word


def _add_word(block: _Block, line: str, layout: ColumnLayout, options: DataOptions) -> None:
    if layout.has_headers and not block.has_header:
        raise ValueError("This post has no IMGID: line, or a blank line splits it in two.")
    cells = _with_whole_type(cells_of(line), layout)
    if len(cells) != layout.width:
        raise ValueError(f"This line has {len(cells)} columns, and the others have {layout.width}.")
    if not block.words and layout.first_number not in (None, cells[0]):
        raise ValueError(f"This post starts at word {cells[0]}, so a blank line splits it in two.")
    word = layout.word_pattern.fullmatch(cells[layout.word_column])
    block.words.append(word[1] if word else cells[layout.word_column])
    if layout.tag_column:
        tag = parse_tag(cells[layout.tag_column], options.tag_names)  # Here, an error can name the line.
        if not tag.mark and layout.is_tabbed and "\t" not in line.strip():  # A title, say.
            raise ValueError("This line has no tab between a word and its tag, as the others have.")
        block.tags.append(cells[layout.tag_column])


def _with_whole_type(cells: list[str], layout: ColumnLayout) -> list[str]:
    """Where spaces separate the columns, a last tag such as `B-Home town` has come apart."""
    last = layout.width - 1
    if len(cells) <= layout.width or layout.tag_column != last:
        return cells
    tag, *rest = cells[last:]
    is_one_tag = (
        is_tag(tag) and len(tag) > 1 and not any(is_tag(cell) or not cell[0].isalpha() for cell in rest)
    )
    return [*cells[:last], " ".join(cells[last:])] if is_one_tag else cells


def _row(block: _Block, layout: ColumnLayout) -> RawPost:
    fields = block.fields | ({"context": " ".join(block.context)} if block.context else {})
    if len(listed_pictures(find_fields(fields).get("image"))) > 1 and not isinstance(
        fields.get("image_id"), list
    ):
        fields.pop("image_id", None)  # A header names only one picture.
    record = fields | {"tokens": block.words} | ({"ner_tags": block.tags} if layout.tag_column else {})
    labels = block.tags.copy if layout.tag_column else None
    read_from = {"tokens": f"column {layout.word_column + 1}"}
    read_from |= {"tags": f"column {layout.tag_column + 1}"} if layout.tag_column else {}
    return RawPost(
        block.where, record, {"tokens": block.words}, labels, read_from, is_predicted=layout.is_predicted
    )
