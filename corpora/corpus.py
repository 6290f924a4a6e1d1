"""The one reading path: DATA in, checked posts or a `datasets.Dataset` out."""

import json
import mmap
import re
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from ..inputs.posts import Post, chunks, text_of
from .captions import Captions
from .fields import Fields
from .lines import located
from .options import DataOptions
from .picture_files import PictureFinder, picture_name
from .records import read_records
from .splits import find_splits, split_name

_SURROGATE = re.compile("[\ud800-\udfff]")


class Corpus:
    """A file, a folder of splits or a `datasets` id. Nothing is read until a split is asked for.

    Posts have their usual fields, with `image` as a path or bytes, and also `image_id`, `where` (the file
    and line) and `record` (the columns as they came).
    """

    def __init__(self, data: str | Path, options: DataOptions | None = None) -> None:
        self.data, self.options = str(data), options or DataOptions()
        self.options.renamed_types()
        self.splits = find_splits(self.data)
        self.captions = Captions(Path(self.options.captions)) if self.options.captions else None
        self._finder = cache(lambda home: PictureFinder(home, self.options.images))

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

    def check_output(self, output: Path, overwrite: bool) -> None:
        """Refuse to write over this corpus's own files or, unless `overwrite`, over any other result."""
        files = [source for sources in self.splits.values() for source in sources if isinstance(source, Path)]
        files += [self.captions.path] if self.captions else []
        if output.is_dir():
            raise IsADirectoryError(f"{output} is a folder. --output takes a file.")
        if output.exists() and any(map(output.samefile, files)):
            raise FileExistsError(f"{output} is an input. Choose another --output.")
        if output.exists() and output.stat().st_size and not overwrite:
            raise FileExistsError(f"{output} exists. Choose another --output, or pass --overwrite.")

    def finder(self, source: Any) -> PictureFinder:
        saved = Path(self.data) if Path(self.data).is_dir() else Path()
        return self._finder(source.parent if isinstance(source, Path) else saved)

    def posts(self, split: str, tagged: bool = True) -> Iterator[Post]:
        """Stream a split. Unless `tagged`, tags are neither needed nor read."""
        columns: set[str] = set()
        for source in self.splits[split]:
            finder = self.finder(source)
            for where, record in read_records(source, self.options):
                with located(where):
                    fields = Fields(record, self.options)
                    post = self._with_picture(fields.post(tagged, where), finder)
                columns.update(role for role in ("image", "caption") if fields.has(role))
                yield post | {"where": where, "record": record}
        for role in {"image", "caption"} - columns:
            if chosen := getattr(self.options, f"{role}_column"):
                raise ValueError(f"{self.data} has no column {chosen!r}.")

    def _with_picture(self, post: Post, finder: PictureFinder) -> Post:
        name = picture_name(post["image"], post["image_id"])
        post |= {"image": finder.find(post["image"], post["image_id"]), "image_id": name}
        if self.captions and name is not None:
            supplied = self.captions.lookup(name, text_of(post))
            if supplied.get("regions"):
                finder = finder if post["regions"] else self._finder(self.captions.path.parent)
            post |= {field: value for field, value in supplied.items() if post[field] is None}
        regions = post["regions"]
        return post | {"regions": regions and [r | {"image": finder.find(r["image"])} for r in regions]}

    def dataset(self, split: str) -> Any:
        """A split as a memory-mapped `datasets.Dataset`. Reading it checks every row."""
        import pyarrow as pa
        from datasets import Dataset, Features, Image, List, Value

        text, number, image = Value("string"), Value("float64"), Image(decode=False)
        features = Features(
            dict.fromkeys(["text", "caption", "image_id", "where", "record"], text)
            | dict.fromkeys(["tokens", "ner_tags"], List(text))
            | {"image": image, "relevance": number}
            | {"regions": List({"box": List(number), "caption": text, "image": image})}
        )
        with tempfile.TemporaryFile() as file:
            with pa.ipc.new_stream(file, features.arrow_schema) as writer:
                for chunk in chunks(_checked_tags(self.posts(split)), 64):
                    writer.write_batch(
                        pa.RecordBatch.from_pylist(list(map(_stored, chunk)), features.arrow_schema)
                    )
            file.flush()
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        table = pa.ipc.open_stream(pa.py_buffer(mapped)).read_all()
        if not len(table):
            raise ValueError(f"The {split} split of {self.data} has no posts.")
        return Dataset(table, fingerprint=uuid.uuid4().hex)


def _checked_tags(posts: Iterable[Post]) -> Iterator[Post]:
    """Refuse what shows only across posts: a type in two spellings, or a table with one word a row."""
    spellings: dict[str, str] = {}
    longest, continued = 0, None
    for post in posts:
        longest = max(longest, len(post["tokens"]))
        for tag in set(post["ner_tags"]) - {"O"}:
            continued = continued or (post["where"] if tag.startswith("I-") else None)
            if (known := spellings.setdefault(tag[2:].lower(), tag[2:])) != tag[2:]:
                raise ValueError(
                    f"{post['where']}: The type {tag[2:]} is spelt {known} elsewhere. "
                    f"Correct it, or pass --label-map {tag[2:]}={known}."
                )
        yield post
    if longest == 1 and continued:
        raise ValueError(
            f"{continued}: Every post is one word, yet this one continues an entity. A file with one word "
            "a line has no header row, and blank lines only between posts."
        )


def _stored(value: Any, name: str = "") -> Any:
    """A post's value as Arrow can hold it."""
    if name == "image" and value is not None:
        return {"bytes": value, "path": None} if isinstance(value, bytes) else {"bytes": None, "path": value}
    if name == "record":
        return json.dumps({k: v for k, v in value.items() if isinstance(v, str | int | float)})
    if isinstance(value, dict):
        return {key: _stored(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [_stored(item) for item in value]
    return _SURROGATE.sub("\ufffd", value) if isinstance(value, str) else value
