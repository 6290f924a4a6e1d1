"""`mvpn evaluate`: a model's scores on a split, and what each of its inputs is worth there."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..configuration_mvpn import MVPNConfig
from ..corpora.corpus import Corpus
from ..corpora.examples import Example, labellers_of
from ..corpora.pictures.census import count_pictures, entity_types, require_pictures
from ..inputs.posts import Post
from ..inputs.tags import repair
from ..pipeline_mvpn import MVPNPipeline
from ..tagging.results import Tagged
from .ablations import Ablations
from .alignment import aligned_tags, gold_spans
from .calibration import reliability
from .error_page import write_error_page
from .labels import matched
from .metrics import entity_scores, paired_bootstrap, post_counts
from .picture_scores import picture_report
from .progress import progress


def load_gold(
    corpus: Corpus, split: str | None, config: MVPNConfig, in_pictures: bool = False
) -> Sequence[Example]:
    """A split that a model with `config` can be scored on."""
    split = corpus.choose(split)
    dataset = corpus.dataset(split)
    scored = dataset if in_pictures else map(Post.without_picture_entities, dataset)
    known, used = set(config.entity_types), entity_types(scored)
    if unknown := sorted(used - known):
        spare = sorted(known - used)
        guesses = [f"{name}={spare[0] if len(spare) == len(unknown) == 1 else 'TYPE'}" for name in unknown]
        raise ValueError(
            f"The data has types that the model lacks: {', '.join(unknown)}. The model has "
            f"{', '.join(sorted(known))}. Pass --label-map {','.join(guesses)}; TYPE=O ignores a type."
        )
    if in_pictures:
        _require_picture_labels(dataset, corpus.data)
    if config.layout.visual or in_pictures:
        require_pictures(corpus, split, count_pictures(dataset))
    return dataset


def _require_picture_labels(dataset: Sequence[Example], name: str) -> None:
    if all(post.picture_entities is None for post in dataset):
        raise ValueError(f"--in-pictures scores `picture_entities`, and no post of {name} has that field.")


def evaluate_labels(
    labelled: Sequence[Example],
    dataset: Sequence[Example],
    group_by: str | None = None,
    errors: str | Path | None = None,
    in_pictures: bool = False,
) -> dict[str, Any]:
    """Score what `mvpn label` or `predict` wrote, on those posts of `dataset` that it has."""
    labeller = labellers_of(labelled)
    if not labeller:
        raise ValueError("MODEL is a model, or a file that `mvpn label` or `mvpn predict` wrote.")
    posts, tagged = matched(dataset, labelled)
    if not posts:
        raise ValueError("The labelled file has none of this split's texts. Check --split.")
    aligned = list(map(aligned_tags, posts, tagged))
    found, gold = [found for found, _ in aligned], [wanted for _, wanted in aligned]
    report: dict[str, Any] = _scores(found, gold, _groups(posts, group_by) if group_by else {}) | {
        "labeller": labeller,
        "unlabelled_posts": len(dataset) - len(posts),
        "agreement_with": labellers_of(posts),
        "strict": entity_scores(found, gold, strict=True),
    }
    if in_pictures:
        _require_picture_labels(posts, "both files")
        report |= picture_report(posts, tagged)
        del report["picture"]["read"], report["picture"]["calibration"]  # There was no OCR, and no score.
    if errors is not None:
        write_error_page(Path(errors), posts, tagged, None, labeller)
    return report


def evaluate(
    tagger: MVPNPipeline,
    dataset: Sequence[Example],
    compare: bool = True,
    group_by: str | None = None,
    errors: str | Path | None = None,
    threshold: float | None = None,
    in_pictures: bool = False,
    by_post: bool = False,
) -> dict[str, Any]:
    """Score a dataset from `load_gold`. Scores run from 0 to 1.

    Args:
        compare: Also score without each input, and with other posts' pictures.
        group_by: A column of the data. Each of its values gets scores of its own.
        errors: Where to write an HTML page of the posts with a mistake.
        threshold: The least score of an entity, in place of the model's own.
        in_pictures: Also score the names in the pictures, and those of the whole post.
        by_post: Also give `post_counts`, to compare runs by.
    """
    groups = _groups(dataset, group_by) if group_by else {}
    # The data that a model was trained further on does not mark the types that it kept from before.
    unscored = sorted(set((tagger.model.config.run or {}).get("kept_types", ())) - entity_types(dataset))
    ignored = {*tagger.options.ignore_labels, *unscored}
    options = tagger.options.changed(
        threshold=threshold, ignore_labels=ignored, explain=False, in_pictures=False, skip_bad_pictures=True
    )

    def tag(
        posts: Iterable[Post], title: str, in_pictures: bool = False
    ) -> tuple[list[Tagged], list[list[str]], list[list[str]]]:
        # A post with gold spans over raw text is tagged as `predict` would tag it, without its cut words.
        pairs = zip(dataset, posts, strict=True)
        blind = (
            post if gold.spans is None else replace(post, tokens=None, tags=None) for gold, post in pairs
        )
        tagged = list(
            progress(title, len(dataset), tagger.tag(blind, options.changed(in_pictures=in_pictures)))
        )
        aligned = list(map(aligned_tags, dataset, tagged))
        return tagged, [found for found, _ in aligned], [wanted for _, wanted in aligned]

    tagged, found, gold = tag(dataset, "Tagging", in_pictures)
    report = _scores(found, gold, groups) | {
        "posts_with_pictures": sum(bool(result.scenes) for result in tagged),
        "picture_errors": sum(result.picture_error is not None for result in tagged),
        "unscored_types": unscored,
        "agreement_with": labellers_of(dataset),
        "strict": entity_scores(found, gold, strict=True),
        "calibration": _calibration(dataset, tagged),
    }
    report |= picture_report(dataset, tagged) if in_pictures else {}
    report |= {"post_counts": post_counts(found, gold)} if by_post else {}
    text_only = None
    ablations = Ablations(dataset, tagged).for_layout(tagger.builder.reader.layout) if compare else {}
    for name, posts in ablations.items():
        other, other_tags, _ = tag(posts, f"Tagging with {name.replace('_', ' ')}")
        report[name] = _scores(other_tags, gold, groups) | {"gain": paired_bootstrap(found, other_tags, gold)}
        text_only = other if name == "no_pictures" else text_only
    if errors is not None:
        for post, result in zip(dataset, tagged, strict=True):
            result.read_in_part = tagger.builder.read_in_part(post, result.scenes)
        shows_context = tagger.builder.reader.layout.context
        write_error_page(Path(errors), dataset, tagged, text_only, tagger.model.name_or_path, shows_context)
    return report


def _scores(found: list[list[str]], gold: list[list[str]], groups: dict[str, list[int]]) -> dict[str, Any]:
    """CoNLL scores, and as `exact` the share of posts with every tag right."""
    exact = sum(tags == repair(wanted) for tags, wanted in zip(found, gold, strict=True)) / len(gold)
    scores = entity_scores(found, gold) | {"exact": exact, "posts": len(gold)}
    by_group = {
        name: _scores([found[i] for i in rows], [gold[i] for i in rows], {}) for name, rows in groups.items()
    }
    return scores | ({"groups": by_group} if groups else {})


def _calibration(dataset: Sequence[Example], tagged: Sequence[Tagged]) -> dict[str, Any]:
    scores: list[float] = []
    correct: list[bool] = []
    for post, result in zip(dataset, tagged, strict=True):
        wanted = set(gold_spans(post, result))
        scores += result.spans.values()
        correct += [span in wanted for span in result.char_spans()]
    return reliability(scores, correct)


def _groups(dataset: Sequence[Example], column: str) -> dict[str, list[int]]:
    groups: dict[str, list[int]] = {}
    for index, post in enumerate(dataset):
        groups.setdefault(str(post.record.get(column, "")), []).append(index)
    if groups.keys() == {""}:
        raise ValueError(f"The data has no column {column!r} to group by.")
    return dict(sorted(groups.items()))
