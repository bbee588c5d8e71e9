"""Keeps each encoder's int8 form in the cache, and derives it when it is missing."""

import hashlib
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import torch
from filelock import FileLock
from onnxruntime import InferenceSession, SessionOptions
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from ttt_core.cache import cache_folder, replacing
from ttt_core.config import Encoder
from ttt_core.errors import TttError

RECIPE = Path(__file__).with_name("export.py")
REFUSED = 3  # the export's exit status once it has printed a message for the user
UNUSABLE = errors.NoSuchFile, errors.InvalidProtobuf, errors.InvalidArgument, errors.Fail


def open_session(spec: Encoder) -> InferenceSession:
    key = hashlib.sha256(spec.identity().encode() + RECIPE.read_bytes()).hexdigest()
    file = cache_folder() / "encoders" / f"{key}.onnx"
    with suppress(*UNUSABLE):
        return _load(file)
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(file.with_suffix(".lock")):
            with suppress(*UNUSABLE):
                return _load(file)  # a worker beside us has just made it
            with replacing(file) as draft:
                _derive(spec, draft)
    except OSError as error:
        raise TttError(
            f"Cannot write to {file.parent}: {error.strerror}. Set TTT_CACHE to another folder."
        ) from None
    return _load(file)


def _load(file: Path) -> InferenceSession:
    options = SessionOptions()
    options.intra_op_num_threads = 1  # a batch to a core scales better than a shared one
    options.log_severity_level = 3
    if not any(map(torch.cpu.get_capabilities().get, ("avx512_vnni", "avx_vnni"))):
        options.add_session_config_entry("session.x64quantprecision", "1")  # or sums overflow
    slower_when_fused = ["SkipLayerNormFusion"]
    return InferenceSession(
        file, options, ["CPUExecutionProvider"], disabled_optimizers=slower_when_fused
    )


def _derive(spec: Encoder, file: Path) -> None:
    """In a process of its own, since it takes a gigabyte that a worker would never give back."""
    command = [sys.executable, "-P", "-m", "ttt_core.int8.export", spec.model_dump_json()]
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
