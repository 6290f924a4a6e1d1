"""The posts that the page offers: made-up sentences, photos that come with scikit-image, and drawn signs."""

from dataclasses import dataclass, replace
from importlib.resources import files
from typing import TYPE_CHECKING

from PIL import Image, ImageDraw, ImageFont

from ...evaluation.markup import jpeg_url

if TYPE_CHECKING:
    from ...inputs.layout import Layout

CREDIT = (
    "The examples are made up. Photos from scikit-image: Eileen Collins by NASA (public domain), "
    "Chelsea the cat by Stefan van der Walt (CC0), coffee by Rachel Michetti (CC0)."
)
NEWS = "big news about Florence this morning"
SIDE, QUALITY = 640, 85


@dataclass(frozen=True)
class DemoPicture:
    """A picture of an example, as a data URL."""

    name: str
    url: str
    caption: str


@dataclass(frozen=True)
class DemoPost:
    """One example, under the title of its button."""

    title: str
    text: str
    pictures: tuple[DemoPicture, ...] = ()
    context: str = ""


def examples_for(layout: "Layout") -> list[DemoPost]:
    """A picture with names that its text lacks, and then an example for each input that the model reads."""
    poster = _sign("LADY GAGA", "Live in Las Vegas", "poster.jpg")
    examples = [DemoPost("A poster", "Guess what Emma and I just got tickets for!", (poster,))]
    if layout.prompted:
        person = _photo("astronaut.png", "a smiling woman in an orange space suit")
        cat = _photo("chelsea.png", "a close-up of a tabby cat")
        coffee = _photo("coffee.png", "a cup of coffee on a table")
        examples += [
            DemoPost("A person", NEWS, (person,)),
            DemoPost("A pet", NEWS, (cat,)),
            DemoPost("Two pictures", NEWS, (coffee, cat)),
        ]
    if layout.writing:
        examples.append(DemoPost("A sign", NEWS, (_sign("FLORENCE", "lays off 300 staff"),)))
    if layout.context:
        context = "Florence is a city in Tuscany, on the river Arno."
        examples.append(DemoPost("With context", NEWS, context=context))
    examples.append(DemoPost("Plain text", "Ada Lovelace met Charles Babbage in London"))
    if not layout.visual:
        examples.append(DemoPost("A headline", "NASA launches Artemis from Cape Canaveral on Monday"))
    needs_captions = layout.global_caption and not layout.computes_global_caption
    return examples if needs_captions else list(map(_without_captions, examples))


def _without_captions(example: DemoPost) -> DemoPost:
    return replace(example, pictures=tuple(replace(picture, caption="") for picture in example.pictures))


def _photo(name: str, caption: str) -> DemoPicture:
    with (files("skimage") / "data" / name).open("rb") as file:
        return DemoPicture(name, jpeg_url(Image.open(file), SIDE, QUALITY), caption)


def _sign(headline: str, line: str, name: str = "sign.jpg") -> DemoPicture:
    sign = Image.new("RGB", (600, 400), "#14365c")
    draw = ImageDraw.Draw(sign)
    draw.rounded_rectangle((20, 20, 580, 380), radius=18, outline="white", width=5)
    draw.text((300, 160), headline, "white", ImageFont.load_default(84), anchor="mm", stroke_width=1)
    draw.text((300, 260), line, "#ffd866", ImageFont.load_default(52), anchor="mm")
    return DemoPicture(name, jpeg_url(sign, SIDE, QUALITY), "a blue sign with writing")
