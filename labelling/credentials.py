"""The endpoint's address, and the key that may go there."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address
from urllib.parse import SplitResult, urlsplit

from huggingface_hub import get_token

from .options import KEY_VARIABLE

SHORTEST_SECRET = 8
_HUGGING_FACE = re.compile(r"(.+\.)?huggingface\.co|.+\.endpoints\.huggingface\.cloud")


@dataclass(frozen=True)
class Destination:
    """Where requests go.

    Attributes:
        key_source: Where the key came from, in words.
    """

    url: SplitResult = field(repr=False)
    key: str | None = field(repr=False)
    key_source: str

    @classmethod
    def of(cls, endpoint: str, variable: str | None) -> "Destination":
        url = urlsplit(endpoint.strip())
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
            raise ValueError("--endpoint is a URL such as http://localhost:8000/v1.")
        if url.username or url.password:
            raise ValueError(f"--endpoint takes no user or password. Put the key in {KEY_VARIABLE}.")
        base = url.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        return cls(url._replace(path=f"{base}/chat/completions"), *_key_for(url, variable))

    def __str__(self) -> str:
        """Without the query, which may hold a secret."""
        return self.url._replace(query="", fragment="").geturl()

    @property
    def is_this_machine(self) -> bool:
        with suppress(ValueError):
            return ip_address(self.url.hostname or "").is_loopback
        return self.url.hostname == "localhost"

    def without_key(self, text: str) -> str:
        """Servers repeat a wrong key in their messages. A placeholder such as "none" may be any word."""
        return text.replace(self.key, "[key]") if self.key and len(self.key) >= SHORTEST_SECRET else text


def _key_for(url: SplitResult, variable: str | None) -> tuple[str | None, str]:
    key, token = os.environ.get(variable or KEY_VARIABLE, "").strip(), get_token()
    is_hugging_face = url.scheme == "https" and bool(_HUGGING_FACE.fullmatch(url.hostname or ""))
    if variable and not key:  # The name is not repeated, since it may be the key itself.
        raise ValueError(
            "--api-key-env takes the name of a variable that holds the key. That one is not set."
        )
    if not key:
        return (token, "your Hugging Face token") if is_hugging_face and token else (None, "no key")
    if not re.fullmatch("[!-~]+", key):
        raise ValueError(f"The key in {variable or KEY_VARIABLE} has a blank, or a letter that is not ASCII.")
    if key == token and not is_hugging_face:
        raise ValueError(f"That key is your Hugging Face token, which is not sent to {url.hostname}.")
    return key, f"the key in {variable or KEY_VARIABLE}"
