"""`mvpn label`: says what goes where, asks about the posts without a stored answer, and writes labels."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from ..bulk.job import CHUNK, is_beside_input
from ..bulk.partial import partial_folder, sole_writer
from ..bulk.survey import Survey
from ..bulk.tally import Tally, findings
from ..bulk.writers.formats import choose_output
from ..bulk.writers.rows import Output, Prediction, signed
from ..corpora.corpus import Corpus
from ..corpora.examples import Example
from ..corpora.pictures.census import require_pictures
from ..evaluation.labels import as_tagged
from ..evaluation.progress import progress
from ..hub.files import atomic_file, cache_folder, digest
from ..inputs.batches import chunks
from ..inputs.posts import Post
from .answers import StoredAnswer, Unusable, labels_in
from .asking import AnswerStore, Asker
from .credentials import Destination
from .endpoint import ChatEndpoint
from .entity_types import read_types
from .options import LabelOptions
from .question import Questioner

logger = logging.getLogger("mvpn")

NO_ANSWER = "without an answer"
MANY_POSTS_WITH_PICTURES = 30


def label_corpus(
    corpus: Corpus,
    endpoint: str,
    model: str,
    types: str,
    output: Path,
    options: LabelOptions,
    split: str | None = None,
    output_format: str | None = None,
    overwrite: bool = False,
) -> str | None:
    """Label a split into `output`. Returns what a tool needs besides the file, as `tag_corpus` does."""
    destination, described = Destination.of(endpoint, options.api_key_env), read_types(types)
    split = corpus.choose(split or ("train" if "train" in corpus.splits else None))
    is_beside = is_beside_input(corpus, split, output)
    writer = choose_output(output, output_format, is_beside, in_pictures=options.pictures != "none")
    questioner, names = Questioner(described, options), [kind.name for kind in described]
    store = AnswerStore(cache_folder() / "answers" / digest(model))
    run = _LabelRun(corpus, split, model, names, options, questioner, store, writer)
    with sole_writer(output):
        corpus.check_output(output, overwrite)
        run.survey()
        if run.unanswered:
            with closing(ChatEndpoint(destination, model, questioner.schema(), options)) as chat:
                run.ask(chat, destination)
        run.write()
    return writer.companion(names)


@dataclass
class _LabelRun:
    """Three passes over a split. `unanswered` has the fingerprints of the posts to ask about."""

    corpus: Corpus
    split: str
    model: str
    types: list[str]
    options: LabelOptions
    questioner: Questioner
    store: AnswerStore
    writer: Output
    unanswered: set[str] = field(default_factory=set)
    counts: Counter[str] = field(default_factory=Counter)

    def survey(self) -> None:
        """Check every row, before anything is paid for."""
        survey = Survey()
        for posts in chunks(self._posts(), CHUNK):
            survey.add(post for _, post in posts)
            self.writer.observe([post for _, post in posts])
            for key, post in posts:
                self._note(key, post)
        if self.options.pictures != "none":
            require_pictures(self.corpus, self.split, survey.census, otherwise="pass --pictures none")
        if known := self.counts["posts"] - len(self.unanswered):
            logger.info(
                f"{known:,} of {self.counts['posts']:,} posts have a stored answer, or repeat another."
            )

    def ask(self, chat: ChatEndpoint, destination: Destination) -> None:
        self.store.require_writable()
        logger.info(self._announcement(destination))
        asker = Asker(chat, self.questioner, self.store, self._fault_in, is_proven=self.counts["usable"] > 0)
        try:
            with progress("Labelling", len(self.unanswered)) as bar:
                asker.ask(self._unanswered_posts(), self.options.concurrency, bar.update)
        finally:
            if asker.answers:
                logger.info(f"{_cost(asker)} They are stored in {self.store.folder}, and not paid for again.")
        if not chat.takes_schema:
            logger.info("The server takes no JSON schema, so the answer's form was only described.")
        if asker.first_failure:
            logger.warning(f"The first request that failed: {asker.first_failure}")

    def write(self) -> None:
        tally, left_out, dropped = Tally(), Counter[str](), Counter[str]()

        def parts() -> Iterator[bytes]:
            for predictions in chunks(self._predictions(left_out, dropped), CHUNK):
                tally.add(findings(predictions, lambda _: ""))
                yield self.writer.render(predictions)
            if not self.counts["written"]:
                raise ValueError(f"No post got labels, so nothing is written. {_left_out(left_out)}".strip())

        path = self.writer.path
        with atomic_file(path, durable=True, scratch=partial_folder(path)) as file:
            self.writer.join(parts(), file)
        for line in filter(None, self._report(tally, left_out, +dropped)):
            logger.info(line)

    def _note(self, key: str, post: Post) -> None:
        answer = self.store.get(key)
        is_usable = answer is not None and not self._fault_in(answer, post)
        self.counts.update(posts=1, usable=is_usable)
        is_wanted = answer is None or (self.options.ask_again and not is_usable)
        if is_wanted and key not in self.unanswered:
            self.unanswered.add(key)
            self.counts.update(pictures=len(self.questioner.pictures_of(post)), contexts=bool(post.context))

    def _posts(self) -> Iterator[tuple[str, Example]]:
        for post in islice(self.corpus.posts(self.split, tagged=False), self.options.limit):
            yield self.questioner.fingerprint(post), signed(post, self.model)

    def _unanswered_posts(self) -> Iterator[tuple[str, Example]]:
        for key, post in self._posts():
            if key in self.unanswered:
                self.unanswered.remove(key)
                yield key, post

    def _fault_in(self, answer: StoredAnswer, post: Post) -> str | None:
        try:
            labels_in(answer, post.text, self.types)
        except Unusable as fault:
            return str(fault)
        return None

    def _predictions(self, left_out: Counter[str], dropped: Counter[str]) -> Iterator[Prediction]:
        for key, post in self._posts():
            try:
                if (answer := self.store.get(key)) is None:
                    raise Unusable(NO_ANSWER)
                labels = labels_in(answer, post.text, self.types)
            except Unusable as fault:
                left_out[str(fault)] += 1
                continue
            dropped.update(labels.dropped)
            self.counts.update(written=1, shown=bool(answer.shown), picture_names=len(labels.picture_names))
            tagged = as_tagged(post, labels.spans, labels.picture_names, self.writer.in_pictures)
            prediction = Prediction.of(post, tagged, answer.picture_error)
            placeless: list[Any] = prediction.entities[len(labels.spans) :]
            for entity in placeless:  # No writing was read that offsets could index.
                entity["start"] = entity["end"] = None
            yield prediction

    def _announcement(self, to: Destination) -> str:
        counts, what = self.counts, [f"the texts of {len(self.unanswered):,} posts"]
        what += [f"{counts['contexts']:,} contexts"] if counts["contexts"] else []
        if counts["pictures"]:
            form = "scaled-down copies of" if self.options.pictures == "pixels" else "the writing in"
            what.append(f"{form} {counts['pictures']:,} pictures")
        is_exposed = to.url.scheme == "http" and not to.is_this_machine
        return (
            f"Sending to {self.model} at {to}{', unencrypted' if is_exposed else ''}, with {to.key_source}: "
            f"{' and '.join(what)}. No other field is sent."
        )

    def _report(self, tally: Tally, left_out: Counter[str], dropped: Counter[str]) -> Iterator[str]:
        counts = self.counts
        yield f"Wrote {counts['written']:,} posts with {tally.entities:,} entities to {self.writer.path}."
        yield _left_out(left_out)
        if dropped:
            yield f"Names that were dropped: {_listed(dropped)}."
        if tally.picture_errors:
            yield f"{tally.picture_errors:,} had a missing or broken picture."
            yield f"The first: {tally.first_picture_error}"
        if counts["shown"] >= MANY_POSTS_WITH_PICTURES and not counts["picture_names"]:
            yield "The model found no name in any picture. If it is text-only, pass --pictures writing."
        yield from tally.lines()
        yield from self.writer.advice()


def _cost(asker: Asker) -> str:
    tokens = asker.prompt_tokens + asker.completion_tokens
    if not tokens:
        return f"The server counted no tokens for its {asker.answers:,} answers."
    return (
        f"{asker.answers:,} answers took {asker.prompt_tokens:,} tokens in and {asker.completion_tokens:,} "
        f"out, which is {tokens / asker.answers:,.0f} a post."
    )


def _left_out(reasons: Counter[str]) -> str:
    if not reasons:
        return ""
    sentences = [f"Posts that were left out: {_listed(reasons)}."]
    if NO_ANSWER in reasons:
        sentences.append("With --overwrite, the same command asks again for those without an answer.")
    if reasons.keys() - {NO_ANSWER}:
        sentences.append("--ask-again pays for new answers in place of the unusable ones.")
    return " ".join(sentences)


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {what}" for what, count in counts.most_common())
