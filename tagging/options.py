"""The options of tagging: one type for a pipeline's defaults, a call, a request and a command."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

from ..inputs.checks import is_list_of


@dataclass(frozen=True)
class TagOptions:
    """How posts are tagged. `MVPNPipeline.__call__` describes each option."""

    explain: bool = False
    in_pictures: bool = False
    threshold: float | None = None
    ignore_labels: Collection[str] = ()
    is_split_into_words: bool = False
    skip_bad_pictures: bool = False
    allow_hosts: Collection[str] = ()
    batch_size: int | None = None

    def __post_init__(self) -> None:
        for name in ("explain", "in_pictures"):
            if getattr(self, name) not in (True, False):
                raise ValueError(f"{name!r} is true or false.")
        if self.threshold is not None and not _is_probability(self.threshold):
            raise ValueError("'threshold' is a number from 0 to 1.")
        for name, what in (("ignore_labels", 'entity types, such as ["MISC"]'), ("allow_hosts", "hosts")):
            if not is_list_of(getattr(self, name), str):
                raise ValueError(f"{name!r} is a list of {what}.")
            object.__setattr__(self, name, frozenset(getattr(self, name)))  # Equal options share a batch.

    def changed(self, aggregation_strategy: str | None = None, **values: Any) -> Self:
        """These options with other values. `None` keeps a value as it is.

        Scripts for stock models pass an aggregation strategy. The CRF always gives whole entities.
        """
        return replace(self, **{name: value for name, value in values.items() if value is not None})


OPTION_NAMES = (*TagOptions.__annotations__, "aggregation_strategy")


def _is_probability(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) <= 1
