"""An evaluation's report as text."""

from typing import Any

# Each comparison, and the input whose worth it shows.
COMPARISONS = {
    "no_pictures": "true pictures gain",
    "shuffled_pictures": "true pictures gain",
    "no_pixels": "pixels gain",
    "no_captions": "captions gain",
    "no_writing": "writing gains",
    "no_context": "context gains",
}


def format_report(report: dict[str, Any]) -> str:
    text = [f"{'':<24}{'precision':>10}{'recall':>10}{'F1':>10}{'entities':>10}"]
    text += [_line(name, row) for name, row in report["types"].items()]
    text += [*_with_groups("all (CoNLL)", report), _line("all (strict IOB2)", report["strict"])]
    for name, subject in COMPARISONS.items():
        if name in report:
            gain, (low, high) = report[name]["gain"]["f1"], report[name]["gain"]["interval"]
            note = f"{subject} {100 * gain:+.2f} F1 (95%: {100 * low:+.2f} to {100 * high:+.2f})"
            text += _with_groups(name.replace("_", " "), report[name], note)
    if "calibration" in report:
        text.append(f"\nExpected calibration error: {report['calibration']['ece']:.3f}")
    text += _in_pictures(report) if "picture" in report else []
    if labeller := report["agreement_with"]:
        text.append(
            f"This data was labelled by {labeller}, so the scores are agreement with it, not accuracy."
        )
    if "labeller" in report:
        text.append(
            f"These are the labels of {report['labeller']} on {report['posts']:,} posts. "
            f"It left {report['unlabelled_posts']:,} more without labels, and those are not scored."
        )
    if report.get("unscored_types"):
        text.append(f"This data marks no {', '.join(report['unscored_types'])}, so those are not scored.")
    if report.get("picture_errors"):
        text.append(f"{report['picture_errors']} of {report['posts']} posts had a missing or broken picture.")
    if "no_pictures" in report and not report["posts_with_pictures"]:
        text.append(
            "This model uses pictures, and no post had one. If a column holds them, pass --image-column."
        )
    return "\n".join(text)


def _in_pictures(report: dict[str, Any]) -> list[str]:
    picture = report["picture"]
    lines = [
        f"\nThe names in the pictures of {picture['posts']} labelled posts",
        *(_line(name, row) for name, row in picture["types"].items()),
        _line(
            "picture", picture, f"OCR read {picture['read']:.1%} of these names" if "read" in picture else ""
        ),
        _line("whole post", report["whole_post"]),
    ]
    if "calibration" in picture:
        lines.append(f"\nExpected calibration error in pictures: {picture['calibration']['ece']:.3f}")
    return lines


def _line(name: str, row: dict[str, Any], note: str = "") -> str:
    figures = "".join(f"{100 * row[key]:>10.2f}" for key in ("precision", "recall", "f1"))
    return f"{name:<24}{figures}{row['entities']:>10}  {note}".rstrip()


def _with_groups(name: str, row: dict[str, Any], note: str = "") -> list[str]:
    lines = [_line(name, row, note)]
    for group, scores in row.get("groups", {}).items():
        lines.append(
            _line(f"  {group}", scores, f"{scores['exact']:.3f} of {scores['posts']} posts all right")
        )
    return lines
