"""A trained model: the live network, and one network for each held-out event."""

import hashlib
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from ttt_core.config import Card, primary_language
from ttt_core.steps import Step, StepResult, Tree, TreePost
from ttt_core.text import fingerprint

STORED_FLOAT = np.dtype("<f4")

N = TypeVar("N", bound=nn.Module)


class Model(ABC, Generic[N]):
    def __init__(self, card: Card, networks: Mapping[str, N]) -> None:
        self.card = card
        self.k = card.network.k
        # The card holds the weights' digests, so the version changes with anything that matters.
        self.version = "ttt-" + hashlib.sha256(card.model_dump_json().encode()).hexdigest()[:8]
        self._networks = {f"{self.version}/{name}": network for name, network in networks.items()}
        self._weights_for = lru_cache(1024)(card.weights_for)

    def knows(self, language: str | None) -> bool:
        return not language or primary_language(language) in self.card.reader.languages

    def weights_for(self, event: str | None) -> str:
        return f"{self.version}/{self._weights_for(event).name}"

    def default_threshold(self, weights: str) -> float:
        """Weights of another model, which a worker beside us may run, get our live ones'."""
        own = (w for w in self.card.weights if weights == f"{self.version}/{w.name}")
        return next(own, self.card.weights[0]).fire_at

    def has_seen(self, thread_id: str, source: str, event: str | None) -> bool:
        """Whether the weights that would score this thread were trained on it."""
        network = self._networks[self.weights_for(event)]
        return fingerprint(thread_id, source) in network.get_buffer("trained_on")

    def read_ahead(self, sources: Sequence[str]) -> object:
        return None  # a model need not take the hint

    @abstractmethod
    def context(self, start: int, posts: Sequence[TreePost]) -> set[int]: ...

    @torch.no_grad()
    def step(self, steps: Sequence[Step]) -> list[StepResult]:
        """Advance many threads at once."""
        by_weights: defaultdict[str, list[int]] = defaultdict(list)
        for index, step in enumerate(steps):
            by_weights[step.weights].append(index)
        results: dict[int, StepResult] = {}
        for weights, indices in by_weights.items():
            stepped = self._step(self._networks[weights], [steps[index] for index in indices])
            results.update(zip(indices, stepped, strict=True))
        return [results[index] for index in range(len(steps))]

    @abstractmethod
    def score_from_scratch(self, tree: Tree) -> list[float]:
        """The probability after each post of a whole thread, by the pass that training uses."""

    @abstractmethod
    def _step(self, network: N, steps: Sequence[Step]) -> list[StepResult]: ...


def as_tensor(rows: Iterable[bytes], device: torch.device) -> Tensor:
    return torch.tensor(np.frombuffer(b"".join(rows), STORED_FLOAT), device=device)


def as_bytes(tensor: Tensor) -> list[bytes]:
    return [row.tobytes() for row in tensor.cpu().numpy().astype(STORED_FLOAT)]
