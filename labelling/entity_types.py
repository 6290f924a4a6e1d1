"""`--types`: the types to label, as a list or as a table that describes each."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..corpora.labels.schemes import type_name
from ..corpora.readers.headers import TableKind
from ..corpora.readers.lines import located
from ..corpora.readers.tables import settings_rows

_TABLE = TableKind(
    ["type"], "A file of types opens with the header type,description,examples.", rows_may_end_early=True
)
_FILE_NAME = re.compile(r".*\.(csv|tsv|xlsx|txt|json|ya?ml)", re.IGNORECASE)
_USUAL_MEANINGS = {
    "PER": "a person or a character",
    "LOC": "a place, such as a country, a city, a street, a building or a mountain",
    "ORG": "an organisation, such as a company, a brand, a team, a band, a party or a newspaper",
    "MISC": "any other name, such as that of an event, a product, a film, a book or a song",
}


class EntityType(NamedTuple):
    """A type, as the chat model is told of it."""

    name: str
    description: str = ""
    examples: str = ""


def read_types(given: str) -> list[EntityType]:
    """`given` is a file's path, or names between commas."""
    is_file = _FILE_NAME.fullmatch(given) or (len(given) < 200 and Path(given).is_file())
    rows = _from_file(Path(given)) if is_file else (("--types", {"type": name}) for name in given.split(","))
    types: dict[str, EntityType] = {}
    for where, row in rows:
        name = type_name(row.get("type", ""))
        with located(where):
            if not re.fullmatch(r"[^\W\d_][\w .-]*", name) or name.upper() == "O":
                raise ValueError(f"{name[:60]!r} is not a type's name, such as PER or PRODUCT.")
            if name.lower() in types:
                raise ValueError(f"The type {name} stands twice.")
        description = row.get("description") or _USUAL_MEANINGS.get(name, "")
        types[name.lower()] = EntityType(name, description, row.get("examples", row.get("example", "")))
    if not types:
        raise ValueError(f"{given} has no types.")
    return list(types.values())


def _from_file(path: Path) -> Iterator[tuple[str, dict[str, str]]]:
    for where, row in settings_rows(path, _TABLE):
        if unread := row.keys() - {"type", "description", "example", "examples"}:
            raise ValueError(f"{where}: The columns are type, description and examples; not {min(unread)!r}.")
        yield where, {column: " ".join(cell.split()) for column, cell in row.items()}
