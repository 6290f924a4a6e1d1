"""Asks about many posts side by side, and stores each answer as it arrives."""

import json
import logging
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path

from ..hub.files import write_atomically
from ..inputs.posts import Post
from .answers import StoredAnswer
from .endpoint import ChatEndpoint, Completion, EndpointError, NoAnswer
from .question import Questioner

logger = logging.getLogger("mvpn")

# After this many posts in a row without labels, the fault is not theirs.
MOST_FAILURES_AT_THE_START, MOST_FAILURES = 3, 50
_AFTER_A_REFUSAL = " Check --model and, if it takes no pictures, pass --pictures writing."


@dataclass(frozen=True)
class AnswerStore:
    """One file an answer, under its question's fingerprint. Any run and any output finds it there."""

    folder: Path

    def get(self, key: str) -> StoredAnswer | None:
        path = self._path(key)
        return StoredAnswer(**json.loads(path.read_bytes())) if path.is_file() else None

    def keep(self, key: str, answer: StoredAnswer) -> None:
        write_atomically(self._path(key), json.dumps(answer._asdict()).encode(), durable=True)

    def require_writable(self) -> None:
        """Before anything is paid for."""
        self.folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=self.folder).close()

    def _path(self, key: str) -> Path:
        return self.folder / key[:2] / f"{key}.json"


@dataclass
class Asker:
    """The paid part of a run.

    Attributes:
        fault_in: Why a post's answer is not usable, if it is not.
        is_proven: Whether these settings have given labels, in this run or an earlier one.
        first_failure: Why the first post without an answer got none.
    """

    endpoint: ChatEndpoint
    questioner: Questioner
    store: AnswerStore
    fault_in: Callable[[StoredAnswer, Post], str | None]
    is_proven: bool
    answers: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    first_failure: str | None = None
    _failures_in_a_row: int = 0
    _running: set[Future[tuple[Completion, str | None]]] = field(default_factory=set)

    def ask(self, posts: Iterable[tuple[str, Post]], concurrency: int, on_done: Callable[[], object]) -> None:
        """`posts` come with their fingerprints. Until the server has answered one, they go one at a time."""
        with ThreadPoolExecutor(concurrency, "mvpn-label") as threads:
            try:
                for key, post in posts:
                    self._running.add(threads.submit(self._ask_one, key, post))
                    while len(self._running) >= (concurrency if self.endpoint.has_answered else 1):
                        self._settle_one(on_done)
                while self._running:
                    self._settle_one(on_done)
            finally:
                self._finish_what_is_paid_for()

    def _ask_one(self, key: str, post: Post) -> tuple[Completion, str | None]:
        question = self.questioner(post)
        completion = self.endpoint.complete(question.messages)
        answer = StoredAnswer(
            completion.content, completion.finish_reason, question.shown, question.picture_error
        )
        self.store.keep(key, answer)
        return completion, self.fault_in(answer, post)

    def _settle_one(self, on_done: Callable[[], object]) -> None:
        request = wait(self._running, return_when=FIRST_COMPLETED).done.pop()
        self._running.remove(request)
        on_done()
        most, advice = MOST_FAILURES, ""
        try:
            completion, fault = request.result()
            self._count(completion)
        except NoAnswer as error:
            fault = str(error)
            self.first_failure = self.first_failure or fault
            if not (self.is_proven or self.endpoint.has_answered):
                most, advice = MOST_FAILURES_AT_THE_START, _AFTER_A_REFUSAL if error.is_refusal else ""
                if error.blames_the_setup:
                    raise EndpointError(f"The server refused the request: {fault}{advice}") from None
        self._failures_in_a_row = self._failures_in_a_row + 1 if fault else 0
        if self._failures_in_a_row >= most:
            raise EndpointError(
                f"Stopped after {most} posts in a row without labels. The last: {fault}{advice}"
            )

    def _count(self, completion: Completion) -> None:
        self.answers += 1
        self.prompt_tokens += completion.prompt_tokens
        self.completion_tokens += completion.completion_tokens

    def _finish_what_is_paid_for(self) -> None:
        self.endpoint.stop()
        if not all(request.done() for request in self._running):
            logger.info("Waiting for the requests that are under way, so that their answers are kept.")
        for request in wait(self._running).done:
            if not request.exception():
                self._count(request.result()[0])
