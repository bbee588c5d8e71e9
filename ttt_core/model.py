"""What our model and the paper's have in common, and all that the stream knows of either."""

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
from ttt_core.text.cleaning import fingerprint
from ttt_core.text.read_ahead import ReadAhead

STORED_FLOAT = np.dtype("<f4")

N = TypeVar("N", bound=nn.Module)


class Model(ABC, Generic[N]):
    """A trained model: the live network, and one network for each held-out event.

    It keeps no thread's state, so any number of Detectors can share one.
    """

    def __init__(self, card: Card, networks: Mapping[str, N]) -> None:
        self.card = card
        self.k = card.network.k  # Posts in a window.
        # The card holds the weights' digests, so the version changes with anything that matters.
        self.version = "ttt-" + hashlib.sha256(card.model_dump_json().encode()).hexdigest()[:8]
        self._networks = {f"{self.version}/{name}": network for name, network in networks.items()}
        self._weights_for = lru_cache(1024)(card.weights_for)

    def knows(self, language: str | None) -> bool:
        """Whether it was trained on this language. A missing language is taken on trust."""
        return not language or primary_language(language) in self.card.reader.languages

    def weights_for(self, event: str | None) -> str:
        """The full name of an event's weights: the live ones, unless they were trained on it."""
        return f"{self.version}/{self._weights_for(event).name}"

    def default_threshold(self, weights: str) -> float:
        """The risk at which these weights' scores alert by default.

        Another worker may be running another model. Its weights get our live weights' threshold.
        """
        own = (w for w in self.card.weights if weights == f"{self.version}/{w.name}")
        return next(own, self.card.weights[0]).fire_at

    def has_seen(self, thread_id: str, source: str, event: str | None) -> bool:
        """Whether the weights that would score this thread were trained on it."""
        network = self._networks[self.weights_for(event)]
        return fingerprint(thread_id, source) in network.get_buffer("trained_on")

    def read_ahead(self) -> ReadAhead:
        """A new ReadAhead to pass to `step`. This one has no encoder, and so does nothing."""
        return ReadAhead()

    @abstractmethod
    def context(self, start: int, posts: Sequence[TreePost]) -> set[int]:
        """The numbers of the earlier posts that a step over `posts` needs."""

    @torch.no_grad()
    def step(self, steps: Sequence[Step], read_ahead: ReadAhead) -> list[StepResult]:
        """Advance many threads at once."""
        by_weights: defaultdict[str, list[int]] = defaultdict(list)
        for index, step in enumerate(steps):
            by_weights[step.weights].append(index)
        results: dict[int, StepResult] = {}
        for weights, indices in by_weights.items():
            own = [steps[index] for index in indices]
            stepped = self._step(self._networks[weights], own, read_ahead)
            results.update(zip(indices, stepped, strict=True))
        return [results[index] for index in range(len(steps))]

    @abstractmethod
    def score_from_scratch(self, tree: Tree) -> list[float]:
        """The probability after each post of a whole thread, by the pass that training uses."""

    @abstractmethod
    def _step(
        self, network: N, steps: Sequence[Step], read_ahead: ReadAhead
    ) -> list[StepResult]: ...


def as_tensor(rows: Iterable[bytes], device: torch.device) -> Tensor:
    """Stored states, joined end to end as one flat tensor."""
    return torch.tensor(np.frombuffer(b"".join(rows), STORED_FLOAT), device=device)


def as_bytes(tensor: Tensor) -> list[bytes]:
    """Each row of a tensor in the form in which states are stored."""
    return [row.tobytes() for row in tensor.cpu().numpy().astype(STORED_FLOAT)]
