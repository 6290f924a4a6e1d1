"""`mvpn experiment`: trains and scores a grid of corpora, variants and seeds. It resumes where it stopped."""

import json
import logging
from dataclasses import dataclass, fields
from fnmatch import fnmatch
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from ..auto import MVPNConfig
from ..corpora.corpus import Corpus
from ..corpora.options import DataOptions
from ..evaluation.scoring import evaluate, load_gold
from ..hub.files import digest, write_atomically
from ..hub.folder import ModelFolder
from ..hub.manifest import Group
from ..loading.tagger import load
from ..training.fit import train
from ..training.recipes import Recipe, make_recipe
from ..training.run_folder import MARKER
from .tables import Results, render_tables

logger = logging.getLogger("mvpn")

STAMP = "settings.sha256"


@dataclass
class Grid:
    """The content of a grid's YAML file.

    Attributes:
        corpora: By name: `data`, any of `DataOptions`, and under `also` further DATA to train on. Paths are
            relative to the working directory.
        variants: Names of variants, or a mapping from a row's name to its settings, `variant` among them.
        settings: Values of the recipe or of `TrainingArguments`, for every run.
        cross_domain: Pairs of corpora: models trained on the first are also scored on the second.
        group_by: A column whose values get scores of their own.
    """

    corpora: dict[str, dict[str, Any]]
    preset: str = "base"
    variants: Any = ("full",)
    seeds: Any = (1, 2, 3)
    settings: dict[str, Any] | None = None
    cross_domain: Any = ()
    split: str = "test"
    group_by: str | None = None
    keep_models: bool = True

    @classmethod
    def read(cls, path: Path) -> "Grid":
        try:
            grid = cls(**yaml.safe_load(path.read_text(encoding="utf-8-sig")))
            if not isinstance(grid.variants, dict):
                grid.variants = {name: {"variant": name} for name in grid.variants}
            grid.corpora = {k: {"data": v} if isinstance(v, str) else v for k, v in grid.corpora.items()}
            grid.seeds = [int(seed) for seed in grid.seeds]
            if unknown := {name for pair in grid.cross_domain for name in pair} - grid.corpora.keys():
                raise ValueError(f"cross_domain names {min(unknown)}, which is not among the corpora.")
            for variant in grid.variants:
                grid.recipe(variant, 0)
            for values in grid.corpora.values():
                DataOptions(
                    **{name: value for name, value in values.items() if name not in ("data", "also")}
                ).renamed_types()
                values["data"] = str(values["data"])
        except (ValueError, TypeError, AttributeError, KeyError, yaml.YAMLError) as error:
            keys = ", ".join(item.name for item in fields(cls))
            raise ValueError(f"{path}: {error}\nA grid is YAML with these keys: {keys}.") from None
        return grid

    def recipe(self, variant: str, seed: int) -> Recipe:
        values: Any = {"preset": self.preset} | (self.settings or {}) | (self.variants[variant] or {})
        return make_recipe(**{name: _number(value) for name, value in (values | {"seed": seed}).items()})

    def digest(self, corpus: str, variant: str, seed: int) -> str:
        return digest(repr(self.recipe(variant, seed)), self.corpora[corpus], self.split)

    def corpus(self, name: str) -> Corpus:
        options = {key: value for key, value in self.corpora[name].items() if key != "also"}
        return Corpus(options.pop("data"), DataOptions(**options))

    def training_data(self, name: str) -> list[Corpus]:
        also = self.corpora[name].get("also", [])
        return [self.corpus(name), *map(Corpus, [also] if isinstance(also, str) else also)]


def _number(value: Any) -> Any:
    """YAML reads 5e-5 as text."""
    try:
        return float(value) if isinstance(value, str) and "e-" in value else value
    except ValueError:
        return value


class GridRun(NamedTuple):
    """One training of a grid."""

    corpus: str
    variant: str
    seed: int


def checked_runs(grid: Grid, output_dir: Path, only: str) -> tuple[dict[str, GridRun], dict[str, GridRun]]:
    """All runs by name, and those that match `only`. A wrong path should not wait until its turn."""
    triples = product(grid.seeds, grid.corpora, grid.variants)
    runs = {
        f"{corpus}/{variant}/seed-{seed}": GridRun(corpus, variant, seed) for seed, corpus, variant in triples
    }
    chosen = {name: run for name, run in runs.items() if fnmatch(name, only)}
    if not chosen:
        raise ValueError(f"No run matches {only!r}. Runs have names such as {next(iter(runs))}.")
    for corpus in dict.fromkeys(run.corpus for run in chosen.values()):
        grid.corpus(corpus).choose(grid.split)
    for name, run in runs.items():  # All of them: the tables must not mix in a run of other settings.
        _check_settings(output_dir / name, grid.digest(*run))
    return runs, chosen


def run_grid(path: Path, output_dir: Path, only: str = "*", cache_dir: str | Path | None = None) -> str:
    """Do the missing runs that match `only`, write `results.md` from all finished runs, and return it."""
    grid = Grid.read(path)
    runs, chosen = checked_runs(grid, output_dir, only)
    for name, (corpus, variant, seed) in chosen.items():
        train_run(grid, corpus, variant, seed, output_dir / name, cache_dir)
        score_run(grid, corpus, output_dir / name)
    results: Results = {}
    for name, (corpus, variant, _) in runs.items():
        for target in scored_corpora(grid, corpus):
            if (file := output_dir / name / f"scores-{target}.json").exists():
                results.setdefault((corpus, target), {}).setdefault(variant, []).append(
                    json.loads(file.read_bytes())
                )
    tables = render_tables(results)
    write_atomically(output_dir / "results.md", tables.encode())
    return tables


def scored_corpora(grid: Grid, corpus: str) -> list[str]:
    return [corpus, *(target for source, target in grid.cross_domain if source == corpus)]


def has_model(folder: Path) -> bool:
    return (folder / "model/config.json").exists() and not (folder / "model" / MARKER).exists()


def _check_settings(folder: Path, settings: str) -> None:
    if (has_model(folder) or any(folder.glob("scores-*"))) and (folder / STAMP).read_text() != settings:
        raise ValueError(f"{folder} was made with other settings. Delete it, or use another --output-dir.")


def unscored_corpora(grid: Grid, corpus: str, folder: Path) -> list[str]:
    return [
        target for target in scored_corpora(grid, corpus) if not (folder / f"scores-{target}.json").exists()
    ]


def train_run(
    grid: Grid, corpus: str, variant: str, seed: int, folder: Path, cache_dir: str | Path | None
) -> None:
    write_atomically(folder / STAMP, grid.digest(corpus, variant, seed).encode())
    if unscored_corpora(grid, corpus, folder) and not has_model(folder):
        logger.info(f"Training {variant} on {corpus} with seed {seed}.")
        train(grid.training_data(corpus), folder / "model", grid.recipe(variant, seed), cache_dir)


def score_run(grid: Grid, corpus: str, folder: Path) -> None:
    model = folder / "model"
    for target in unscored_corpora(grid, corpus, folder):
        config = MVPNConfig.from_source(str(model))
        dataset = load_gold(grid.corpus(target), grid.split, config)
        report = evaluate(
            load(model), dataset, compare=target == corpus, group_by=grid.group_by, by_post=True
        )
        report |= {"inputs": config.layout.summary(), "run": config.run}
        report |= {name: getattr(config, name) for name in ("temperature", "min_score", "bfloat16_holds")}
        write_atomically(folder / f"scores-{target}.json", json.dumps(report).encode())
    if not grid.keep_models and has_model(folder):
        with ModelFolder(model).writing() as draft:
            draft.dropped.update(Group)
