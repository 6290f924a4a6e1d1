"""Gives scenes what a model needs of their pictures. What a caller supplied is never recomputed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch

from ..inputs.layout import Layout
from ..inputs.notices import Notices
from ..inputs.posts import Attachment, Box, Post
from .captioners import Captioner
from .decoding import Plan, start_decoding
from .detector import Detection, Detector
from .object_captions import caption_box, caption_objects
from .ocr import OCR
from .parts import Part
from .pictures import Picture, PictureError, Size, identity, read_picture
from .pixels import square
from .relevance import RelevanceScorer
from .scenes import Scene, SceneRegion
from .writing import Writing

IS_CUT = (
    "A picture holds more writing than OCR's bound of about 5,000 letters, so its smallest lines were not "
    "read. Cut it into several pictures, or supply its writing."
)

Subject = tuple[Scene | SceneRegion, Picture, Box | None]
"""A caption to write: the area that it is for, the picture, and the box in it if it is of a region."""


@dataclass
class SceneReader:
    """The processor's vision parts. Without a `captioner`, captions are composed from detections."""

    layout: Layout
    detector: Detector | None = None
    captioner: Captioner | None = None
    clip: RelevanceScorer | None = None
    ocr: OCR = field(default_factory=OCR)
    notices: Notices = field(default_factory=Notices)

    # For a page that draws boxes. In a Space, it cannot import a model's code.
    read_picture = staticmethod(read_picture)

    def parts_in_use(self) -> dict[str, Part]:
        layout = self.layout
        captions = layout.computes_global_caption or layout.computes_dense_captions
        used = [
            self.detector if self._finds_regions or (captions and not self.captioner) else None,
            self.captioner if captions else None,
            self.clip if layout.visual and layout.relevance else None,
            self.ocr if layout.writing else None,
        ]
        return {part.role: part for part in used if part is not None}

    def parts_to_save(self) -> dict[str, Part]:
        """Any model may be asked for its pictures' names, so a recogniser that was chosen stays with it."""
        return self.parts_in_use() | ({"ocr": self.ocr} if self.ocr.recogniser else {})

    def detector_in_use(self) -> Detector | None:
        return self.detector if "detector" in self.parts_in_use() else None

    def place(self, device: torch.device, dtype: torch.dtype | None = None) -> None:
        """Have the parts run on `device` and, if it is given, in `dtype`."""
        for part in self.parts_in_use().values():
            part.device, part.dtype = device, dtype or part.dtype

    def unload(self) -> None:
        """Free the parts' memory. They load again when they are next used."""
        for part in (self.detector, self.captioner, self.clip, self.ocr):
            if part is not None:
                part.unload()

    @property
    def side(self) -> int:
        """The least side to decode at. It is the same for every post, so that supplying regions or
        captions does not change the pixels."""
        used = self.parts_in_use()
        is_cropped = self.layout.crops or "captioner" in used
        sizes = (part.decoded_side for part in used.values())
        return max([self.layout.image_size * (4 if is_cropped else 1), *sizes])

    def select(self, post: Post, in_pictures: bool = False) -> list[Scene]:
        """A scene for each picture, with only what the model uses, or needs to compute what it uses."""
        if not (self.layout.visual or in_pictures):
            if post.pictures:
                self.notices.unused_pictures()
            return []
        return [self._scene(post.text, picture, in_pictures) for picture in post.pictures]

    def _scene(self, text: str, given: Attachment, is_tagged: bool) -> Scene:
        if given.relevance == 0:
            return Scene(text, relevance=0.0)
        layout = self.layout
        writing = self._if_used(given.writing, layout.writing or is_tagged, "the words in pictures")
        scene = Scene(
            text,
            given.source,
            caption=self._if_used(given.caption, layout.global_caption, "captions"),
            relevance=self._if_used(given.relevance, layout.relevance, "relevance scores above 0"),
            writing=writing if layout.writing else None,
            reading=None if writing is None else Writing(writing),
            is_tagged=is_tagged,
        )
        regions = self._if_used(given.regions, layout.max_regions > 0, "regions")
        if regions is not None:
            if len(regions) > layout.max_regions:
                self.notices.unused(f"regions past a picture's first {layout.max_regions}")
            scene.regions = [
                SceneRegion(
                    r.box, self._if_used(r.caption, layout.dense_captions, "regions' captions"), r.source
                )
                for r in regions[: layout.max_regions]
            ]
        if not self.needs_picture(scene):
            if scene.source is not None and not (scene.caption or scene.regions or scene.reading):
                self.notices.say(
                    "This model needs a supplied caption for each picture, and ignores the others."
                )
            scene.close()
        return scene

    def _if_used(self, value: Any, is_used: bool, what: str) -> Any:
        if value and not is_used:
            self.notices.unused(what)
        return value if is_used else None

    @property
    def _finds_regions(self) -> bool:
        return self.layout.max_regions > 0 and (self.layout.pixels or self.layout.computes_dense_captions)

    def lacks_description(self, scene: Scene) -> bool:
        layout = self.layout
        return (
            (layout.computes_global_caption and scene.caption is None)
            or (self._finds_regions and scene.regions is None)
            or (layout.computes_dense_captions and any(r.caption is None for r in scene.regions or []))
        )

    def lacks_relevance(self, scene: Scene) -> bool:
        return self.layout.relevance and scene.relevance is None

    def lacks_plain_writing(self, scene: Scene) -> bool:
        return self.layout.writing and self.ocr.plain_size is not None and scene.writing is None

    def lacks_reading(self, scene: Scene) -> bool:
        return scene.reading is None and (scene.is_tagged or self._reads_beside_the_text)

    @property
    def _reads_beside_the_text(self) -> bool:
        return self.layout.writing and self.ocr.plain_size is None

    def note_reading(self, scene: Scene, reading: Writing) -> None:
        scene.reading = reading
        if self._reads_beside_the_text:
            scene.writing = reading.text
        if reading.is_cut and scene.is_tagged:
            self.notices.say(IS_CUT)

    def needs_picture(self, scene: Scene) -> bool:
        lacks_pyramid = self.layout.pixels and scene.features is None
        return (
            lacks_pyramid
            or self.lacks_description(scene)
            or self.lacks_relevance(scene)
            or self.lacks_plain_writing(scene)
            or self.lacks_reading(scene)
        )

    def start_opening(self, scenes: Sequence[Scene], device: torch.device) -> Callable[[], None]:
        """Begin to decode each distinct picture. The function that this returns hands them to the scenes.

        A bad picture or box costs its scene only that picture or box, and is noted in its `error`.
        """
        areas = [(scene, area) for scene in scenes for area in scene.areas()]
        keys = [None if area.source is None else identity(area.source) for _, area in areas]
        sources = {key: h.source for key, (_, h) in zip(keys, areas, strict=True) if h.source is not None}
        decoded = start_decoding(list(sources.values()), self._plan(scenes), device)

        def finish() -> None:
            pictures = dict(zip(sources, decoded(), strict=True))
            for key, (scene, area) in zip(keys, areas, strict=True):
                found = pictures.get(key)
                if isinstance(found, PictureError):
                    scene.error = found
                else:
                    area.picture = found
            for scene in scenes:
                _drop_stray_boxes(scene)

        return finish

    def _plan(self, scenes: Sequence[Scene]) -> Plan:
        used = self.parts_in_use()
        views: list[Callable[[Size], Size]] = []
        if self.layout.pixels:
            views.append(partial(square, self.layout.image_size))
        if (detector := self.detector_in_use()) and any(map(self.lacks_description, scenes)):
            views.append(detector.shape)
        reads_plainly = "ocr" in used and self.ocr.plain_size is not None
        keeps_image = self.layout.crops or reads_plainly or "captioner" in used or "clip" in used
        return Plan(self.side, tuple(views), keeps_image)

    def describe(self, scenes: Sequence[Scene]) -> None:
        """Fill in the regions, captions, relevance and writing of opened scenes."""
        pictured = {scene: scene.picture for scene in scenes if scene.picture is not None}
        objects: dict[Picture, list[Detection]] = {}
        if searched := [scene for scene in pictured if self._finds_regions and scene.regions is None]:
            objects = self._part("detector")([pictured[scene] for scene in searched])
            for scene in searched:
                salient = objects[pictured[scene]][: self.layout.max_regions]
                scene.regions = [SceneRegion(detection.box) for detection in salient]
        if subjects := [subject for scene in scenes for subject in self._uncaptioned(scene)]:
            self._caption(subjects, objects)
        if unscored := [scene for scene in pictured if self.lacks_relevance(scene)]:
            scores = self._part("clip")([scene.text for scene in unscored], [pictured[s] for s in unscored])
            for scene, score in zip(unscored, scores, strict=True):
                scene.relevance = score
        self._read_writing(pictured)

    def _read_writing(self, pictured: dict[Scene, Picture]) -> None:
        """Each distinct picture is read once."""
        if unread := list(filter(self.lacks_plain_writing, pictured)):
            pictures = list(dict.fromkeys(pictured[scene] for scene in unread))
            writings = dict(zip(pictures, self.ocr.read_plainly(pictures), strict=True))
            for scene in unread:
                scene.writing = writings[pictured[scene]]
        if unread := list(filter(self.lacks_reading, pictured)):
            sources = {pictured[scene]: scene.source for scene in unread if scene.source is not None}
            readings = dict(zip(sources, self.ocr.read(list(sources.values())), strict=True))
            for scene in unread:
                self.note_reading(scene, readings[pictured[scene]])

    def _uncaptioned(self, scene: Scene) -> list[Subject]:
        subjects: list[Subject] = []
        if self.layout.computes_global_caption and scene.picture is not None:
            subjects.append((scene, scene.picture, None))
        for region in (scene.regions or []) if self.layout.computes_dense_captions else []:
            if region.picture is not None:
                subjects.append((region, region.picture, None))
            elif region.box and scene.picture is not None:
                subjects.append((region, scene.picture, region.box))
        return [subject for subject in subjects if subject[0].caption is None]

    def _caption(self, subjects: list[Subject], objects: dict[Picture, list[Detection]]) -> None:
        if self.captioner is not None:
            views = {(picture, box): picture.crop(box) if box else picture for _, picture, box in subjects}
            captions = self.captioner(list(views.values()))
            for area, picture, box in subjects:
                area.caption = captions[views[picture, box]]
            return
        objects = objects | self._part("detector")([p for _, p, _ in subjects if p not in objects])
        for area, picture, box in subjects:
            found = objects[picture]
            area.caption = caption_box(box, picture, found) if box else caption_objects(found)

    def _part(self, role: str) -> Any:
        if getattr(self, role) is None:
            raise ValueError(f"This processor has no {role}. Give it one, or supply what it would compute.")
        return getattr(self, role)


def _drop_stray_boxes(scene: Scene) -> None:
    for region in scene.regions or []:
        try:
            if region.box and scene.picture is not None:
                scene.picture.fractions(region.box)
        except PictureError as error:
            region.box, scene.error = None, error
