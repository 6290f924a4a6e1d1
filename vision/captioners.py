"""Captions from a generative model: one that only captions, such as BLIP, or a chat model that sees."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from PIL import Image
from transformers import (
    AutoModelForImageTextToText,
    AutoProcessor,
    BatchFeature,
    PreTrainedModel,
    ProcessorMixin,
)

from ..inputs.batches import chunks
from ..inputs.turns import pause
from .parts import Part, load_pretrained
from .pictures import Picture


@dataclass
class Captioner(Part):
    """An image-to-text model, decoded greedily so that a picture always gets the same caption.

    Attributes:
        prompt: What a chat model is asked.
    """

    role = "captioner"

    max_new_tokens: int = 20
    prompt: str = "Describe this image in one short sentence."

    def load(self, source: str, revision: str | None) -> tuple[Any, ...]:
        model = load_pretrained(AutoModelForImageTextToText, source, revision, **self.hub_options)
        processor = AutoProcessor.from_pretrained(
            source, revision=revision, trust_remote_code=False, **self.hub_options
        )
        try:
            self._generate(model.eval(), processor, [Image.new("RGB", (64, 64))], max_new_tokens=1)
        except (TypeError, ValueError, AttributeError, IndexError, KeyError) as error:
            raise ValueError(f"it cannot caption a picture ({error}).") from error
        return model, processor

    def __call__(self, pictures: Sequence[Picture]) -> dict[Picture, str]:
        captions: dict[Picture, str] = {}
        for batch in chunks(dict.fromkeys(pictures), 8 if self.device.type == "cpu" else 64):
            pause()
            model, processor = self.loaded()
            texts = self._generate(
                model, processor, [picture.image for picture in batch], self.max_new_tokens
            )
            captions.update(zip(batch, texts, strict=True))
        return captions

    @torch.no_grad()
    def _generate(
        self,
        model: PreTrainedModel,
        processor: ProcessorMixin,
        images: list[Image.Image],
        max_new_tokens: int,
    ) -> list[str]:
        is_chat = bool(getattr(processor, "chat_template", None))
        inputs = (
            self._question(processor, images) if is_chat else processor(images=images, return_tensors="pt")
        )
        inputs = inputs.to(model.device, model.dtype)
        ids = model.generate(**inputs, max_new_tokens=max_new_tokens, do_sample=False, num_beams=1)
        answers = ids[:, inputs["input_ids"].shape[1] :] if is_chat else ids
        return [text.strip() for text in processor.batch_decode(answers.cpu(), skip_special_tokens=True)]

    def _question(self, processor: ProcessorMixin, images: list[Image.Image]) -> BatchFeature:
        """The template tokenises too, since it knows whether it has written the opening token itself."""
        question = {"type": "text", "text": self.prompt}
        chats = [
            [{"role": "user", "content": [{"type": "image", "image": image}, question]}] for image in images
        ]
        options: dict[str, Any] = {"padding": True, "padding_side": "left"}
        if hasattr(processor.image_processor, "do_image_splitting"):
            options["do_image_splitting"] = (
                False  # Unless told not to, some cut a picture into a dozen tiles.
            )
        return processor.apply_chat_template(
            chats,
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs=options,
        )
