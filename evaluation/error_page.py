"""A self-contained HTML page of a model's errors: the paper's case study, for any data."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..corpora.examples import Example
from ..tagging.results import Tagged
from .cases import Case, Figure, figures
from .markup import model_name, templates
from .mistakes import Confusion, Kind
from .picture_cases import PictureKind
from .progress import progress


def write_error_page(
    path: Path,
    dataset: Sequence[Example],
    tagged: Sequence[Tagged],
    text_only: Sequence[Tagged] | None,
    model: str,
    shows_context: bool = True,
) -> None:
    """Write every post that has a mistake, or that would have one without its pictures.

    Args:
        tagged: The model's result for each post of `dataset`.
        text_only: Its results without the pictures, if it was asked for them.
        model: The model's Hub id or folder. Of a folder, the page holds only the last name.
        shows_context: Whether the model read the posts' contexts.
    """
    cases, confusion = [], Confusion()
    for index, post in enumerate(dataset):
        case = Case.of(index, post, tagged[index], text_only[index] if text_only else None)
        confusion.add(case.gold, case.model.mistakes)
        if case.model.mistakes or case.helped or case.picture_mistakes:
            cases.append(case)
    mistakes = [mistake for case in cases for mistake in case.model.mistakes]
    in_pictures = [verdict for case in cases for verdict in case.picture_mistakes]
    by_type = Counter(name for mistake in mistakes for name in mistake.types)
    by_type.update(name for verdict in in_pictures for name in verdict.types)

    template = templates().get_template("error_page.html")
    pieces = template.generate(
        Kind=Kind,
        model=model_name(model),
        posts=len(dataset),
        wrong_posts=sum(bool(case.model.mistakes or case.picture_mistakes) for case in cases),
        by_kind=Counter(mistake.kind for mistake in mistakes),
        picture_kinds=list(PictureKind) if any(result.in_pictures for result in tagged) else [],
        by_picture_kind=Counter(verdict.kind for verdict in in_pictures),
        by_type=by_type,
        types=sorted(by_type.keys() | {gold for gold, _ in confusion.exact}),
        confusion=confusion,
        is_compared=text_only is not None,
        helped=sum(len(case.helped) for case in cases),
        hurt=sum(len(case.hurt) for case in cases),
        articles=_articles(dataset, cases, shows_context),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", errors="replace") as file:  # A post may hold half an emoji.
        file.writelines(pieces)


def _articles(
    dataset: Sequence[Example], cases: Sequence[Case], shows_context: bool
) -> Iterator[tuple[Case, str, str | None, list[Figure]]]:
    """Each case with its place in the data, its context and its pictures, which are read only now."""
    for case in progress("Writing the error page", len(cases), cases):
        post = dataset[case.index]
        yield case, Path(post.where).name, post.context if shows_context else None, figures(post, case)
