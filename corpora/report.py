"""How a split was read, so that a misreading can be seen."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from ..inputs.fields import unknown_columns
from .cells import is_blank
from .pictures.files import looks_like_a_picture
from .readers.rows import RawPost

_FIRST_ROWS = 200


def _is_avatar(column: object) -> bool:
    return bool(re.search("avatar|profile|banner|icon|header", str(column), re.IGNORECASE))


@dataclass
class ReadingReport:
    """The formats, columns and rows that were found in a split."""

    formats: list[str] = field(default_factory=list)
    rows: int = 0
    left_out: Counter[str] = field(default_factory=Counter)  # Rows, by reason.
    unfitting_tokens: int = 0  # Rows whose words do not spell out their text.
    columns: dict[str, str] = field(default_factory=dict)  # By field.
    all_columns: dict[str, None] = field(default_factory=dict)  # Those of the first rows, in order.
    picture_like: dict[str, str] = field(default_factory=dict)  # Unread columns, each with a picture's name.

    def add(self, row: RawPost, columns: Mapping[str, str]) -> None:
        self.rows += 1
        self.columns |= row.read_from
        for name, column in columns.items():
            if name not in self.columns or not is_blank(row.record.get(column)):
                self.columns[name] = column
        if self.rows <= _FIRST_ROWS:
            made_by_reader = ("tokens", "ner_tags") if "tokens" in row.read_from else ()
            self.all_columns |= {name: None for name in row.record if name not in made_by_reader}
            if not {*columns, *row.given} & {"image", "image_id"}:
                for name, cell in row.record.items():
                    if name not in columns.values() and looks_like_a_picture(cell) and not _is_avatar(name):
                        self.picture_like.setdefault(name, str(cell)[:100])

    def likely_picture_columns(self) -> list[str]:
        """The unread columns that hold the like of a picture's name or, if none does, all the unread ones."""
        unread = [name for name in unknown_columns(self.all_columns) if not _is_avatar(name)]
        return list(self.picture_like) or unread

    def left_out_in_words(self) -> str:
        return ", ".join(f"{count:,} {reason}" for reason, count in self.left_out.items())

    def warnings(self) -> Iterator[str]:
        if self.left_out:
            yield f"Rows left out: {self.left_out_in_words()}."
        if self.unfitting_tokens:
            yield (
                f"Rows whose words do not spell out their text: {self.unfitting_tokens:,}. Their text is "
                "tagged. To tag the words, name them with --tokens-column."
            )
        for column, value in self.picture_like.items():
            yield f"The column {column!r} holds {value!r}. For pictures, pass --image-column {column}."
