"""Real inputs for each network of an export. int8 takes its scales from what they do to the network."""

import logging
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from importlib.resources import files

import torch
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from ...configuration_mvpn import MVPNConfig
from ...corpora.corpus import Corpus
from ...encoding.views import WHOLE
from ...inputs.posts import Source
from ...modeling_mvpn.slots import slot_features
from ...vision.decoding import pixel_batch
from ...vision.detector import Detector
from ...vision.pictures import Picture, PictureError, identity, read_picture
from ...vision.pixels import normalise

logger = logging.getLogger("mvpn")

Sample = dict[str, Tensor]
"""One input of a network, by the names in its graph."""

CALIBRATION_PICTURES = 48
TEXT = "Mickey is home after a week in Lisbon. Ada Lovelace joins the Royal Society! #news @bbc 2024"
CAPTION = "a photo of two people and a dog"
PHOTOS = ("astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg", "motorcycle_left.png", "camera.png")


def fusion_samples(tokenizer: PreTrainedTokenizerBase, config: MVPNConfig) -> Iterator[Sample]:
    yield _pieces(tokenizer, TEXT, config.window) | slot_features(config, {}, None, 1, "cpu")


def caption_samples(tokenizer: PreTrainedTokenizerBase, config: MVPNConfig) -> Iterator[Sample]:
    yield _pieces(tokenizer, CAPTION, config.window)


def pyramid_samples(pictures: Sequence[Picture], config: MVPNConfig) -> Iterator[Sample]:
    for picture in pictures:
        pixels = pixel_batch([picture], (config.image_size, config.image_size))
        normalised = normalise(pixels, config.pixel_mean, config.pixel_std)
        yield {"pixel_values": normalised, "boxes": torch.tensor([[WHOLE]])}


def detector_samples(pictures: Sequence[Picture], detector: Detector) -> Iterator[Sample]:
    for picture in pictures:
        yield {"pixel_values": normalise(pixel_batch([picture], detector.shape(picture.size)))}


def calibration_pictures(corpus: Corpus | None, side: int) -> list[Picture]:
    """The first readable pictures of the training split, or else scikit-image's sample photos."""
    pictures: dict[Hashable, Picture] = {}
    for source in _picture_sources(corpus) if corpus else ():
        with suppress(PictureError):
            pictures[identity(source)] = read_picture(source, side)
        if len(pictures) == CALIBRATION_PICTURES:
            break
    if pictures:
        return list(pictures.values())
    logger.warning("No --calibration pictures were found, so six sample photos set the int8 ranges.")
    return [read_picture(files("skimage").joinpath("data", name).read_bytes(), side) for name in PHOTOS]


def _picture_sources(corpus: Corpus) -> Iterator[Source]:
    split = "train" if "train" in corpus.splits else corpus.choose(None)
    for post in corpus.posts(split, tagged=False):
        yield from (picture.source for picture in post.pictures if picture.source is not None)


def _pieces(tokenizer: PreTrainedTokenizerBase, text: str, window: int) -> Sample:
    ids = torch.tensor([tokenizer(text, verbose=False)["input_ids"][:window]])
    return {"input_ids": ids, "attention_mask": torch.ones_like(ids, dtype=torch.bool)}
