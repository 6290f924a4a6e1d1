"""`mvpn inspect`: what a corpus holds, and how it was read."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations
from statistics import median
from typing import Any

from ..inputs.tags import repair, spans_of
from ..inputs.words import PLAIN_STYLE, token_offsets
from .corpus import Corpus
from .examples import Example
from .pictures.census import count_pictures
from .report import ReadingReport

COMMONEST = 5

Report = dict[str, dict[str, Any]]


def inspect_corpus(corpus: Corpus, cuts_context: Callable[[str], bool] | None = None) -> Report:
    """For each split, with labels or without: its format, posts, entities, pictures, and what others share.

    Entities are counted as CoNLL scoring does. `cuts_context` says whether a model would cut a context.
    """
    report: Report = {}
    texts: dict[str, set[int]] = {}
    pictures: dict[str, set[str]] = {}
    for split in corpus.splits:
        is_labelled = corpus.has_labels(split)
        examples = corpus.dataset(split, tagged=is_labelled)
        report[split] = {
            "posts": len(examples),
            "labelled": is_labelled,
            **_reading(corpus.accounts[split]),
            **_entities(examples),
            **_lengths(examples),
            **_pictures(examples),
            "overlap": {},
        }
        if cuts_context:
            contexts = (example.context for example in examples)
            report[split]["contexts_cut"] = sum(map(cuts_context, filter(None, contexts)))
        texts[split] = {hash("".join(example.text.split())) for example in examples}
        pictures[split] = {one.name for example in examples for one in example.pictures if one.name}
    for a, b in combinations(report, 2):
        shared = {"texts": len(texts[a] & texts[b]), "pictures": len(pictures[a] & pictures[b])}
        report[a]["overlap"][b] = report[b]["overlap"][a] = shared
    return report


def _reading(report: ReadingReport) -> dict[str, Any]:
    used = {column.partition(".")[0] for column in report.columns.values()} | {*report.columns.values()}
    return {
        "format": ", ".join(report.formats),
        "columns": dict(report.columns),
        "other_columns": [column for column in report.all_columns if column not in used],
        "left_out": dict(report.left_out),
    }


def _entities(examples: Sequence[Example]) -> dict[str, Any]:
    mentions: defaultdict[str, Counter[str]] = defaultdict(Counter)
    repaired = predicted = 0
    for example in examples:
        tags = example.tag_names
        text, offsets = token_offsets(example.tokens or (), example.text)
        for name, start, end in spans_of(tags):
            mentions[name][text[offsets[start][0] : offsets[end - 1][1]]] += 1
        repaired += sum(tag != fixed for tag, fixed in zip(tags, repair(tags), strict=True))
        predicted += example.is_predicted
    types = {name: mentions[name].total() for name in sorted(mentions)}
    return {
        "entities": sum(types.values()),
        "types": types,
        "commonest": {name: dict(mentions[name].most_common(COMMONEST)) for name in types},
        "repaired_tags": repaired,
        "predicted": predicted,
        "picture_entities": {
            "posts": sum(example.picture_entities is not None for example in examples),
            "names": sum(len(example.picture_entities or ()) for example in examples),
        },
    }


def _lengths(examples: Sequence[Example]) -> dict[str, Any]:
    lengths = [len(PLAIN_STYLE.split(one.text) if one.tokens is None else one.tokens) for one in examples]
    return {"words": {"total": sum(lengths), "median": median(lengths), "max": max(lengths)}}


def _pictures(examples: Sequence[Example]) -> dict[str, Any]:
    census = count_pictures(examples, decode=True)
    return {
        "pictures": {"found": census.readable, "missing": census.missing, "broken": census.broken},
        "picture_problem": census.first_problem,
        "captions": census.captions,
        "writing": census.writing,
        "contexts": census.contexts,
    }


def format_inspection(report: Report) -> str:
    return "\n".join(line for split, row in report.items() for line in _lines(split, row))


def _lines(split: str, row: Mapping[str, Any]) -> Iterator[str]:
    entities = f"{row['entities']:,} entities" if row["labelled"] else "no labels"
    yield f"{split}: {row['posts']:,} posts, {entities}"
    yield f"  format    {row['format']}"
    if row["columns"]:
        yield f"  columns   {', '.join(f'{name} from {column!r}' for name, column in row['columns'].items())}"
    if row["other_columns"]:
        yield f"  others    {', '.join(row['other_columns'])}"
    if row["left_out"]:
        yield f"  left out  {', '.join(f'{count:,} {reason}' for reason, count in row['left_out'].items())}"
    if row["predicted"]:
        yield f"  predicted {row['predicted']:,} posts have a model's labels, and not gold ones"
    if row["labelled"]:
        yield f"  types     {_listed(row['types'])}"
        for name, mentions in row["commonest"].items():
            yield f"    {name}: {_listed({repr(mention[:60]): count for mention, count in mentions.items()})}"
        yield f"  repaired  {row['repaired_tags']:,} I- tags open an entity"
    yield f"  words     {_listed(row['words'])}"
    yield f"  pictures  {_listed(row['pictures'])}; {row['captions']:,} posts have a caption"
    if row["picture_problem"]:
        yield f"            {row['picture_problem']}"
    if (named := row["picture_entities"])["posts"]:
        yield f"            {named['posts']:,} posts have {named['names']:,} labelled names in their pictures"
    if row["writing"]:
        yield f"  writing   {row['writing']:,} posts"
    if row["contexts"]:
        cut = f", of which {row['contexts_cut']:,} are cut" if "contexts_cut" in row else ""
        yield f"  context   {row['contexts']:,} posts{cut}"
    yield from (f"  shared with {other}: {_listed(shared)}" for other, shared in row["overlap"].items())


def _listed(counts: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items()) or "none"
