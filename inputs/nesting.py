"""The limit on nesting in JSON, for requests and files alike. Deeper values would overflow Python's stack."""

from collections.abc import Iterator


class TooDeep(ValueError):
    """JSON has more levels than its limit."""

    def __init__(self, limit: int) -> None:
        super().__init__(f"The JSON is nested too deeply; the limit is {limit} levels.")


def json_levels(value: object, limit: int) -> Iterator[list[object]]:
    """The value, then the values in it, then those in them, and so on."""
    level = [value]
    for _ in range(limit + 1):
        yield level
        containers = (item for item in level if isinstance(item, dict | list))
        level = [
            inner for item in containers for inner in (item.values() if isinstance(item, dict) else item)
        ]
        if not level:
            return
    raise TooDeep(limit)
