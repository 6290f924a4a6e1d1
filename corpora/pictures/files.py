"""Finds the picture that a post names."""

import base64
import binascii
import hashlib
import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from ...inputs.posts import Source, Unavailable
from .downloads import NotDownloaded
from .namesakes import Namesakes, last_part

EXTENSIONS = (".jpg", ".jpeg", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif", ".heic", ".heif")
_ENDINGS = ("", *EXTENSIONS, ".JPG", ".JPEG", ".PNG", ".HEIC")
_FOLDER = re.compile(r"(.*[_-])?(images?|imgs?|pictures|photos)", re.IGNORECASE)
_URL = re.compile(r"[a-z][a-z\d+]+://", re.IGNORECASE)
_DATA_URI = re.compile(r"data:[^,]*;base64,")
_LABEL_STUDIO = re.compile(r"(?:https?://[^/]+)?/data/(?:local-files/?\?d=|(?=upload/\d+/))(.+)")
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
_PICTURE_LIKE = re.compile(
    rf"""[^\n]{{1,500}}({"|".join(map(re.escape, EXTENSIONS))})(\?\S*)?['"\]]*""", re.IGNORECASE
)


def looks_like_a_picture(cell: Any) -> bool:
    first = cell[0] if isinstance(cell, list) and cell else cell
    return isinstance(first, str) and bool(_PICTURE_LIKE.fullmatch(first) or _DATA_URI.match(first))


def picture_name(image: Any) -> str | None:
    """What a captions file calls this picture: its id, its path or, if it has neither, its content's hash."""
    image = _content_or_name(image)
    if isinstance(image, bytes):
        return hashlib.sha256(image).hexdigest()[:32]
    if image is None or isinstance(image, Unavailable):
        return None
    served = _LABEL_STUDIO.fullmatch(image)
    return unquote(served[1]).replace("\\", "/") if served else image


def _content_or_name(image: Any) -> bytes | str | Unavailable | None:
    if isinstance(image, Mapping):  # As `datasets` holds an undecoded picture. JSON has its bytes in base64.
        content = image.get("bytes")
        image = (
            f"data:;base64,{content}"
            if content and isinstance(content, str)
            else content or image.get("path")
        )
    if image is None or isinstance(image, bytes):
        return image
    name = str(int(image) if isinstance(image, float) and image.is_integer() else image).strip()
    if re.fullmatch(r"\d+\.0", name):  # pandas writes ids so once their column has an empty cell.
        return name.removesuffix(".0")
    if found := _DATA_URI.match(name):
        try:
            return base64.b64decode(name[found.end() :])
        except (binascii.Error, ValueError):
            return Unavailable("The picture's data: URI is not valid base64.")
    return name.replace("\\", "/")


class PictureFinder:
    """Looks in `images` or else in the usual folders beside the data. It never fetches a URL.

    Unless it `will_download`, a URL is looked up as a copy of it would be called: by the end of its path, or
    by its last part if no other picture has the same.
    """

    def __init__(
        self, home: Path, images: str | None, namesakes: Namesakes, will_download: bool = False
    ) -> None:
        self.home, self._namesakes, self._will_download = home.resolve(), namesakes, will_download
        if images is not None:
            if not Path(images).is_dir():
                raise FileNotFoundError(f"The folder of pictures {images} does not exist.")
            self.folders = [Path(images).resolve()]
        else:
            inside = sorted(path for path in self.home.iterdir() if _FOLDER.fullmatch(path.name))
            # Of twitter2015_images and twitter2017_images, only the corpus's own may be used.
            beside = self.home.parent / f"{self.home.name}_images"
            self.folders = [path for path in (*inside, beside) if path.is_dir()]

    def searched(self) -> str:
        return ", ".join(map(str, self.folders or [self.home]))

    def locate(self, image: Any) -> Source:
        """Embedded bytes, or the picture's path: where it is, or else where it was expected."""
        value = _content_or_name(image)
        if not isinstance(value, str):
            return value or Unavailable("The picture is empty.")
        if value.lower().startswith("file://"):
            value = unquote(urlsplit(value).path)
        name = picture_name(value) or value
        is_served, is_url = bool(_LABEL_STUDIO.fullmatch(value)), bool(_URL.match(value))
        if is_served or not (is_url and self._will_download):
            paths = list(self._served_paths(name) if is_served else self._paths(name))
            if found := _first_file(paths):
                return found
            if not is_served and (found := _first_file(list(self._paths_by_last_part(name)))):
                if not self._namesakes.exist_for(name):
                    return found
                return Unavailable(
                    f"The picture {value[:300]} is not the only one called {found.name}, so that file may be "
                    "another. Keep the last folders of its address, or pass --download-pictures."
                )
        if is_url:
            reason = f"The picture {value[:300]} is a URL. To fetch it, pass --download-pictures."
            return NotDownloaded(reason, value)
        return (self.home if "/" in name or not self.folders else self.folders[0]) / name

    def _paths(self, name: str) -> Iterator[str]:
        yield from (os.path.join(folder, name) for folder in (*self.folders, self.home))
        parts = unquote(name.partition("?")[0]).split("/") if _URL.match(name) else name.split("/")
        if _is_from_elsewhere(name):
            ends = ["/".join(parts[start:]) for start in range(1, len(parts) - 1) if all(parts[start:])]
        else:  # images/x.jpg, with that folder given as --images.
            ends = ["/".join(parts[1:])] if parts[1:] and _FOLDER.fullmatch(parts[0]) else []
        if ".." not in parts:
            yield from (os.path.join(folder, end) for end in ends for folder in self.folders)

    def _paths_by_last_part(self, name: str) -> Iterator[str]:
        forms = dict.fromkeys([name.rpartition("/")[2], last_part(name)] if _is_from_elsewhere(name) else [])
        return (os.path.join(folder, form) for form in forms for folder in self.folders)

    def _served_paths(self, name: str) -> Iterator[str]:
        """Label Studio names a file from a root that only it knows, so each end of the path is tried.

        It also gives an upload a random prefix, and underscores for its blanks.
        """
        parts = name.split("/")
        ends = ["/".join(parts[start:]) for start in range(len(parts))]
        if parts[0] == "upload":
            original = _UPLOAD_PREFIX.sub("", parts[-1])
            ends += [original, original.replace("_", " ")]
        return (os.path.join(folder, end) for end in ends for folder in (self.home, *self.folders))


def _is_from_elsewhere(name: str) -> bool:
    """Whether it is a URL, or a path on another machine."""
    return bool(_URL.match(name) or re.match(r"/|\w:/", name))


def _first_file(paths: list[str]) -> Path | None:
    """A name may lack its extension, and macOS stores accents in another form."""
    forms = [
        form for path in paths for form in (path, *(unicodedata.normalize(f, path) for f in ("NFC", "NFD")))
    ]
    candidates = (form + ending for ending in _ENDINGS for form in dict.fromkeys(forms))
    return next((Path(candidate) for candidate in candidates if os.path.isfile(candidate)), None)
