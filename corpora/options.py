"""The settings of the reading path. Each is also a command-line flag."""

from dataclasses import dataclass, field
from typing import Any

FORMATS = (
    "columns", "text", "json", "csv", "tsv", "xlsx", "parquet", "word-rows", "label-studio", "doccano",
    "prodigy", "spacy", "gliner", "wikidiverse", "conllu", "brat", "x-archive", "x-v1", "x-v2", "twarc-csv",
    "snscrape", "mastodon", "mastodon-outbox", "bluesky", "instagram", "telegram",
)  # fmt: skip
OFFSETS = ("characters", "utf-16", "crlf", "utf-16+crlf")


def option(default: Any, description: str) -> Any:
    return field(default=default, metadata={"help": description})


@dataclass(frozen=True)
class DataOptions:
    """How a `Corpus` is read. Each setting is also a flag of the commands that read data.

    Example:
        from mvpn.corpora.options import DataOptions

        corpus = Corpus("my-posts", DataOptions(label_map="OTHER=MISC", drop_bad_spans=True))
    """

    format: str | None = option(None, f"{', '.join(FORMATS)} (default: detected)")
    images: str | None = option(None, "the folder of pictures (default: beside the data)")
    download_pictures: bool = option(False, "fetch the pictures that the data gives as URLs")
    allow_host: str | None = option(None, "hosts to download from although they are not public: a,b,...")
    captions: str | None = option(
        None, "JSON Lines with image_id and caption, regions, relevance, writing or context"
    )
    text_column: str | None = option(None, "the column of raw text; a nested one is record.text")
    tokens_column: str | None = option(None, "the column of words")
    tags_column: str | None = option(None, "the column of tags or spans; in a column file, its number from 1")
    image_column: str | None = option(None, "the column of pictures, their paths, URLs or ids")
    caption_column: str | None = option(None, "the column of captions")
    context_column: str | None = option(None, "the column of text about a post, which is read and not tagged")
    tag_names: str | None = option(None, "what numbered tags stand for, in order: O,B-PER,I-PER,...")
    label_map: str | None = option(None, "entity types to rename, as OTHER=MISC,...; TYPE=O ignores a type")
    offsets: str | None = option(None, f"what spans' offsets count: {', '.join(OFFSETS)} (default: detected)")
    drop_bad_spans: bool = option(False, "log and skip spans that overlap or disagree with their text")
    keep_first_annotation: bool = option(False, "where annotators disagree on a post, keep the first")

    def __post_init__(self) -> None:
        for flag, value, choices in (
            ("--format", self.format, FORMATS),
            ("--offsets", self.offsets, OFFSETS),
        ):
            if value is not None and value not in choices:
                raise ValueError(f"{flag} is one of {', '.join(choices)}; not {value!r}.")
        if self.allow_host and not self.download_pictures:
            raise ValueError("--allow-host goes with --download-pictures.")
        self.renamed_types()

    def named_columns(self) -> dict[str, str]:
        """By field, the columns that the user named. A column file's numbered column is its reader's."""
        named = {
            "text": self.text_column,
            "tokens": self.tokens_column,
            "tags": None if (self.tags_column or "").isdecimal() else self.tags_column,
            "image": self.image_column,
            "caption": self.caption_column,
            "context": self.context_column,
        }
        return {field: column for field, column in named.items() if column}

    def allowed_hosts(self) -> list[str]:
        return (self.allow_host or "").split(",")

    def renamed_types(self) -> dict[str, str]:
        pairs = [pair.split("=") for pair in (self.label_map or "").split(",") if pair.strip()]
        if any(len(pair) != 2 or not all(map(str.strip, pair)) for pair in pairs):
            raise ValueError(f"--label-map takes pairs such as OTHER=MISC,GPE=LOC, not {self.label_map!r}.")
        return {old.strip(): new.strip() for old, new in pairs}
