"""The fast path on a CPU: the same encoders, in int8 on ONNX Runtime."""

import os

# Unless this is set before it loads, ONNX Runtime reports its use to its makers.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
