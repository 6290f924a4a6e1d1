"""The pass over a bulk run's input that comes before the model loads. It finds any malformed row."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from ..corpora.examples import Example
from ..corpora.pictures.census import PictureCensus, picture_problem
from ..corpora.pictures.files import looks_like_a_picture
from ..inputs.fields import unknown_columns
from ..inputs.posts import Source
from ..vision.pictures import PictureError

POSTS_CHECKED_CLOSELY = 256  # Their pictures' headers are read. Later files need only exist.


class Survey:
    def __init__(self) -> None:
        self.census = PictureCensus()
        self._spare_columns: dict[str, bool] = {}  # For each, whether it seems to name pictures.
        self._content = hashlib.sha256()

    @property
    def fingerprint(self) -> str:
        """It changes with any post, and with the size or time of any picture file."""
        return self._content.hexdigest()

    def add(self, posts: Iterable[Example]) -> None:
        for post in posts:
            if self.census.posts < POSTS_CHECKED_CLOSELY:
                for column in unknown_columns(post.record):
                    if isinstance(cell := post.record[column], str | list | dict):
                        seems_so = looks_like_a_picture(cell) or self._spare_columns.get(column, False)
                        self._spare_columns[column] = seems_so
            content = (post.text, post.tokens, post.pictures, post.context, post.record)
            self._content.update(repr(content).encode())
            self.census.add(post, self._problem_of)

    def likely_picture_columns(self) -> list[str]:
        """The unread columns that hold the like of a picture's name or, if none does, all the unread ones."""
        return [name for name, seems_so in self._spare_columns.items() if seems_so] or [*self._spare_columns]

    def _problem_of(self, source: Source) -> PictureError | None:
        is_there = isinstance(source, bytes) or (isinstance(source, Path) and self._note_file(source))
        if is_there and self.census.posts >= POSTS_CHECKED_CLOSELY:
            return None
        return picture_problem(source)

    def _note_file(self, path: Path) -> bool:
        try:
            status = path.stat()
        except (OSError, ValueError):
            return False
        self._content.update(f"{status.st_size} {status.st_mtime_ns}".encode())
        return True
