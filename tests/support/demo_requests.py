"""What the tests of the demo and of its Space both need to reach a page."""

import io
import json
import socket
import urllib.error
import urllib.request

from support import tiny


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return spare.getsockname()[1]


def png(kind="PER"):
    buffer = io.BytesIO()
    tiny.picture(kind).save(buffer, "PNG")
    return buffer.getvalue()


def fetch(url, body=None):
    """The status and the text of an answer."""
    request = urllib.request.Request(url, body and json.dumps(body).encode())
    try:
        response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
    except urllib.error.HTTPError as error:
        response = error
    return response.status, response.read().decode()
