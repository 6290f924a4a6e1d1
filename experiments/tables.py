"""The paper's tables in Markdown, from the reports of finished runs."""

from collections.abc import Iterable, Sequence
from statistics import mean, stdev
from typing import Any

from ..evaluation.metrics import difference_of_runs
from ..evaluation.report import COMPARISONS
from ..hub.card import plain

# (trained on, scored on) -> variant -> one report a seed
Results = dict[tuple[str, str], dict[str, list[dict[str, Any]]]]

OVERALL = {"precision": "Precision", "recall": "Recall", "f1": "F1"}


def _figure(reports: Iterable[Any], *path: str) -> str:
    """The mean and standard deviation, in percent, of the value at `path`."""
    values = list(reports)
    for key in path:
        values = [value[key] for value in values if key in value]
    if not values:
        return "-"
    return f"{100 * mean(values):.2f}" + (f" ± {100 * stdev(values):.2f}" if len(values) > 1 else "")


def _table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [f"| {' | '.join(map(plain, cells))} |" for cells in (header, *rows)]
    return "\n".join([f"## {plain(title)}\n", lines[0], "|---" * len(header) + "|", *lines[1:], ""])


def _scores(title: str, by_variant: dict[str, list[dict[str, Any]]]) -> str:
    types = sorted(
        {name for reports in by_variant.values() for report in reports for name in report["types"]}
    )
    paths = [*(("types", name, "f1") for name in types), *((key,) for key in OVERALL), ("strict", "f1")]
    rows = [
        [name, len(reports), *(_figure(reports, *p) for p in paths)] for name, reports in by_variant.items()
    ]
    return _table(title, ["Variant", "Seeds", *types, *OVERALL.values(), "Strict F1"], rows)


def _against(reports: Sequence[dict[str, Any]], others: Sequence[dict[str, Any]]) -> str:
    """The difference in mean F1, with its 95% interval if every run was scored post by post."""
    gain = f"{100 * (mean(one['f1'] for one in reports) - mean(one['f1'] for one in others)):+.2f}"
    if reports is others or not all("post_counts" in one for one in (*reports, *others)):
        return gain
    ours, theirs = ([one["post_counts"] for one in side] for side in (reports, others))
    low, high = difference_of_runs(ours, theirs)["interval"]
    return f"{gain} ({100 * low:+.2f} to {100 * high:+.2f})"


def _ablations(corpus: str, by_variant: dict[str, list[dict[str, Any]]]) -> str:
    first = next(iter(by_variant))
    groups = list(by_variant[first][0].get("groups", {}))
    compared = [name for name in COMPARISONS if any(name in reports[0] for reports in by_variant.values())]
    paths = [("f1",), *((name, "f1") for name in compared), *(("groups", g, "exact") for g in groups)]
    header = ["Variant", "F1", *(name.replace("_", " ").capitalize() for name in compared)]
    header += [f"All tags right: {group}" for group in groups]
    rows = [
        [name, *(_figure(reports, *path) for path in paths), _against(reports, by_variant[first])]
        for name, reports in by_variant.items()
    ]
    notes = "".join(f"- {plain(name)}: {reports[0]['inputs']}\n" for name, reports in by_variant.items())
    return f"{_table(f'{corpus}: ablations', [*header, f'F1 against {first}'], rows)}\n{notes}"


def render_tables(results: Results) -> str:
    parts = ["# Results\n\nCoNLL scoring in percent: mean ± standard deviation over seeds. Types show F1.\n"]
    for (source, target), by_variant in sorted(results.items(), key=lambda item: item[0][0] != item[0][1]):
        if source == target:
            parts += [_scores(source, by_variant), _ablations(source, by_variant)]
        else:
            parts.append(_scores(f"Cross-domain: trained on {source}, scored on {target}", by_variant))
    return "\n".join(parts)
