"""Sorts the errors in a post's pictures, for the error page."""

from dataclasses import dataclass
from enum import StrEnum

from ..inputs.names import name_key
from ..inputs.posts import Post
from ..tagging.results import Tagged
from .picture_scores import where_read


class PictureKind(StrEnum):
    """The kinds of mistake in a picture."""

    NOT_READ = "not read"
    MISSED = "read and missed"
    SPURIOUS = "spurious"
    WRONG_TYPE = "wrong type"

    @property
    def slug(self) -> str:
        return f"picture-{self.replace(' ', '-')}"


@dataclass(frozen=True)
class Verdict:
    """What became of one name.

    Attributes:
        kind: `None` if it is right.
        types: The gold type, if there is one, and then another that was found.
    """

    word: str
    types: list[str]
    kind: PictureKind | None
    picture: int | None = None
    box: list[int] | None = None

    @property
    def style(self) -> str:
        return self.kind.slug if self.kind else "right"


def verdicts(post: Post, tagged: Tagged) -> list[Verdict]:
    """One for each different name, gold or found. None, unless the pictures were tagged and labelled."""
    if post.picture_entities is None or not tagged.in_pictures:
        return []
    gold = {(name_key(name.word), name.type): name for name in post.picture_entities}
    found = {(name_key(name.word), name.type): name for name in tagged.picture_names}
    missed = gold.keys() - found.keys()
    judged = []
    for (key, kind), name in found.items():
        other = min((wanted for wanted in missed if wanted[0] == key), default=None)
        if (key, kind) in gold:
            judged.append(Verdict(name.word, [kind], None, name.picture, name.box))
        elif other:
            missed.remove(other)
            judged.append(
                Verdict(name.word, [other[1], kind], PictureKind.WRONG_TYPE, name.picture, name.box)
            )
        else:
            judged.append(Verdict(name.word, [kind], PictureKind.SPURIOUS, name.picture, name.box))
    for wanted in (gold[key] for key in gold if key in missed):
        if place := where_read(wanted, tagged):
            judged.append(Verdict(wanted.word, [wanted.type], PictureKind.MISSED, *place))
        else:
            judged.append(Verdict(wanted.word, [wanted.type], PictureKind.NOT_READ))
    return judged
