"""A table holds only text. These functions read the lists and numbers that its cells stand for."""

import ast
import json
import re
from typing import Any

from ..inputs.fields import is_null

_STRING = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
_LIST_OPENING = re.compile(
    r"""\[\s*(["'{\[]|\((\d+, |["'])|(-?[\d.]+|null|None)\s*,|(null|None|\d*\.\d+)\])"""
)
_BLANKS = " \t\r\n"  # Not every Unicode blank: a no-break space can be a word.


def is_blank(cell: Any) -> bool:
    return is_null(cell) or (isinstance(cell, str) and not cell.strip())


def written_list(cell: Any) -> Any:
    """The list that a cell spells in JSON, or as pandas writes a list or an array. Other cells stay."""
    if not isinstance(cell, str):
        return cell
    text = cell.strip(_BLANKS)
    if not (text.startswith("[") and text.endswith("]")):
        return cell
    inner = text[1:-1]
    if not _STRING.sub("", inner).strip():  # Python would read NumPy's ['a' 'b'] as one string.
        return [_literal(string) for string in _STRING.findall(inner)]
    if re.fullmatch(r"[\d\s]+", inner) and not text.startswith("[ "):
        return inner.split()
    return _literal(text) if _LIST_OPENING.match(text) else cell


def written_value(cell: Any) -> Any:
    """As `written_list`, but also for a dict. A cell that only looks like one stays."""
    try:
        return (
            _literal(cell) if isinstance(cell, str) and cell.startswith(("{'", '{"')) else written_list(cell)
        )
    except ValueError:
        return cell


def spaced_list(cell: Any) -> Any:
    """As `written_list`, but other text is a list of the items between its blanks."""
    cell = written_list(cell)
    return re.findall(f"[^{_BLANKS}]+", cell) if isinstance(cell, str) else cell


def written_number(cell: Any) -> Any:
    """The number that a cell spells, with a decimal point or comma. Other cells stay."""
    try:
        return float(cell.replace(",", ".")) if isinstance(cell, str) else cell
    except ValueError:
        return cell


def _literal(text: str) -> Any:
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    raise ValueError(f"This cell is not a readable list: {text[:80]}")
