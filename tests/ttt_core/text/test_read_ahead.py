import threading
from random import Random

import pytest
import torch

from replay.readers import read
from tests.servers import ROOT
from ttt_core.text.encoder import Batch, TextEncoder
from ttt_core.text.read_ahead import ReadAhead


class GatedEncoder(TextEncoder):
    """Encodes one number to a batch, and notes each. The pool's threads wait at a gate first."""

    width, device, uses_one_core = 1, torch.device("cpu"), True

    def __init__(self):
        self.ran, self.pool_is_busy, self.gate = [], threading.Event(), threading.Event()

    def batches(self, texts):
        return (Batch([text], lambda text=text: self.run(text)) for text in texts)

    def run(self, text):
        if threading.current_thread() is not threading.main_thread():
            self.pool_is_busy.set()
            assert self.gate.wait(30)
        self.ran.append(text)
        return torch.tensor([[float(text)]])


@pytest.fixture(autouse=True)
def two_cores():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize("cores", [1, 2, 4])
def test_a_vector_is_the_same_whatever_was_expected(fast_model, cores):
    texts = [post.text for post in read(ROOT / "replay/story.jsonl")] + ["", "long " * 5000]
    dice, reader = Random(cores), fast_model.reader
    torch.set_num_threads(cores)
    with fast_model.read_ahead() as ahead:
        for _ in range(3):
            ahead.expect(dice.sample(texts, 20), dice.sample(texts, 20))
            chosen = dice.choices(texts, k=30)
            assert torch.allclose(
                reader.sources(chosen, ahead.encode), reader.sources(chosen), atol=1e-5
            )


def test_an_expected_text_is_encoded_once_and_a_forgotten_one_never():
    encoder = GatedEncoder()
    with ReadAhead([encoder]) as ahead:
        ahead.expect(["1", "2"], ["3", "4"])
        assert encoder.pool_is_busy.wait(30)
        ahead.expect(["1", "3"], [])
        assert ahead.encode(encoder, ["3", "5", "3"]).flatten().tolist() == [3, 5, 3]
        encoder.gate.set()
        assert ahead.encode(encoder, ["1", "3"]).flatten().tolist() == [1, 3]
    assert sorted(encoder.ran) == ["1", "3", "5"]


def test_closing_drops_the_work_and_puts_everything_back():
    encoder, threads = GatedEncoder(), threading.active_count()
    ahead = ReadAhead([encoder])
    with pytest.raises(KeyboardInterrupt), ahead:
        ahead.expect(["1", "2", "3"], [])
        assert encoder.pool_is_busy.wait(30)
        assert torch.get_num_threads() == 1
        (opener := threading.Timer(0.5, encoder.gate.set)).start()
        raise KeyboardInterrupt
    opener.join()
    assert (encoder.ran, torch.get_num_threads()) == (["1"], 2)
    assert threading.active_count() <= threads
    with ahead:
        assert ahead.encode(encoder, ["2"]).item() == 2


def test_two_that_overlap_leave_torch_as_it_was():
    first, second = (ReadAhead([GatedEncoder()]).__enter__() for _ in range(2))
    first.__exit__()
    assert torch.get_num_threads() == 1
    second.__exit__()
    assert torch.get_num_threads() == 2
