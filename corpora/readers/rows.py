"""What readers give."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Item(NamedTuple):
    """One JSON value, or one row of a table, with its file and line. A blank row is an empty dict.

    Attributes:
        page: The JSON object that lists it, if one does.
    """

    where: str
    value: Any
    page: Mapping[str, Any] | None = None

    def record(self) -> dict[str, Any]:
        if not isinstance(self.value, dict):
            raise ValueError(f"{self.where}: A post is a JSON object, not {str(self.value)[:60]}.")
        return self.value


@dataclass(frozen=True)
class RawPost:
    """One post as its format has it, not yet checked.

    Attributes:
        record: Its columns. The post's fields are found among them by name.
        given: Fields that the format itself settles. They win over the usual columns.
        labels: Gives the tags or spans, if the format settles them. It is called only where labels are
            wanted, so that faulty ones do not keep a file from being tagged.
        read_from: For fields and labels that the format settles, where in the file they stand.
        left_out: Why the row's labels are not gold, in a few words.
        is_post: If not, as for a service message, the row is left out also where no labels are wanted.
        task: What rows have in common that are annotations of the same post.
        from_browser: Whether a web page counted the offsets, which it may have done in UTF-16 units.
        picture_labels: As `labels`, for `picture_entities`. It gives `None` where the row has none.
    """

    where: str
    record: Mapping[str, Any]
    given: Mapping[str, Any] = field(default_factory=dict)
    labels: Callable[[], Any] | None = None
    read_from: Mapping[str, str] = field(default_factory=dict)
    left_out: str | None = None
    task: str | None = None
    from_browser: bool = False
    is_predicted: bool = False
    picture_labels: Callable[[], Any] | None = None
    is_post: bool = True
