import base64
import json
import subprocess
import sys

import pytest
from support.demo_requests import fetch, free_port, png

from mvpn.serving.demo.space import publish_space

SPACE_RUNNER = """
import runpy, sys, gradio
sys.modules["mvpn"] = None
gradio.Blocks.block_thread = lambda self: (print("serving", flush=True), sys.stdin.read())
runpy.run_path("app.py")
"""


def test_a_space_runs_without_mvpn(cli, hub, trained, tmp_path, monkeypatch):
    cli("push", trained, "user/model")
    publish_space("user/model", "user/page")
    for name, content in hub.repos["user/page"].items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    assert "scikit-image" in (tmp_path / "requirements.txt").read_text().splitlines()
    monkeypatch.setenv("GRADIO_SERVER_PORT", str(port := free_port()))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", SPACE_RUNNER], cwd=tmp_path, **pipes) as space:
        assert "serving\n" in space.stdout
        assert "<bdi>user/model</bdi>" in fetch(f"http://127.0.0.1:{port}/")[1]
        post = {"text": "we saw Ana", "pictures": [{"image": base64.b64encode(png("LOC")).decode()}]}
        assert "<bdi>LOC</bdi>" in fetch(f"http://127.0.0.1:{port}/tag", post)[1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 1}, "older than"),
        ({"onnx": "int8"}, "not an export"),
        ({"model_type": "bert"}, "no MVPN model"),
    ],
)
def test_a_space_is_refused_where_the_models_code_cannot_run_it(hub, trained, change, message):
    config = json.loads((trained / "config.json").read_text()) | change
    hub.repos["user/model"] = {"config.json": json.dumps(config).encode()}
    with pytest.raises(ValueError, match=message):
        publish_space("user/model", "user/page")
    assert "user/page" not in hub.repos
