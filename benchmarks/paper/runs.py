"""One model on one held-out event. Results are kept in the cache, so that the whole resumes."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from benchmarks.paper.baselines import BASELINES, run_baseline
from replay.readers import read
from replay.trees import trees
from ttt_core.cache import cache_folder, replacing
from ttt_core.config import PRESETS
from ttt_core.paper.training import PaperRecipe, fit_paper, threads_of
from ttt_core.paper.words import BERT, Words
from ttt_core.steps import Tree

SEED = 0


class Run(NamedTuple):
    name: str
    width: int | None = None
    k: int = 8

    def file(self, event: str) -> Path:
        return cache_folder() / "paper" / f"{self.name}-{self.width}-{self.k}-{event}.npz"


@cache
def labelled(data: Path) -> list[Tree]:
    """The paper uses only threads with a reply."""
    return [tree for tree in trees(read(data)) if len(tree.posts) > 1]


def hold_out(data: Path, device: str, run: Run, event: str) -> None:
    training = [tree for tree in labelled(data) if tree.event != event]
    test = [tree for tree in labelled(data) if tree.event == event]
    vectors = torch.zeros(0)
    if run.name in BASELINES:
        probabilities, size = run_baseline(run.name, training, test, SEED)
    else:
        words, preset = Words(BERT, torch.device(device)), PRESETS[run.name]
        config = preset.resized(run.k, run.width or preset.width)
        network, threads = (
            fit_paper(training, words, config, PaperRecipe(SEED)),
            threads_of(test, words),
        )
        with torch.no_grad():
            batches = (threads[start : start + 16] for start in range(0, len(threads), 16))
            vectors = torch.cat([network.represent(batch, words) for batch in batches])
            probabilities = network.probabilities(vectors).cpu().numpy()
        size = sum(parameter.numel() for parameter in network.parameters())
    labels = [tree.is_rumour for tree in test]
    with replacing(run.file(event)) as draft:
        np.savez(
            draft, labels=labels, probabilities=probabilities, vectors=vectors.cpu(), size=size
        )
    print(f"{run.name}, width {run.width}, k {run.k}, without {event}: done", flush=True)
