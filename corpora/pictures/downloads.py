"""`--download-pictures`: turns the URLs of a corpus into files in the cache."""

import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from multiprocessing.pool import AsyncResult, ThreadPool

from ...hub.files import cache_folder, digest, write_atomically
from ...inputs.fetching import failed_download, fetch_picture
from ...inputs.posts import Attachment, Source, Unavailable
from ...vision.pictures import PictureError, read_picture
from ..examples import Example

THREADS = 16
POSTS_AHEAD = 128


@dataclass(frozen=True)
class NotDownloaded(Unavailable):
    """A picture that is still at its URL."""

    url: str


class Downloader:
    """Fetches pictures into the cache.

    A failure is remembered for this run, so that its passes agree, and is tried again in the next.
    """

    def __init__(self, allowed_hosts: Collection[str]) -> None:
        self._allowed_hosts, self._folder = allowed_hosts, cache_folder() / "downloads"
        self._failures: dict[str, Unavailable] = {}

    def with_pictures(self, examples: Iterable[Example]) -> Iterator[Example]:
        """The examples in order, while the pictures of later ones are being fetched."""
        pool = ThreadPool(THREADS)  # Its threads are daemons, so Ctrl-C waits for no slow server.
        waiting: deque[tuple[Example, dict[str, AsyncResult[Source]]]] = deque()
        try:
            for example in examples:
                waiting.append((example, self._start(example, pool, waiting)))
                if len(waiting) > POSTS_AHEAD:
                    yield _completed(*waiting.popleft())
            while waiting:
                yield _completed(*waiting.popleft())
        finally:
            pool.terminate()

    def _start(
        self,
        example: Example,
        pool: ThreadPool,
        waiting: Iterable[tuple[Example, dict[str, AsyncResult[Source]]]],
    ) -> dict[str, AsyncResult[Source]]:
        """Posts that share a URL share its download."""
        downloads = {}
        for url in _urls(example):
            started = next((others[url] for _, others in waiting if url in others), None)
            downloads[url] = started or pool.apply_async(self._download, [url])
        return downloads

    def _download(self, url: str) -> Source:
        path = self._folder / _file_name(url)
        if url in self._failures or path.is_file():
            return self._failures.get(url, path)
        content = fetch_picture(url, self._allowed_hosts)
        if isinstance(content, Unavailable):
            return self._failures.setdefault(url, content)
        try:  # Neither a login page nor half a picture may be kept. Without a length, only decoding tells.
            read_picture(content, side=1)
        except PictureError as error:
            return self._failures.setdefault(url, failed_download(url, error))
        write_atomically(path, content)
        return path


def _file_name(url: str) -> str:
    """Unique to the URL, and with enough of it that a message about the file shows which it is."""
    return f"{digest(url)}-{re.sub(r'[^A-Za-z0-9.]+', '_', url)[-60:].rstrip('.')}"


def _urls(example: Example) -> set[str]:
    sources = [picture.source for picture in example.pictures]
    sources += [region.source for picture in example.pictures for region in picture.regions or ()]
    return {source.url for source in sources if isinstance(source, NotDownloaded)}


def _completed(example: Example, downloads: dict[str, AsyncResult[Source]]) -> Example:
    def fetched(source: Source | None) -> Source | None:
        return downloads[source.url].get() if isinstance(source, NotDownloaded) else source

    def completed(picture: Attachment) -> Attachment:
        regions = picture.regions and tuple(
            replace(one, source=fetched(one.source)) for one in picture.regions
        )
        return replace(picture, source=fetched(picture.source), regions=regions)

    return replace(example, pictures=tuple(map(completed, example.pictures))) if downloads else example
