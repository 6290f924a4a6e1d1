"""The Inference Endpoints handler. It needs only the repository's own files and requirements."""

from typing import Any

from transformers import pipeline


class EndpointHandler:
    """Loads the model in `path` once, and answers requests with it."""

    def __init__(self, path: str = "") -> None:
        self.tagger = pipeline("token-classification", model=path or ".", trust_remote_code=True)

    def __call__(self, data: dict[str, Any]) -> Any:
        """Answer `{"inputs": POST}` or `{"inputs": [POST, ...]}`.

        A post is a text, or an object with `text` and any other field of a post. Its pictures are base64.
        `"parameters"` may hold the pipeline's `explain`, `in_pictures`, `threshold` and `ignore_labels`.
        In a list, a post with a bad picture gets `{"error": CAUSE}`. Any other fault is a `ValueError`.
        """
        return self.tagger.answer(data)
