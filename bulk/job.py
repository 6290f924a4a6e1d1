"""`mvpn predict --input`: tags any number of posts in flat memory, and resumes after a kill."""

import logging
import math
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain, tee
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState

from .. import __version__
from ..auto import MVPNPipeline
from ..corpora.corpus import Corpus
from ..corpora.examples import LABELLED_BY, Example
from ..corpora.pictures.census import PictureCensus, picture_problem, require_pictures
from ..corpora.report import ReadingReport
from ..evaluation.markup import model_name
from ..evaluation.progress import progress
from ..hub.files import digest
from ..inputs.batches import chunks
from ..loading.tagger import load, load_config
from ..names.counts import NameCounts
from ..names.name_list import NameList
from ..tagging.options import TagOptions
from .partial import Chunks, claim_for, sole_writer
from .summary import Summary
from .survey import Survey
from .tally import Tally, findings
from .writers.formats import choose_output
from .writers.rows import Prediction, signed

logger = logging.getLogger("mvpn")

CHUNK = 128
NAMES_THE_FLAG = (
    "These are the names in the texts. For those that are written in the pictures too, pass --in-pictures."
)


def tag_corpus(
    model: str,
    corpus: Corpus,
    output: Path,
    split: str | None = None,
    overwrite: bool = False,
    device: str | None = None,
    dtype: str | None = None,
    ocr_recogniser: str | None = None,
    output_format: str | None = None,
    names: Path | None = None,
    summary: Path | None = None,
    group_by: str | None = None,
    without: Sequence[str] = (),
    **options: Any,
) -> str | None:
    """Tag a split into `output`. Under `accelerate launch`, the processes share the work.

    Args:
        names: A list of names that overrules the model.
        summary: Where to write how many posts mention each name, perhaps for each value of `group_by`.
        without: Inputs to switch off.
        options: Values of `TagOptions`.

    Returns:
        What a tool needs besides the file: for Label Studio, the labelling config.
    """
    split, chosen = corpus.choose(split), TagOptions(skip_bad_pictures=True).changed(**options)
    counting, name_list = Summary(summary, group_by), NameList(names) if names else None
    is_beside = is_beside_input(corpus, split, output)
    writer = choose_output(output, output_format, is_beside, chosen.in_pictures, has_list=bool(names))
    is_first = int(os.environ.get("RANK", 0)) == 0
    with sole_writer(output) if is_first else nullcontext():
        _check_outputs(corpus, output, summary, names, overwrite)
        survey = Survey()
        for posts in chunks(_posts(corpus, split, model), CHUNK):
            survey.add(posts)
            writer.observe(posts)
            counting.observe(posts)
        counting.require_column()
        uses_pictures = load_config(model).layout.without(without).visual or chosen.in_pictures
        if uses_pictures:
            require_pictures(corpus, split, survey.census)

        group = _process_group()
        tagger = load(model, device or (group and group.device), dtype, ocr_recogniser, name_list)
        tagger.switch_off(*without)
        model_digest = digest(tagger.model.classifier.digest(), tagger.model.config.to_dict(), dtype, without)
        reading = chosen.in_pictures and tagger.builder.reader.ocr.fingerprint()
        tagging = digest(__version__, model_digest, tagger.processor.fingerprint(), chosen.threshold, reading)
        counts = digest(name_list and name_list.fingerprint(), group_by)
        job = digest(survey.fingerprint, tagging, counts, type(writer).__name__, is_beside, CHUNK)
        total = survey.census.posts
        parts = Chunks(writer, job, math.ceil(total / CHUNK))
        run = _Run(corpus, split, model, total, tagger, chosen, counting, parts)
        if is_first and run.posts_done():
            logger.info(f"Resuming: {run.posts_done():,} of {total:,} posts are done.")
        if group:
            run.tag(group.process_index, group.num_processes)
            group.wait_for_everyone()
            group.destroy_process_group()
        if not is_first:
            return None
        run.tag()  # After a group's work, only what other machines wrote to disks of their own.
        tally = run.finish()
    lines = list(_report(output, survey.census, corpus.accounts[split], tally, uses_pictures))
    if summary:
        lines.append(f"Wrote the counts of all names to {summary}.")
    if not chosen.in_pictures and (survey.census.readable or survey.census.writing):
        lines.append(NAMES_THE_FLAG)
    for line in (*lines, *writer.advice()):
        logger.info(line)
    types = dict.fromkeys([*tagger.model.config.entity_types, *(name_list.types if name_list else ())])
    return writer.companion(list(types))


def _check_outputs(
    corpus: Corpus, output: Path, summary: Path | None, names: Path | None, overwrite: bool
) -> None:
    files = [path.resolve() for path in (output, summary, names) if path]
    if len(set(files)) < len(files):
        raise FileExistsError("--output, --summary and --names are three different files.")
    corpus.check_output(output, overwrite)
    if summary:
        corpus.check_output(summary, overwrite or claim_for(output, summary).exists(), "--summary")


@dataclass
class _Run:
    """The tagging of one split, a chunk at a time."""

    corpus: Corpus
    split: str
    model: str
    total: int
    tagger: MVPNPipeline
    options: TagOptions
    summary: Summary
    chunks: Chunks

    def posts_done(self) -> int:
        return self.total - sum(min(CHUNK, self.total - n * CHUNK) for n in self.chunks.unfinished())

    def tag(self, rank: int = 0, processes: int = 1) -> None:
        """Tag this process's unfinished chunks as one stream, so that the tagger can decode ahead."""
        numbers = [number for number in self.chunks.unfinished() if number % processes == rank]
        if not numbers:
            return
        posts, ahead = tee(chain.from_iterable(self._read(set(numbers))))
        results = self.tagger.tag(ahead, self.options)
        predictions = (
            Prediction.of(post, tagged, self._unopened_problem(post))
            for post, tagged in zip(posts, results, strict=True)
        )
        with progress("Tagging", self.total, done=self.posts_done()) as bar:
            for number, done in zip(numbers, chunks(predictions, CHUNK), strict=True):
                self.chunks.write(
                    number, findings(done, self.summary.group_of), self.chunks.output.render(done)
                )
                bar.update(min(len(done) * processes, self.total - bar.n))

    def finish(self) -> Tally:
        """The output comes last, so that a kill before it leaves every chunk for the next run."""
        tally = Tally(NameCounts(keeps_examples=self.summary.path is not None))
        for line in self.chunks.findings():
            tally.add(line)
        if self.summary.path:
            claim_for(self.chunks.output.path, self.summary.path).touch()
            self.summary.write(tally.names, self.summary.path)
        self.chunks.finish()
        return tally

    def _read(self, numbers: Collection[int]) -> Iterator[list[Example]]:
        count = 0
        for number, posts in enumerate(chunks(_posts(self.corpus, self.split, self.model), CHUNK)):
            count += len(posts)
            if number in numbers:
                yield posts
        if count != self.total:
            raise ValueError(f"{self.corpus.data} changed while it was being tagged. Run this again.")

    def _unopened_problem(self, post: Example) -> str | None:
        """A model that looks at no pixels leaves a picture unopened if its post supplies the captions."""
        layout = self.tagger.builder.reader.layout
        if layout.pixels or not layout.visual:
            return None
        problems = (picture_problem(one.source) for one in post.pictures if one.source is not None)
        return " ".join(map(str, filter(None, problems))) or None


def _posts(corpus: Corpus, split: str, model: str) -> Iterator[Example]:
    """Rows from `mvpn label` name their labeller, and now get another."""
    for post in corpus.posts(split, tagged=False):
        yield signed(post, model_name(model)) if LABELLED_BY in post.record else post


def _process_group() -> PartialState | None:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return None
    return PartialState(cpu=not torch.accelerator.is_available(), timeout=timedelta(days=1))


def is_beside_input(corpus: Corpus, split: str, output: Path) -> bool:
    if corpus.options.images or corpus.options.image_column:
        return False
    return all(corpus.finder(source).home == output.parent.resolve() for source in corpus.splits[split])


def _report(
    output: Path, census: PictureCensus, report: ReadingReport, tally: Tally, uses_pictures: bool
) -> Iterator[str]:
    wrote = f"Wrote {census.posts:,} posts with {tally.entities:,} entities to {output}"
    if not uses_pictures or not census.posts:
        yield f"{wrote}."
    elif census.named or census.pixels or census.captions or census.dense_captions or census.writing:
        yield f"{wrote}; {tally.picture_errors:,} had a missing or broken picture."
        if tally.first_picture_error:
            yield f"The first: {tally.first_picture_error}"
    else:
        yield f"{wrote}."
        columns = ", ".join(map(repr, report.likely_picture_columns()[:8]))
        advice = f" If a column names them, pass it as --image-column: perhaps {columns}." if columns else ""
        yield f"This model uses pictures and got none, so it tagged the text alone.{advice}"
    if tally.cut_writings:
        yield f"{tally.cut_writings:,} pictures had more writing than OCR's bound, and were read in part."
    yield from tally.lines()
