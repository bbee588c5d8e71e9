"""Keeps each encoder's int8 form in the cache, and derives it when it is missing."""

import hashlib
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import torch
from filelock import FileLock
from onnxruntime import InferenceSession, SessionOptions

from ttt_core.cache import cache_folder, replacing
from ttt_core.config import Encoder
from ttt_core.errors import TttError

RECIPE = Path(__file__).with_name("export.py")
REFUSED = 3  # The export exits with this status once it has printed a message for the user.


def open_session(spec: Encoder) -> InferenceSession:
    key = hashlib.sha256(spec.identity().encode() + RECIPE.read_bytes()).hexdigest()
    file = cache_folder() / "encoders" / f"{key}.onnx"
    # A file that is missing or damaged is derived again. ONNX Runtime's errors have no public type.
    with suppress(Exception):
        return _load(file)
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(file.with_suffix(".lock")):
            with suppress(Exception):
                return _load(file)  # Another process may have made it while we waited.
            with replacing(file) as draft:
                _derive(spec, draft)
    except OSError as error:
        raise TttError(
            f"Cannot write to {file.parent}: {error.strerror}. Set TTT_CACHE to another folder."
        ) from None
    return _load(file)


def _load(file: Path) -> InferenceSession:
    options = SessionOptions()
    options.intra_op_num_threads = 1  # One batch on each core is quicker than a shared batch.
    options.log_severity_level = 3
    if not any(map(torch.cpu.get_capabilities().get, ("avx512_vnni", "avx_vnni"))):
        # Without VNNI, the quickest instructions can overflow, so slower ones are chosen.
        options.add_session_config_entry("session.x64quantprecision", "1")
    slower_when_fused = ["SkipLayerNormFusion"]
    return InferenceSession(
        file, options, ["CPUExecutionProvider"], disabled_optimizers=slower_when_fused
    )


def _derive(spec: Encoder, file: Path) -> None:
    """Run the export in its own process, because it takes a gigabyte that is never given back."""
    command = [sys.executable, "-P", "-m", "ttt_core.text.int8.export", spec.model_dump_json()]
    done = subprocess.run(
        [*command, file], stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode == REFUSED:
        raise TttError(done.stdout.strip())
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] if done.returncode > 0 else "it was killed"
        raise TttError(
            f"Cannot derive the int8 form of {spec.name}: {cause}. TTT_EXACT=true does without it."
        )
