"""Fetches one URL that a stranger may have written: from public addresses only, and within limits."""

import socket
import ssl
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from http.client import HTTPConnection, HTTPException, HTTPResponse
from ipaddress import IPv4Address, IPv6Network, ip_address
from urllib.parse import quote, urljoin, urlsplit

from .posts import Unavailable

MAX_BYTES = 100_000_000
MAX_SECONDS = 30.0
MAX_REDIRECTS = 5
_CONNECT_SECONDS = 10.0  # For each of a host's addresses.
_PORTS = {"http": 80, "https": 443}
_REDIRECTS = (301, 302, 303, 307, 308)
_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")


class FetchError(Exception):
    """Why a URL gave no content."""


def is_public(address: str) -> bool:
    """Whether an IP address is on the open internet. One that wraps an IPv4 address is judged by that."""
    ip = ip_address(address)
    if isinstance(ip, IPv4Address):
        return ip.is_global and not ip.is_multicast
    translated = IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 else None
    if wrapped := ip.ipv4_mapped or ip.sixtofour or translated:
        return is_public(str(wrapped))
    return ip in _GLOBAL_UNICAST and ip.is_global


def fetch_picture(url: str, allowed_hosts: Collection[str]) -> bytes | Unavailable:
    """The one way that a URL is opened, for calls and for files."""
    try:
        return _fetch(url, {host.strip().strip("[]").lower() for host in allowed_hosts})
    except FetchError as error:
        return failed_download(url, error)


def failed_download(url: str, cause: Exception) -> Unavailable:
    return Unavailable(f"The picture {url[:300]} could not be downloaded: {str(cause).rstrip('.')}.")


def _fetch(url: str, allowed_hosts: Collection[str]) -> bytes:
    """The content at `url`. Each redirect is checked as the first address is."""
    deadline = time.monotonic() + MAX_SECONDS
    try:
        for _ in range(MAX_REDIRECTS + 1):
            with _response(url, allowed_hosts, deadline) as response:
                target = response.getheader("Location")
                if response.status not in _REDIRECTS or not target:
                    return _content(response, deadline)
            url = urljoin(url, target)
    except (OSError, HTTPException, ValueError) as error:
        _check_time(deadline)
        raise FetchError(str(error) or type(error).__name__) from None
    raise FetchError(f"it redirects more than {MAX_REDIRECTS} times")


@contextmanager
def _response(url: str, allowed_hosts: Collection[str], deadline: float) -> Iterator[HTTPResponse]:
    parts = urlsplit(url)
    if parts.scheme not in _PORTS or not parts.hostname:
        raise FetchError("only http and https URLs are fetched")
    host, port = parts.hostname, parts.port or _PORTS[parts.scheme]
    target = quote(
        (parts.path or "/") + (f"?{parts.query}" if parts.query else ""), safe="%/?=&:@!$'()*+,;~[]"
    )
    headers = {"Host": parts.netloc.rpartition("@")[2].encode("idna").decode(), "User-Agent": "mvpn"}
    with _connect(host, port, host in allowed_hosts, deadline) as plain, _cut_at(deadline, plain):
        is_secure = parts.scheme == "https"
        with closing(HTTPConnection(host, port)) as connection:
            connection.sock = _tls().wrap_socket(plain, server_hostname=host) if is_secure else plain
            connection.request("GET", target, headers=headers)
            with connection.getresponse() as response:
                yield response


def _connect(host: str, port: int, is_allowed: bool, deadline: float) -> socket.socket:
    """Connect to an address that was checked. Asking for the name again could give another."""
    addresses = [str(answer[4][0]) for answer in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    if not is_allowed and not all(map(is_public, addresses)):
        raise FetchError(
            f"{host} is not a public address. To allow it, pass --allow-host {host} or allow_hosts=[{host!r}]"
        )
    failure = OSError(f"{host} has no address")
    for address in addresses:
        _check_time(deadline)
        try:
            connected = socket.create_connection(
                (address, port), min(_CONNECT_SECONDS, deadline - time.monotonic())
            )
        except OSError as error:
            failure = error
        else:
            connected.settimeout(MAX_SECONDS)
            return connected
    raise failure


@contextmanager
def _cut_at(deadline: float, connected: socket.socket) -> Iterator[None]:
    """A socket's timeout is for each read, so a server that drips bytes would never meet it."""

    def cut() -> None:
        with suppress(OSError):
            handle.shutdown(socket.SHUT_RDWR)

    with connected.dup() as handle:
        timer = threading.Timer(deadline - time.monotonic(), cut)
        timer.daemon = True  # Ctrl-C must not wait for it.
        timer.start()
        try:
            yield
        finally:
            timer.cancel()


def _content(response: HTTPResponse, deadline: float) -> bytes:
    if response.status != 200:
        raise FetchError(f"the server answered {response.status} {response.reason[:60]}")
    too_large = FetchError(f"it is past the limit of {MAX_BYTES:,} bytes")
    if (response.length or 0) > MAX_BYTES:
        raise too_large
    content = bytearray()
    while block := response.read(1 << 16):
        content += block
        if len(content) > MAX_BYTES:
            raise too_large
    _check_time(deadline)
    if response.length:  # What the server announced and did not send.
        raise FetchError("the connection ended early")
    return bytes(content)


def _check_time(deadline: float) -> None:
    if time.monotonic() >= deadline:
        raise FetchError(f"it took more than {MAX_SECONDS:g} seconds")


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()
