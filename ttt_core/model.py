"""A trained model: the shared reader, the live network, and one network per held-out event."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from ttt_core.config import Card
from ttt_core.network import Memory, Network
from ttt_core.reader import Reader
from ttt_core.steps import Step, StepResult, Tree, TreePost
from ttt_core.text import fingerprint
from ttt_core.windows import Layout, Stretch, context_of

STORED_FLOAT = np.dtype("<f4")


class Model:
    def __init__(self, card: Card, reader: Reader, networks: Mapping[str, Network]) -> None:
        self.card = card
        self.reader = reader
        self.k = card.network.k
        # The card holds the weights' digests, so the version changes with anything that matters.
        self.version = "ttt-" + hashlib.sha256(card.model_dump_json().encode()).hexdigest()[:8]
        self._networks = {f"{self.version}/{name}": network for name, network in networks.items()}
        self._weights_for = lru_cache(1024)(card.weights_for)

    def knows(self, language: str | None) -> bool:
        return not language or language.casefold().split("-")[0] in self.card.reader.languages

    def weights_for(self, event: str | None) -> str:
        return f"{self.version}/{self._weights_for(event).name}"

    def default_threshold(self, weights: str) -> float:
        """Weights of another model, which a worker beside us may run, get our live ones'."""
        own = (w for w in self.card.weights if weights == f"{self.version}/{w.name}")
        return next(own, self.card.weights[0]).fire_at

    def has_seen(self, thread_id: str, source: str, event: str | None) -> bool:
        """Whether the weights that would score this thread were trained on it."""
        return fingerprint(thread_id, source) in self._networks[self.weights_for(event)].trained_on

    def context(self, start: int, posts: Sequence[TreePost]) -> set[int]:
        return context_of(start, [post.parent for post in posts], self.k)

    @torch.no_grad()
    def step(self, steps: Sequence[Step]) -> list[StepResult]:
        """Advance many threads at once. Only their new posts are read."""
        by_weights: defaultdict[str, list[int]] = defaultdict(list)
        for index, step in enumerate(steps):
            by_weights[step.weights].append(index)
        results: dict[int, StepResult] = {}
        for weights, indices in by_weights.items():
            stepped = self._step(self._networks[weights], [steps[index] for index in indices])
            results.update(zip(indices, stepped, strict=True))
        return [results[index] for index in range(len(steps))]

    @torch.no_grad()
    def score_from_scratch(self, tree: Tree) -> list[float]:
        """The probability after each post of a whole thread, by the pass that training uses."""
        stretch = Stretch(0, [post.parent for post in tree.posts])
        output = self._networks[self.weights_for(tree.event)].whole_threads(
            self.reader.sources([tree.posts[0].text]),
            self.reader.posts([post.text for post in tree.posts]),
            Layout.of([stretch], self.k, self.reader.device),
        )
        return output.logits.sigmoid().tolist()

    def _step(self, network: Network, steps: Sequence[Step]) -> list[StepResult]:
        stretches = [
            Stretch(
                step.start,
                [post.parent for post in step.posts],
                {number: post.parent for number, post in step.context.items()},
            )
            for step in steps
        ]
        context = self._tensor(post.state for step in steps for post in step.context.values())
        output = network(
            self.reader.posts([post.text for step in steps for post in step.posts]),
            context.view(-1, network.config.layers, network.config.width),
            Layout.of(stretches, self.k, self.reader.device),
            self._memory(network, steps),
        )

        nodes, attention = _rows(output.states), output.attention.tolist()
        probabilities = output.logits.sigmoid().tolist()
        results, end = [], 0
        for step, state in zip(steps, _rows(output.memory.pack()), strict=True):
            own = slice(end, end := end + len(step.posts))
            results.append(StepResult(state, nodes[own], attention[own], probabilities[own]))
        return results

    def _memory(self, network: Network, steps: Sequence[Step]) -> Memory:
        sources = self.reader.sources([step.posts[0].text for step in steps if step.start == 0])
        fresh = iter(_rows(network.begin(sources).pack()))
        packed = self._tensor(step.state if step.start else next(fresh) for step in steps)
        return Memory.unpack(packed.view(len(steps), -1))

    def _tensor(self, rows: Iterable[bytes]) -> Tensor:
        return torch.tensor(np.frombuffer(b"".join(rows), STORED_FLOAT), device=self.reader.device)


def _rows(tensor: Tensor) -> list[bytes]:
    return [row.tobytes() for row in tensor.cpu().numpy().astype(STORED_FLOAT)]
