"""Writes a benchmark's figures to benchmarks/results/, with the hardware that gave them."""

import json
import os
import platform
import re
from pathlib import Path
from typing import Any

RESULTS = Path(__file__).parent / "results"


def save(name: str, figures: dict[str, Any], with_hardware: bool = True) -> None:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    hardware = f"{os.cpu_count()} cores, {model[1] if model else platform.processor()}"
    text = json.dumps({"hardware": hardware, **figures} if with_hardware else figures, indent=1)
    (RESULTS / f"{name}.json").write_text(text + "\n")
    print(f"Wrote {RESULTS / name}.json")
