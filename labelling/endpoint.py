"""A server that speaks OpenAI's chat completions.

huggingface_hub's `InferenceClient` would send it the user's stored token, rewrite the schema into a form that
only TGI knows, and refuse loopback under `HF_HUB_OFFLINE`. So this uses the HTTP client under it.
"""

import json
import re
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import httpx2

from .credentials import Destination
from .options import LabelOptions

ATTEMPTS, ATTEMPTS_AFTER_A_TIMEOUT = 6, 2  # The server may have done the work, and charged for it.
FIRST_PAUSE_SECONDS, MAX_PAUSE_SECONDS = 1.0, 600
MAX_BYTES = 4_000_000
_PASSING_STATUSES = (408, 409, 425, 429, 500, 502, 503, 504, 520, 524, 529)
_STATUSES_OF_ONE_REQUEST = (400, 403, 413, 415, 422, 451, 501)
# Some servers give these causes under a status that otherwise is about one request.
_WRONG_KEY_OR_MODEL = re.compile(
    "api.?key|(invalid|unknown|no such) model|model.{0,120} (not found|not exist)|not a valid model",
    re.IGNORECASE,
)
# How a server names each setting that it does not take.
_SETTINGS = {
    "response_format": re.compile("response.format|schema|grammar|guided|structured", re.IGNORECASE),
    "temperature": re.compile("temperature"),
    "max_tokens": re.compile("use .max_completion_tokens", re.IGNORECASE),
}


class EndpointError(OSError):
    """No request will succeed, as with a wrong key."""


class NoAnswer(Exception):
    """One request failed, and others may not.

    Attributes:
        is_refusal: The server judged the request itself.
        blames_the_setup: It seems to be about the key or the model. A post's own words may make it seem so.
    """

    def __init__(self, message: str, is_refusal: bool = False, blames_the_setup: bool = False) -> None:
        super().__init__(message)
        self.is_refusal, self.blames_the_setup = is_refusal, blames_the_setup


class Completion(NamedTuple):
    """What the model said, and why it stopped. A server need not count tokens."""

    content: str
    finish_reason: str
    prompt_tokens: int
    completion_tokens: int


class ChatEndpoint:
    """Asks for completions, from any number of threads. A pause that the server asks for holds for all."""

    def __init__(self, to: Destination, model: str, schema: Mapping[str, Any], options: LabelOptions) -> None:
        self._to, self._model, self._timeout = to, model, options.timeout
        self._its_name = re.compile(f"['\"`]{re.escape(model)}['\"`]")
        self._settings: dict[str, Any] = {
            "temperature": 0,
            "max_tokens": options.max_tokens,
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "names", "strict": True, "schema": schema},
            },
        }
        self._client = httpx2.Client(
            headers={"Authorization": f"Bearer {to.key}"} if to.key else {},
            timeout=options.timeout,
            limits=httpx2.Limits(max_connections=None),
            trust_env=not to.is_this_machine,  # What is meant for this machine goes through no proxy.
        )
        self._paused_until, self._stopped = 0.0, threading.Event()
        self.has_answered = False

    @property
    def takes_schema(self) -> bool:
        return "response_format" in self._settings

    def stop(self) -> None:
        """Send nothing more. Requests that are under way still get their answers."""
        self._stopped.set()

    def close(self) -> None:
        self._client.close()

    def complete(self, messages: Sequence[Mapping[str, Any]]) -> Completion:
        """A server may refuse the schema without saying so. A first refusal is therefore tried without it."""
        try:
            return self._with_retries(messages)
        except NoAnswer as error:
            if self.has_answered or not (self.takes_schema and error.is_refusal) or error.blames_the_setup:
                raise
        schema = self._settings.pop("response_format")
        try:
            return self._with_retries(messages)
        except NoAnswer:
            self._settings["response_format"] = schema
            raise

    def _with_retries(self, messages: Sequence[Mapping[str, Any]]) -> Completion:
        attempts = timeouts = 0
        while attempts < ATTEMPTS and timeouts < ATTEMPTS_AFTER_A_TIMEOUT:
            self._wait(FIRST_PAUSE_SECONDS * 2 ** (attempts - 1) if attempts else 0)
            attempts += 1
            try:
                response, body = self._post({"model": self._model, "messages": messages, **self._settings})
            except httpx2.RequestError as error:
                if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout) and not self.has_answered:
                    raise EndpointError(f"{self._to} cannot be reached: {error}") from None
                is_timeout = isinstance(error, httpx2.TimeoutException)
                timeouts += is_timeout
                cause = f"No answer came within {self._timeout:g} seconds." if is_timeout else str(error)
                continue
            if response.is_success:
                return self._completion(body)
            cause = f"{response.status_code} {response.reason_phrase}: {_message_in(body)}"
            if self._drops_a_setting(response.status_code, body):
                attempts -= 1
            else:
                self._require_passing(response, body, cause)
        raise NoAnswer(cause)

    def _wait(self, seconds: float) -> None:
        own_end = time.monotonic() + seconds
        while (
            not self._stopped.is_set() and (left := max(own_end, self._paused_until) - time.monotonic()) > 0
        ):
            self._stopped.wait(left)
        if self._stopped.is_set():
            raise NoAnswer("The run was stopped.")

    def _post(self, request: Mapping[str, Any]) -> tuple[httpx2.Response, str]:
        """The client's timeout is for each read, which a server that drips would never reach."""
        deadline, body = time.monotonic() + self._timeout, bytearray()
        with self._client.stream("POST", self._to.url.geturl(), json=request) as response:
            for part in response.iter_bytes():
                body += part
                if len(body) > MAX_BYTES:
                    raise NoAnswer(f"The answer is past the limit of {MAX_BYTES:,} bytes.")
                if time.monotonic() > deadline:
                    raise httpx2.ReadTimeout("")
        return response, self._to.without_key(body.decode(errors="replace"))

    def _completion(self, body: str) -> Completion:
        try:
            answer = json.loads(body)
            choice, usage = answer["choices"][0], answer.get("usage") or {}
            content = choice["message"].get("content") or ""
            if not isinstance(content, str):
                content = "".join(part.get("text", "") for part in content)
            tokens = (int(usage.get(name) or 0) for name in ("prompt_tokens", "completion_tokens"))
            completion = Completion(content, str(choice.get("finish_reason")), *tokens)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise NoAnswer(
                f"The answer is no chat completion: {_message_in(body)}", is_refusal=True
            ) from None
        self.has_answered = True
        return completion

    def _drops_a_setting(self, status: int, body: str) -> bool:
        """The first request goes alone, and finds out what the server takes."""
        if self.has_answered or status not in (400, 422, 500, 501):
            return False
        for name, sign in _SETTINGS.items():
            if name in self._settings and sign.search(_message_in(body)):
                value = self._settings.pop(name)
                self._settings |= {"max_completion_tokens": value} if name == "max_tokens" else {}
                return True
        return False

    def _require_passing(self, response: httpx2.Response, body: str, cause: str) -> None:
        """Raise, unless the same request may succeed later."""
        status, message = response.status_code, _message_in(body)
        if status in _STATUSES_OF_ONE_REQUEST or (status == 500 and "not supported" in message):
            blames = status == 403 or bool(
                _WRONG_KEY_OR_MODEL.search(message) or self._its_name.search(message)
            )
            raise NoAnswer(cause + _advice(status, self._to), is_refusal=True, blames_the_setup=blames)
        if status not in _PASSING_STATUSES or (status == 429 and "insufficient_quota" in body):
            raise EndpointError(f"{self._to} answered {cause}{_advice(status, self._to)}")
        if (seconds := _retry_after(response)) > MAX_PAUSE_SECONDS:
            raise EndpointError(
                f"{self._to} asks for a pause of {seconds / 60:,.0f} minutes. It answered {cause}"
            )
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)


def _message_in(body: str) -> str:
    """An error's own words, wherever this server puts them."""
    message: Any = body
    with suppress(ValueError, RecursionError):
        message = json.loads(body)
    for key in ("error", "detail", "message"):
        message = message.get(key, message) if isinstance(message, dict) else message
    return " ".join(str(message).split())[:300].rstrip(".") + "."


def _advice(status: int, to: Destination) -> str:
    if status in (401, 403):
        return f" It was sent {to.key_source}; --api-key-env names the variable that holds the key."
    return (
        " Check --endpoint and --model. A redirect is not followed." if status < 400 or status == 404 else ""
    )


def _retry_after(response: httpx2.Response) -> float:
    """In seconds. The header holds those, or a date."""
    value = response.headers.get("Retry-After", "0")
    with suppress(ValueError):
        return (
            float(value) if value[:1].isdecimal() else parsedate_to_datetime(value).timestamp() - time.time()
        )
    return 0
