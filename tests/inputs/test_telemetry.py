"""ONNX Runtime keeps a device id and its events in the user's home, unless its telemetry is off."""

import os
import subprocess
import sys

import pytest

from mvpn.inputs.telemetry import SWITCH, switch_off_telemetry

# What loads OCR, in the package and in a saved model's own code.
OPENINGS = {"package": "import mvpn", "remote code": "import model.processing_mvpn"}


@pytest.mark.parametrize("route", OPENINGS)
def test_onnx_runtime_leaves_nothing_in_the_home(route, trained, tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "model").symlink_to(trained)
    script = f"{OPENINGS[route]}; import onnxruntime, os; print(os.environ['{SWITCH}'])"
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_"))}
    environment = inherited | {"HOME": str(tmp_path / "home")}
    done = subprocess.run([sys.executable, "-Bc", script], cwd=tmp_path, env=environment, capture_output=True)
    assert done.stdout.split() == [b"1"], done.stderr
    assert not list((tmp_path / "home").iterdir())


def test_the_users_own_choice_stays(monkeypatch):
    monkeypatch.setenv(SWITCH, "0")
    switch_off_telemetry()
    assert os.environ[SWITCH] == "0"
