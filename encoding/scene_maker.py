"""Takes posts' pictures through the store, the decoder, the vision parts and the frozen networks."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch

from ..inputs.batches import chunks
from ..inputs.posts import Post
from ..vision.pictures import identity
from ..vision.reader import SceneReader
from ..vision.scenes import Scene
from .features import FeatureMaker

PICTURES_AT_ONCE = {"cpu": 16}
PICTURES_AT_ONCE_ON_ACCELERATOR = 512


class Store(Protocol):
    """Keeps the frozen work between runs."""

    def recall(self, scene: Scene) -> None:
        """Fill in all that is known of a scene that has not been opened."""

    def keep(self, scene: Scene) -> None:
        """Note what has been learnt of a recalled scene."""


@dataclass
class PendingScenes:
    """Each post's scenes, and groups of those that need their pictures, with the function that opens them."""

    scenes: list[list[Scene]]
    groups: list[tuple[list[Scene], Callable[[], None]]]


@dataclass
class SceneMaker:
    """Completes the scenes of a block of posts.

    Attributes:
        features: Gives the scenes a model's frozen features. Without it, they are only described.
        strict: Whether a bad picture is an error. Otherwise its scene notes it, and the post goes on.
        in_pictures: Whether the pictures' writing is to be tagged, and so is read for any model.
    """

    reader: SceneReader
    features: FeatureMaker | None = None
    store: Store | None = None
    strict: bool = True
    in_pictures: bool = False

    @property
    def device(self) -> torch.device:
        return self.features.model.device if self.features else torch.device("cpu")

    def tags_pictures_of(self, post: Post) -> bool:
        return self.in_pictures

    def start(self, posts: Sequence[Post]) -> PendingScenes:
        """Find out what is to be done, and begin to decode."""
        scenes = [self.reader.select(post, self.tags_pictures_of(post)) for post in posts]
        # Scenes that share a picture go together, so that it is read, searched and encoded once.
        sharing: dict[Hashable, list[Scene]] = {}
        for scene in (scene for of_post in scenes for scene in of_post):
            if self.store:
                self.store.recall(scene)
            if self.reader.needs_picture(scene) and any(h.source is not None for h in scene.areas()):
                sharing.setdefault(scene if scene.source is None else identity(scene.source), []).append(
                    scene
                )
        device = self.device
        parts = chunks(sharing.values(), PICTURES_AT_ONCE.get(device.type, PICTURES_AT_ONCE_ON_ACCELERATOR))
        groups = [[scene for shared in part for scene in shared] for part in parts]
        return PendingScenes(scenes, [(group, self.reader.start_opening(group, device)) for group in groups])

    def finish(self, pending: PendingScenes, keep_pictures: bool = False) -> list[list[Scene]]:
        """Each post's complete scenes."""
        every = [scene for of_post in pending.scenes for scene in of_post]
        featureless = [scene for scene in every if scene.features is None]
        while pending.groups:
            group, open_pictures = pending.groups.pop(0)
            open_pictures()
            self._look_at(group)
            for scene in [] if keep_pictures else group:
                scene.close()
        if self.features:
            for scene, captions in zip(featureless, self.features.captions(featureless), strict=True):
                scene.features = captions | (scene.features if isinstance(scene.features, dict) else {})
        if self.store:
            for scene in every:
                self.store.keep(scene)
        return pending.scenes

    def _look_at(self, scenes: list[Scene]) -> None:
        """Do all the work that needs pixels."""
        if self.strict and (error := next((scene.error for scene in scenes if scene.error), None)):
            raise error
        if self.features:
            self.reader.place(self.device, self.features.model.dtype)
        self.reader.describe(scenes)
        if self.features:
            unseen = [scene for scene in scenes if scene.features is None]
            for scene, pyramid in zip(
                unseen, self.features.pyramids(unseen, self.reader.layout), strict=True
            ):
                scene.features = pyramid
