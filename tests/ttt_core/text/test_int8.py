"""The fast path, as derived from the real encoders."""

import os
import subprocess
import sys

import pytest
import torch

from replay.readers import read
from tests.servers import ROOT
from ttt_core.config import Encoder
from ttt_core.errors import TttError
from ttt_core.text.int8.encoder import Int8Encoder
from ttt_core.text.pretrained import PretrainedEncoder

TINY = Encoder(name="sentence-transformers/all-MiniLM-L6-v2", layers=(1,))
ODD = ["", "a <pad> in the text", "long " * 5000, "🔥" * 40, "橋が落ちた"]


@pytest.fixture(scope="module")
def texts():
    return [post.text for post in read(ROOT / "replay/story.jsonl")][:40] + ODD


def test_a_vector_does_not_depend_on_its_batch(fast_model, texts):
    alone = torch.cat([fast_model.reader.sources([text]) for text in texts])
    assert torch.allclose(fast_model.reader.sources(texts), alone, atol=1e-5)


def test_vectors_are_near_those_of_full_precision(model, fast_model, texts):
    exact = model.reader.sources(texts)
    error = (fast_model.reader.sources(texts) - exact).norm(dim=1)
    assert 0 < (error / (exact - exact.mean(0)).norm(dim=1)).max() < 0.25


def test_a_warm_start_loads_no_transformers_and_leaves_no_telemetry(fast_model, tmp_path):
    program = (
        "import sys; from ttt_core.files import load_model; "
        "load_model().reader.sources(['a']); assert 'transformers' not in sys.modules"
    )
    # ONNX Runtime keeps quiet by itself where it sees the marks of a CI machine.
    kept = {name: os.environ[name] for name in ("TTT_CACHE", "PATH")}
    subprocess.run([sys.executable, "-c", program], env=kept | {"HOME": str(tmp_path)}, check=True)
    assert not list(tmp_path.rglob("*"))


def test_a_damaged_file_in_the_cache_is_derived_again(tmp_path, monkeypatch):
    monkeypatch.setenv("TTT_CACHE", str(tmp_path))
    table = TINY.model_copy(update={"layers": (0,)})
    Int8Encoder(table, 32)
    [file] = tmp_path.rglob("*.onnx")
    file.write_bytes(file.read_bytes()[:1000])
    exact = PretrainedEncoder(table, 32, torch.device("cpu"))
    assert torch.allclose(Int8Encoder(table, 32)(ODD), exact(ODD), atol=1e-4)


def test_an_encoder_that_cannot_be_loaded_is_explained(tmp_path):
    with pytest.raises(TttError, match=r"^Cannot load the encoder .* safetensors weights\.$"):
        Int8Encoder(Encoder(name=str(tmp_path), layers=(1,)), 32)


def test_a_cache_that_cannot_be_written_is_explained(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TTT_CACHE", str(tmp_path / "file"))
    with pytest.raises(TttError, match="Set TTT_CACHE"):
        Int8Encoder(TINY, 32)
