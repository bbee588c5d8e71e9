"""The fast path, as derived from the real encoders."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest
import torch

from replay.readers import read
from tests.servers import ROOT
from ttt_core.config import Encoder
from ttt_core.encoder import PretrainedEncoder
from ttt_core.errors import TttError
from ttt_core.int8.encoder import Int8Encoder

TINY = Encoder(name="sentence-transformers/all-MiniLM-L6-v2", layers=(1,))
ODD = ["", "a <pad> in the text", "long " * 5000, "🔥" * 40, "橋が落ちた"]


@pytest.fixture(scope="module")
def texts():
    return [post.text for post in read(ROOT / "replay/story.jsonl")][:40] + ODD


@pytest.mark.parametrize("seed", range(3))
def test_a_vector_depends_on_neither_its_batch_nor_reading_ahead(fast_model, texts, seed):
    dice, reader = Random(seed), fast_model.reader
    chosen = dice.choices(texts, k=30) + ODD
    alone = torch.cat([reader.sources([text]) for text in chosen])
    hints = [fast_model.read_ahead(dice.sample(texts, 20)) for _ in range(1 + seed)]
    del hints[::2]
    assert torch.allclose(reader.sources(chosen), alone, atol=1e-5)


def test_hints_that_nobody_follows_up_are_dropped(fast_model):
    encoder = fast_model.reader._strong[0]
    hint = encoder.read_ahead([f"{n} " * 90 for n in range(300)])
    unwanted = [batch.future for batch in hint.values()]
    assert encoder.read_ahead(["0 " * 90])["0 " * 90] is hint["0 " * 90]
    del hint
    assert any(future.cancelled() for future in unwanted)
    assert not encoder._begun


def test_with_one_core_the_caller_reads_everything_itself(fast_model, texts, monkeypatch):
    with ThreadPoolExecutor(2) as others:
        monkeypatch.setattr("ttt_core.int8.encoder._other_cores", lambda: others)
        shared = fast_model.reader.sources(texts)
    monkeypatch.setattr("ttt_core.int8.encoder._other_cores", lambda: None)
    assert torch.equal(fast_model.reader.sources(texts), shared)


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
