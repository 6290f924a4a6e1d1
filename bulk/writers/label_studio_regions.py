"""Entities as Label Studio's regions, and the controls of the labelling config that show them."""

from collections.abc import Sequence
from typing import Any
from xml.sax.saxutils import quoteattr

from ...corpora.readers.label_studio_boxes import PICTURE_LABELS, PICTURE_WORDS
from ...tagging.results import Entity
from ...vision.pictures import Size

# The names of the controls.
TEXT, LABELS = "text", "label"
PICTURE, PICTURES = "picture", "pictures"


def labelling_config(types: Sequence[str], image: str | None, in_pictures: bool) -> str:
    """`image` is `PICTURE` if each task has one, `PICTURES` for other numbers, or `None` if none has any."""
    labels = [f"  <Label value={quoteattr(name)}/>" for name in types]
    lines = [f'<Labels name="{LABELS}" toName="{TEXT}">', *labels, "</Labels>"]
    lines.append(f'<Text name="{TEXT}" value="$text"/>')
    if image and in_pictures:
        lines += [
            f'<RectangleLabels name="{PICTURE_LABELS}" toName="{image}">',
            *labels,
            "</RectangleLabels>",
        ]
    if image:
        source = 'value="$image"' if image == PICTURE else 'valueList="$images"'
        lines.append(f'<Image name="{image}" {source}/>')
    if image and in_pictures:
        lines.append(
            f'<TextArea name="{PICTURE_WORDS}" toName="{image}" perRegion="true" required="true" '
            'editable="true" maxSubmissions="1" rows="1" displayMode="region-list" placeholder="The name"/>'
        )
    return "\n".join(["<View>", *(f"  {line}" for line in lines), "</View>"])


def text_region(number: int, entity: Entity) -> dict[str, Any]:
    span = {"start": entity["start"], "end": entity["end"], "text": entity["word"]}
    return {
        "id": f"entity-{number}",
        "from_name": LABELS,
        "to_name": TEXT,
        "type": "labels",
        "score": entity["score"],
        "value": span | {"labels": [entity["entity_group"]]},
    }


def picture_region(number: int, entity: Entity, size: Size | None, item: int | None) -> list[dict[str, Any]]:
    """A rectangle and its text, which share an id. A name without a box gets the whole picture.

    Args:
        size: That of the picture which the box refers to.
        item: The picture's place, where tasks have lists of them.
    """
    width, height = size or (1, 1)
    x0, y0, x1, y1 = entity.get("box") or (0, 0, width, height)
    shares = {"x": x0 / width, "y": y0 / height, "width": (x1 - x0) / width, "height": (y1 - y0) / height}
    rectangle = {name: round(100 * share, 3) for name, share in shares.items()} | {"rotation": 0}
    region: dict[str, Any] = {"id": f"entity-{number}", "score": entity["score"]}
    region |= {"to_name": PICTURE} if item is None else {"to_name": PICTURES, "item_index": item}
    region |= {"original_width": width, "original_height": height, "image_rotation": 0} if size else {}
    label, text = {"rectanglelabels": [entity["entity_group"]]}, {"text": [" ".join(entity["word"].split())]}
    return [
        region | {"from_name": PICTURE_LABELS, "type": "rectanglelabels", "value": rectangle | label},
        region | {"from_name": PICTURE_WORDS, "type": "textarea", "value": rectangle | text},
    ]
