"""Each system in a process of its own, so that its peak memory is its own. Loading is not timed."""

import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

import ttt
from replay.recording import Recording
from replay.trees import trees
from stream.alerter.alerter import Alerter
from stream.detector.detector import Detector
from stream.messages import Post
from stream.settings import Settings
from ttt.cli.loading import load_stages
from ttt_core.config import PRESETS, Card, Encoder, Weights
from ttt_core.paper.model import PaperModel
from ttt_core.paper.network import PaperNetwork, Thread
from ttt_core.paper.training import threads_of
from ttt_core.paper.words import BERT, Words
from ttt_core.text.pretrained import PretrainedEncoder

CPU, K, BATCH = torch.device("cpu"), 8, 32
Job = Callable[[list[Post]], object]


def _replaying(detector: Detector, alerter: Alerter) -> Job:
    def job(posts: list[Post]) -> None:
        pipeline = ttt.Pipeline(stages=(detector, alerter))
        pipeline.play(posts, lambda batch, outputs: None)
        pipeline.flush()

    return job


def _window_ends(posts: int) -> list[int]:
    return [*range(K, posts, K), posts]


def embedded() -> Job:
    return _replaying(*load_stages(Settings(), quiet=True))


def embedded_in_full_precision() -> Job:
    return _replaying(*load_stages(Settings(exact=True), quiet=True))


def paper_keeping_state() -> Job:
    """The paper's network in our Detector, with random weights and no deadlines."""
    live = Weights(name="live", events=(), threads=0, fire_at=1)
    config = PRESETS["ttt-g-td"]
    card = Card(
        reader=BERT, network=config, source_width=768, post_width=768, weights=(live,), seed=0
    )
    model = PaperModel(card, Words(BERT, CPU), {"live": PaperNetwork(config, 768).eval()})
    never = 10.0**9
    return _replaying(Detector(model, never, 2 * never), Alerter(lambda _: 1))


def paper_afresh() -> Job:
    words, network = Words(BERT, CPU), PaperNetwork(PRESETS["ttt-g-td"], 768).eval()

    def job(posts: list[Post]) -> None:
        threads = threads_of(trees(Recording(posts)), words)
        due = [
            Thread(t.pieces[:n], t.parents[:n])
            for t in threads
            for n in _window_ends(len(t.parents))
        ]
        for start in range(0, len(due), BATCH):
            network.represent(due[start : start + BATCH], words)

    return job


def bert_on_joined_text() -> Job:
    bert = PretrainedEncoder(Encoder(name=BERT.source_encoders[0].name, layers=(12,)), 512, CPU)

    def job(posts: list[Post]) -> None:
        whole = trees(Recording(posts))
        bert(
            [
                " ".join(p.text for p in t.posts[:n])
                for t in whole
                for n in _window_ends(len(t.posts))
            ]
        )

    return job


@torch.no_grad()
def measure(system: Callable[[], Job], posts: list[Post], warm_up: list[Post]) -> dict[str, Any]:
    job = system()
    job(warm_up)
    began = time.perf_counter()
    job(posts)
    return {
        "posts_per_second": round(len(posts) / (time.perf_counter() - began)),
        "peak_mb": peak_megabytes("self"),
    }


def peak_megabytes(process: int | str) -> int:
    return (
        int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0]) // 1024
    )
