"""The one reading path: DATA in, checked examples out."""

import logging
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from .examples import Example
from .options import DataOptions
from .pictures.captions import Captions
from .pictures.downloads import Downloader
from .pictures.files import PictureFinder
from .pictures.namesakes import Namesakes
from .reading import ExampleReader
from .report import ReadingReport
from .roles import IN_EVERY_ROW
from .splits import find_splits, split_name
from .stored import StoredExamples

logger = logging.getLogger("mvpn")


class Corpus:
    """Posts in any format that the commands read. Nothing is read until a split is asked for.

    Args:
        data: A file, a folder of splits or a `datasets` id.
        options: How to read it. By default the format and the columns are detected.

    Attributes:
        splits: Each split's sources: files, or one `datasets.Dataset`.
        accounts: For each split that has been read to its end: its format, columns and rows left out.

    Example:
        from mvpn.corpora.corpus import Corpus

        corpus = Corpus("my-posts")
        list(corpus.splits)  # ["train", "validation", "test"]
    """

    def __init__(self, data: str | Path, options: DataOptions | None = None) -> None:
        self.data, self.options = str(data), options or DataOptions()
        self.splits = find_splits(self.data)
        self.accounts: dict[str, ReadingReport] = {}
        self._finders: dict[Path, PictureFinder] = {}
        self._namesakes = Namesakes(self._picture_names)
        self._downloader = (
            Downloader(self.options.allowed_hosts()) if self.options.download_pictures else None
        )
        self._warned: set[str] = set()
        self.captions = None
        if self.options.captions:
            path = Path(self.options.captions)
            self.captions = Captions(path, self.finder(path).locate, self._namesakes)

    @property
    def name(self) -> str:
        """The dataset's id, or the last part of its path."""
        return Path(self.data).resolve().name if Path(self.data).exists() else self.data

    def choose(self, split: str | None) -> str:
        """The named split; by default the test split, or else the validation split, or else the only one."""
        if split is None:
            return next(
                (name for name in ("test", "validation") if name in self.splits), next(iter(self.splits))
            )
        if split_name(split) not in self.splits and not Path(self.data).is_file():
            raise ValueError(f"{self.data} has no {split} split; it has {', '.join(self.splits)}.")
        return split_name(split) if split_name(split) in self.splits else next(iter(self.splits))

    def check_output(self, output: Path, overwrite: bool, flag: str = "--output") -> None:
        """Refuse to write over this corpus's own files or, unless `overwrite`, over any other result."""
        files = [source for sources in self.splits.values() for source in sources if isinstance(source, Path)]
        files += [self.captions.path] if self.captions else []
        if output.is_dir():
            raise IsADirectoryError(f"{output} is a folder. {flag} takes a file.")
        if output.exists() and any(map(output.samefile, files)):
            raise FileExistsError(f"{output} is an input. Choose another {flag}.")
        if output.exists() and output.stat().st_size and not overwrite:
            raise FileExistsError(f"{output} exists. Choose another {flag}, or pass --overwrite.")

    def finder(self, source: Any) -> PictureFinder:
        saved = Path(self.data) if Path(self.data).is_dir() else Path()
        home = source.parent if isinstance(source, Path) else saved
        if home not in self._finders:
            self._finders[home] = PictureFinder(
                home, self.options.images, self._namesakes, self.options.download_pictures
            )
        return self._finders[home]

    def has_labels(self, split: str) -> bool:
        """Whether any row of a split has tags or spans."""
        return any(self._reader_of(source, tagged=True).has_labels() for source in self.splits[split])

    def posts(self, split: str, tagged: bool = True) -> Iterator[Example]:
        """Stream a split.

        Args:
            split: One of `splits`.
            tagged: Read the labels, and leave out rows that an export marks as not annotated.

        Returns:
            Checked posts, with `text`, `tokens`, `tags`, `pictures`, `context` and `where` (file and line).

        Example:
            for entities in tagger(Corpus("my-posts").posts("test", tagged=False)):
                print(entities)
        """
        report = ReadingReport()
        for source in self.splits[split]:
            examples = self._reader_of(source, tagged).examples(report)
            examples = map(self.captions.complete, examples) if self.captions else examples
            yield from self._downloader.with_pictures(examples) if self._downloader else examples
        for field, column in self.options.named_columns().items():
            if report.rows and field not in (*IN_EVERY_ROW, *report.columns):
                raise ValueError(
                    f"{self.data} has no column {column!r}; it has {', '.join(report.all_columns)}."
                )
        self.accounts[split] = report
        for warning in report.warnings():
            self._warn_once(f"{self.data}, {split} split: {warning}")

    def dataset(self, split: str, tagged: bool = True) -> Sequence[Example]:
        """Read a whole split, and check every row.

        Args:
            split, tagged: As in `posts`.

        Returns:
            The same posts as a sequence, which can be counted, indexed and walked many times.

        Example:
            posts = Corpus("my-posts").dataset("train")
            len(posts), posts[0].tokens, posts[0].tags
        """
        examples = StoredExamples(_checked_tags(self.posts(split, tagged)))
        if not examples:
            left_out = self.accounts[split].left_out_in_words()
            why = f" Rows left out: {left_out}." if left_out else ""
            raise ValueError(f"The {split} split of {self.data} has no posts.{why}")
        return examples

    def _reader_of(self, source: Any, tagged: bool) -> ExampleReader:
        return ExampleReader(source, self.options, self.finder(source).locate, tagged)

    def _picture_names(self) -> Iterator[str]:
        for sources in self.splits.values():
            for source in sources:
                yield from self._reader_of(source, tagged=False).picture_names()

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            logger.warning(message)


def _checked_tags(examples: Iterable[Example]) -> Iterator[Example]:
    """Refuse what shows only across posts: a type in two spellings, or a table with one word a row."""
    spellings: dict[str, str] = {}
    longest, continued = 0, None
    for example in examples:
        longest = max(longest, len(example.tokens or ()))
        for tag in set(example.tag_names) - {"O"}:
            continued = continued or (example.where if tag.startswith("I-") else None)
            plain = unicodedata.normalize("NFKC", tag[2:]).lower().rstrip(".")
            if (known := spellings.setdefault(plain, tag[2:])) != tag[2:]:
                raise ValueError(
                    f"{example.where}: The type {tag[2:]} is spelt {known} elsewhere. "
                    f"Correct it, or pass --label-map {tag[2:]}={known}."
                )
        yield example
    if longest == 1 and continued:
        raise ValueError(
            f"{continued}: Every post is one word, yet this one continues an entity. In a file with one "
            "word a line, blank lines stand only between posts."
        )
