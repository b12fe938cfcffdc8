"""Everything that runs on the robot."""

import os

# onnxruntime's own builds report their use to Microsoft, unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
