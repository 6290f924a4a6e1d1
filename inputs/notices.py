"""Things that a user should hear once, and not for every post."""

import logging
from collections.abc import Sequence

logger = logging.getLogger("mvpn")


class Notices:
    """Logs each message once."""

    def __init__(self, is_quiet: bool = False) -> None:
        self.is_quiet = is_quiet
        self._said: set[str] = set()

    def say(self, message: str, topic: str | None = None) -> None:
        """Log `message`, unless it or another on its `topic` has been logged."""
        if not self.is_quiet and (topic or message) not in self._said:
            self._said.add(topic or message)
            logger.warning(message)

    def unused(self, what: str) -> None:
        self.say(f"This model does not use {what}, so those that are supplied are ignored.")

    def unused_pictures(self) -> None:
        self.say(
            "This model does not use pictures or captions, so those that are supplied are ignored. With "
            "in_pictures, it finds the names that are written in them."
        )

    def no_picture(self, unread_keys: Sequence[str], form: str) -> None:
        keys = ", ".join(map(repr, unread_keys[:8]))
        self.say(
            f"This model uses pictures, and got a post without one. If {keys} stands for its picture, "
            f"give {form} under 'image'.",
            topic="no picture",
        )
