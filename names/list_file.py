"""Reads and checks a user's list of names: a table with `name`, `type` and perhaps `aliases`."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

from ..corpora.cells import is_blank
from ..corpora.readers.headers import TableKind
from ..corpora.readers.lines import located
from ..corpora.readers.rows import Item
from ..corpora.readers.tables import settings_rows
from ..inputs.fields import plain_name
from .spellings import spelling_key

logger = logging.getLogger("mvpn")

MAX_CHARACTERS = 200
_TABLE = TableKind(
    ["name"], "A list of names opens with the header name,type,aliases.", rows_may_end_early=True
)
_READ_COLUMNS = {"name", "type", "alias", "aliases"}
_SPREADSHEET_ERROR = re.compile(r"#(NAME\?|REF!|VALUE!|N/A)")

Rows = Iterable[Mapping[str, Any]]


class ListedName(NamedTuple):
    """One spelling of a name in the list: the name itself, or an alias."""

    spelling: str
    name: str
    type: str
    key: str  # Its `spelling_key`.


def read_names(source: Path | Rows) -> list[ListedName]:
    """Every spelling in a file or in rows. No two names may share one."""
    spellings: list[ListedName] = []
    known: dict[str, tuple[ListedName, str]] = {}
    unread: set[str] = set()
    for where, row in settings_rows(source, _TABLE) if isinstance(source, Path) else _numbered(source):
        unread |= row.keys() - _READ_COLUMNS
        with located(where):
            for listed in _spellings(row):
                earlier, earlier_where = known.setdefault(listed.key, (listed, where))
                if earlier is not listed:
                    _require_same_name(listed, earlier, earlier_where)
                spellings.append(listed if earlier is listed else listed._replace(name=earlier.name))
    if not spellings:
        raise ValueError(f"{source if isinstance(source, Path) else 'The list'} has no names.")
    if unread:
        logger.warning(
            f"The list of names is read by name, type and aliases, and not by {', '.join(sorted(unread))}."
        )
    return spellings


def _numbered(rows: Rows) -> Iterator[tuple[str, dict[str, Any]]]:
    for number, row in enumerate(rows, 1):
        cells = Item(where := f"The list of names, row {number}", row).record()
        yield where, {plain_name(column): cell for column, cell in cells.items() if not is_blank(cell)}


def _spellings(row: Mapping[str, Any]) -> Iterator[ListedName]:
    if missing := [column for column in ("name", "type") if column not in row]:
        raise ValueError(
            f"This row has no {missing[0]}. A row is such as Nike,ORG, or Nike,O to suppress a name."
        )
    name, kind = " ".join(str(row["name"]).split()), normalize("NFKC", str(row["type"])).strip(" .")
    if not any(map(str.isalpha, kind)) or re.search("[,;\t\n]", kind):
        raise ValueError(f"{kind[:60]!r} is not one type, such as ORG, or the letter O.")
    for spelling in (name, *_aliases(row.get("aliases", row.get("alias", "")))):
        if not (key := spelling_key(spelling)):
            raise ValueError(f"{spelling[:60]!r} has no letter or digit to look for.")
        if _SPREADSHEET_ERROR.fullmatch(spelling):
            raise ValueError(
                f"{spelling} is a spreadsheet's error. Type a ' before a name that opens with @ or +."
            )
        if len(spelling) > MAX_CHARACTERS:
            raise ValueError(f"A name has {len(spelling):,} characters; the limit is {MAX_CHARACTERS}.")
        yield ListedName(spelling, name, kind, key)


def _aliases(cell: Any) -> list[str]:
    if isinstance(cell, list | tuple):
        return list(map(str, cell))
    cell = str(cell)
    if re.search("[,|]", cell) and not re.search("[;\n]", cell):
        raise ValueError(
            f"Are {cell[:60]!r} several aliases? Put a ; between them or, if it is one, after it."
        )
    return [alias.strip() for alias in re.split("[;\r\n]", cell) if alias.strip()]


def _require_same_name(listed: ListedName, earlier: ListedName, where: str) -> None:
    if (spelling_key(listed.name), listed.type.lower()) != (spelling_key(earlier.name), earlier.type.lower()):
        raise ValueError(
            f"{listed.spelling!r} stands for {listed.name} ({listed.type}) here, and for {earlier.name} "
            f"({earlier.type}) at {where}. Keep one."
        )
