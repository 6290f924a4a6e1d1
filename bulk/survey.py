"""The pass over a bulk run's input that comes before the model loads. It finds any malformed row."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from ..corpora.examples import Example
from ..corpora.pictures.census import PictureCensus, picture_problem
from ..inputs.posts import Source
from ..vision.pictures import PictureError

POSTS_CHECKED_CLOSELY = 256  # Their pictures' headers are read. Later files need only exist.


class Survey:
    """Counts the posts and their pictures, and takes a digest of them."""

    def __init__(self) -> None:
        self.census = PictureCensus()
        self._content = hashlib.sha256()

    @property
    def fingerprint(self) -> str:
        """It changes with any post, and with the size or time of any picture file."""
        return self._content.hexdigest()

    def add(self, posts: Iterable[Example]) -> None:
        for post in posts:
            content = (post.text, post.tokens, post.pictures, post.context, post.record)
            self._content.update(repr(content).encode())
            self.census.add(post, self._problem_of)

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
