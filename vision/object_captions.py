"""Captions that are composed from a detector's objects, at no further cost."""

import re
from collections import Counter
from collections.abc import Sequence

from .detector import Detection
from .pictures import Picture

NUMBERS = {2: "two", 3: "three", 4: "four"}
PLURALS = {"person": "people", "mouse": "mice", "knife": "knives", "sheep": "sheep"}

_OBJECT = r"(?:an?|two|three|four|many) [\w/]+(?: \w+)?"
_COMPOSED = re.compile(
    rf"a photo(?: of {_OBJECT}(?:(?:, | and ){_OBJECT})*)?"
    r"|an? (?:large |small )?[\w/]+(?: \w+)? (?:on the left|on the right|in the middle)"
)


def is_composed(caption: str) -> bool:
    """Whether a caption reads like one of ours, as those of `mvpn prepare` may."""
    return bool(_COMPOSED.fullmatch(caption))


def caption_objects(detections: Sequence[Detection]) -> str:
    """A global caption, such as "a photo of two people and a dog"."""
    counts = Counter(detection.name for detection in detections)
    phrases = [_count(name, count) for name, count in list(counts.items())[:4]]
    if not phrases:
        return "a photo"
    return "a photo of " + " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))


def caption_box(box: Sequence[float], picture: Picture, detections: Sequence[Detection]) -> str:
    """A dense caption, such as "a large dog on the left", from the object that best fits the box."""
    name = _name_in(box, detections)
    x0, y0, x1, y1 = picture.fractions(box)
    area, centre = (x1 - x0) * (y1 - y0), (x0 + x1) / 2
    size = "large " if area > 0.3 else "small " if area < 0.03 else ""
    place = "on the left" if centre < 1 / 3 else "on the right" if centre > 2 / 3 else "in the middle"
    return f"{_count(size + name, 1)} {place}"


def _name_in(box: Sequence[float], detections: Sequence[Detection]) -> str:
    for detection in detections:
        if detection.box == box:
            return detection.name
    best = max(detections, key=lambda detection: _overlap(box, detection.box), default=None)
    return best.name if best and _overlap(box, best.box) >= 0.3 else "object"


def _count(name: str, count: int) -> str:
    if count == 1:
        return f"{'an' if name[0] in 'aeiou' else 'a'} {name}"
    plural = PLURALS.get(name, name + ("es" if name.endswith(("ss", "us", "ch", "sh")) else "s"))
    return f"{NUMBERS.get(count, 'many')} {name if name.endswith(('is', 'rs')) else plural}"


def _overlap(a: Sequence[float], b: Sequence[float]) -> float:
    """Intersection over union."""
    shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
    return shared / (sum((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b)) - shared)
