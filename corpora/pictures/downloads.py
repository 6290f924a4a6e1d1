"""`--download-pictures`: turns the URLs of a corpus into files in the cache."""

import hashlib
import os
import uuid
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from ...inputs.fetching import FetchError, fetch
from ...inputs.posts import Attachment, Source, Unavailable
from ...vision.pictures import PictureError, open_image
from ..examples import Example

THREADS = 16
POSTS_AHEAD = 128


@dataclass(frozen=True)
class NotDownloaded(Unavailable):
    url: str


def cache_folder() -> Path:
    from huggingface_hub.constants import HF_HOME

    return Path(os.environ.get("MVPN_CACHE") or Path(HF_HOME) / "mvpn").expanduser() / "downloads"


class Downloader:
    """A failure is remembered for this run, so that its passes agree, and is tried again in the next."""

    def __init__(self, allowed_hosts: Collection[str]) -> None:
        self._allowed_hosts, self._folder = allowed_hosts, cache_folder()
        self._failures: dict[str, Unavailable] = {}

    def with_pictures(self, examples: Iterable[Example]) -> Iterator[Example]:
        """The examples in order, while the pictures of later ones are being fetched."""
        pool = ThreadPoolExecutor(THREADS)
        waiting: deque[tuple[Example, dict[str, Future[Source]]]] = deque()
        try:
            for example in examples:
                waiting.append((example, self._start(example, pool, waiting)))
                if len(waiting) > POSTS_AHEAD:
                    yield _completed(*waiting.popleft())
            while waiting:
                yield _completed(*waiting.popleft())
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _start(
        self,
        example: Example,
        pool: ThreadPoolExecutor,
        waiting: Iterable[tuple[Example, dict[str, Future[Source]]]],
    ) -> dict[str, Future[Source]]:
        """Posts that share a URL share its download."""
        downloads = {}
        for url in _urls(example):
            started = next((others[url] for _, others in waiting if url in others), None)
            downloads[url] = started or pool.submit(self._download, url)
        return downloads

    def _download(self, url: str) -> Source:
        path = self._folder / hashlib.sha256(url.encode(errors="replace")).hexdigest()
        if url in self._failures or path.is_file():
            return self._failures.get(url, path)
        try:
            content = fetch(url, self._allowed_hosts)
            with open_image(content):  # A login page, say, must not be kept in a picture's place.
                pass
        except (FetchError, PictureError) as error:
            reason = f"The picture {url[:300]} could not be downloaded: {str(error).rstrip('.')}."
            return self._failures.setdefault(url, Unavailable(reason))
        self._folder.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(f".{uuid.uuid4().hex}.partial")
        try:
            unfinished.write_bytes(content)
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)
        return path


def _urls(example: Example) -> set[str]:
    sources = [picture.source for picture in example.pictures]
    sources += [region.source for picture in example.pictures for region in picture.regions or ()]
    return {source.url for source in sources if isinstance(source, NotDownloaded)}


def _completed(example: Example, downloads: dict[str, Future[Source]]) -> Example:
    def fetched(source: Source | None) -> Source | None:
        return downloads[source.url].result() if isinstance(source, NotDownloaded) else source

    def completed(picture: Attachment) -> Attachment:
        regions = picture.regions and tuple(
            replace(one, source=fetched(one.source)) for one in picture.regions
        )
        return replace(picture, source=fetched(picture.source), regions=regions)

    return replace(example, pictures=tuple(map(completed, example.pictures))) if downloads else example
