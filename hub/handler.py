"""The Inference Endpoints handler. It needs only the repository's own files and requirements."""

import base64
from typing import Any

from transformers import pipeline

MAX_POSTS = 256
MAX_PICTURE_BYTES = 30_000_000


class EndpointHandler:
    def __init__(self, path: str = "") -> None:
        self.tagger = pipeline("token-classification", model=path or ".", trust_remote_code=True)

    def __call__(self, data: dict[str, Any]) -> Any:
        """Answer `{"inputs": POST}` or `{"inputs": [POST, ...]}`.

        A post is a text, or an object with `text` and optionally `image` (base64), `caption`, `regions`
        and `relevance`. `{"parameters": {"explain": true}}` asks for the evidence too.
        """
        if not isinstance(data, dict) or "inputs" not in data:
            raise ValueError('A request is {"inputs": "text"} or {"inputs": {"text": ..., "image": BASE64}}.')
        inputs, explain = data["inputs"], bool((data.get("parameters") or {}).get("explain"))
        if isinstance(inputs, str) and "image" in data:
            inputs = {"text": inputs, "image": data["image"]}
        if not isinstance(inputs, list):
            return self.tagger([_decode(inputs)], explain=explain)[0]
        if len(inputs) > MAX_POSTS:
            raise ValueError(f"The request has {len(inputs)} posts; the limit is {MAX_POSTS}.")
        return self.tagger([_decode(post) for post in inputs], explain=explain)


def _decode(holder: Any) -> Any:
    """Turn the pictures of a post and its regions into bytes, so that none can be a path or a URL."""
    if not isinstance(holder, dict):
        return holder
    holder = dict(holder)
    if isinstance(holder.get("regions"), list):
        holder["regions"] = [_decode(region) for region in holder["regions"]]
    elif holder.get("regions") is not None:
        raise ValueError("'regions' must be a list.")
    image = holder.get("image")
    if image is not None:
        if not isinstance(image, str) or len(image) > MAX_PICTURE_BYTES * 4 // 3:
            raise ValueError(f"'image' must be a base64 string of at most {MAX_PICTURE_BYTES:,} bytes.")
        encoded = image.partition(",")[2] if image.startswith("data:") else image
        try:
            holder["image"] = base64.b64decode("".join(encoded.split()), validate=True)
        except ValueError:
            raise ValueError("'image' must be base64. This endpoint opens no paths or URLs.") from None
        if not holder["image"]:
            raise ValueError("'image' is empty.")
    return holder
