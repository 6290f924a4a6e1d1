"""`mvpn experiment --dry-run`: finds in seconds the faults that would stop a grid after hours."""

from collections import Counter
from pathlib import Path

from ..corpora.corpus import Corpus
from ..corpora.pictures.census import count_pictures, require_pictures
from ..training.arguments import require_known_arguments
from ..training.recipes import Recipe
from .grids import Grid, checked_runs, has_model, scored_corpora, unscored_corpora

PARTS = (
    "text_encoder",
    "backbone",
    "caption_encoder",
    "detector",
    "captioner",
    "clip",
    "start_from",
    "ocr_recogniser",
)


def plan_grid(path: Path, output_dir: Path, only: str = "*") -> str:
    """Read all that the matching runs would read, and list them. Nothing is downloaded but a Hub dataset."""
    grid = Grid.read(path)
    _, chosen = checked_runs(grid, output_dir, only)
    recipes = {name: grid.recipe(run.variant, run.seed) for name, run in chosen.items()}
    for recipe in recipes.values():
        _check_recipe(recipe)
    lines = []
    trained_on = dict.fromkeys(run.corpus for run in chosen.values())
    for corpus in dict.fromkeys(target for source in trained_on for target in scored_corpora(grid, source)):
        users = (name for name, run in chosen.items() if corpus in scored_corpora(grid, run.corpus))
        needs_pictures = any(recipes[name].uses_pictures for name in users)
        grid.corpus(corpus).choose(grid.split)
        for data in grid.training_data(corpus) if corpus in trained_on else [grid.corpus(corpus)]:
            lines.append(f"{corpus}: {data.data} has {_checked_posts(data, needs_pictures)}")
    states = {name: _state(grid, run.corpus, output_dir / name) for name, run in chosen.items()}
    lines += [f"{state:<9}{name}" for name, state in states.items()]
    return "\n".join(
        [*lines, ", ".join(f"{count} {state}" for state, count in Counter(states.values()).items())]
    )


def _checked_posts(corpus: Corpus, needs_pictures: bool) -> str:
    sizes = []
    for split in corpus.splits:
        posts = corpus.dataset(split)
        if needs_pictures:
            require_pictures(corpus, split, count_pictures(posts))
        sizes.append(f"{len(posts):,} {split}")
    return f"{', '.join(sizes)} posts"


def _check_recipe(recipe: Recipe) -> None:
    """A part is a folder or a Hub id. Only its download would show whether an id exists."""
    require_known_arguments(recipe)
    for part in PARTS:
        name = getattr(recipe, part)
        is_path = name and (name.count("/") > 1 or name.startswith((".", "/", "~")))
        if is_path and not Path(name).exists():
            raise FileNotFoundError(f"The {part.replace('_', ' ')} {name} is no folder, and no Hub id.")


def _state(grid: Grid, corpus: str, folder: Path) -> str:
    if not unscored_corpora(grid, corpus, folder):
        return "done"
    return "to score" if has_model(folder) else "to train"
