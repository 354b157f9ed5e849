"""The parts of speed.py. Importing this switches off the peers' telemetry, here and in child processes."""

import os
import sys

os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1", DO_NOT_TRACK="1")
# OpenVINO and NNCF fall back on stubs when this import fails.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
