"""A post as a corpus gives it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..inputs.posts import Post
from ..inputs.spans import CharSpan

LABELLED_BY = "labelled_by"


@dataclass(frozen=True)
class Example(Post):
    """A checked post, and where it came from.

    Attributes:
        where: The file and line, for messages.
        record: The columns as they came.
        spans: The gold entities as character offsets into `text`, where the file gave them so. `tokens`
            and `tags` are then cut at the spans' edges, which a model that tags the raw text is not told.
        is_predicted: Whether the labels are a model's, written by `mvpn predict` or `label`, and so not gold.
    """

    where: str = ""
    record: Mapping[str, Any] = field(default_factory=dict)
    spans: tuple[CharSpan, ...] | None = None
    is_predicted: bool = False

    @property
    def labeller(self) -> str | None:
        """The model whose labels it has, or `None` for gold ones."""
        return str(self.record.get(LABELLED_BY) or "an unnamed model") if self.is_predicted else None

    @property
    def tag_names(self) -> list[str]:
        """The tags, which a corpus always gives by name. There are none if it was read without them."""
        return [str(tag) for tag in self.tags or ()]


def labellers_of(posts: Iterable[Example]) -> str | None:
    """In words, the models whose labels these posts have. `None` if all are gold."""
    return " and ".join(sorted({post.labeller for post in posts if post.labeller})) or None
