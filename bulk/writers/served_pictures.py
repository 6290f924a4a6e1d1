"""Pictures as Label Studio's local files: where it must look for them, and copies of those it cannot show."""

import io
import os
from pathlib import Path
from urllib.parse import quote

from PIL import ExifTags

from ...corpora.pictures.files import picture_name
from ...hub.files import write_atomically
from ...vision.pictures import PictureError, open_image, read_picture

BROWSER_FORMATS = {"JPEG", "MPO", "PNG", "GIF", "WEBP", "BMP", "AVIF"}
COPY_SIDE, COPY_QUALITY = 2048, 90


class ServedPictures:
    """Every picture is first observed. Only then are `root`, `folders` and the addresses settled."""

    def __init__(self, tasks: Path) -> None:
        self.home = tasks.parent.resolve()
        self._copies = self.home / f"{tasks.name}.pictures"
        self._originals: Path | None = None  # The folder that holds all those that are served as they are.
        self._has_copies = False

    def observe(self, source: Path | bytes) -> None:
        if isinstance(source, Path) and not self._needs_copy(source):
            folder = Path(os.path.abspath(source)).parent
            self._originals = Path(os.path.commonpath([folder, self._originals or folder]))
        else:
            self._has_copies = True

    @property
    def folders(self) -> list[Path]:
        """Those to add as storage."""
        return [*filter(None, [self._originals]), *([self._copies] if self._has_copies else [])]

    @property
    def root(self) -> Path:
        """Label Studio serves only from folders that lie below its document root."""
        if all(self.home in folder.parents for folder in self.folders):
            return self.home
        return Path(os.path.commonpath([folder.parent for folder in self.folders]))

    def file(self, source: Path | bytes) -> Path:
        """The file to show: the picture's own, or a copy, which is written now."""
        if isinstance(source, Path) and not self._needs_copy(source):
            return Path(os.path.abspath(source))
        content, kind = source if isinstance(source, bytes) else source.read_bytes(), _format_of(source)
        name = picture_name(content)
        if kind not in (*BROWSER_FORMATS, None):
            content, kind = _as_jpeg(content), "JPEG"
        path = self._copies / f"{name}.{(kind or 'broken').lower()}"
        write_atomically(path, content)
        return path

    def address(self, file: Path) -> str:
        return f"/data/local-files/?d={quote(os.fsencode(file.relative_to(self.root).as_posix()))}"

    def _needs_copy(self, path: Path) -> bool:
        """On Windows, one root cannot hold two drives."""
        kind = _format_of(path)
        is_on_another_drive = Path(os.path.abspath(path)).drive != self.home.drive
        return kind is not None and (kind not in BROWSER_FORMATS or is_on_another_drive)


def _format_of(source: Path | bytes) -> str | None:
    """`None` for a picture that is missing or broken."""
    try:
        with open_image(source) as image:
            # Browsers show these as they are stored, and boxes refer to the upright picture.
            is_sideways = image.format == "WEBP" and image.getexif().get(ExifTags.Base.Orientation, 1) != 1
            return "turned WEBP" if is_sideways else image.format
    except PictureError:
        return None


def _as_jpeg(content: bytes) -> bytes:
    """A picture that does not decode stays as it is. The run counts it as broken."""
    try:
        image = read_picture(content, COPY_SIDE).image
    except PictureError:
        return content
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=COPY_QUALITY)
    return jpeg.getvalue()
