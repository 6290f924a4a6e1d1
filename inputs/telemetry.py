"""Keeps ONNX Runtime, whose official builds report to Microsoft by default, from sending anything."""

import os
import sys

SWITCH = "ORT_DISABLE_TELEMETRY"


def switch_off_telemetry() -> None:
    """Call this before anything imports onnxruntime. A value that the user has set stays."""
    if SWITCH in os.environ:
        return
    os.environ[SWITCH] = "1"
    if started := sys.modules.get("onnxruntime"):  # It reads the variable only as it starts.
        started.disable_telemetry_events()
