"""Runs our network in the stream."""

from collections.abc import Mapping, Sequence

import torch

from ttt_core.causal.network import Memory, Network
from ttt_core.causal.windows import Layout, Stretch, context_of
from ttt_core.config import Card
from ttt_core.model import Model, as_bytes, as_tensor
from ttt_core.steps import Step, StepResult, Tree, TreePost
from ttt_core.text.read_ahead import ReadAhead
from ttt_core.text.reader import Reader


class CausalModel(Model[Network]):
    """The default model. A step reads only the new posts, and the states of a few before them."""

    def __init__(self, card: Card, reader: Reader, networks: Mapping[str, Network]) -> None:
        super().__init__(card, networks)
        self.reader = reader

    def read_ahead(self) -> ReadAhead:
        return ReadAhead(self.reader.source_encoders)

    def context(self, start: int, posts: Sequence[TreePost]) -> set[int]:
        return context_of(start, [post.parent for post in posts], self.k)

    @torch.no_grad()
    def score_from_scratch(self, tree: Tree) -> list[float]:
        stretch = Stretch(0, [post.parent for post in tree.posts])
        output = self._networks[self.weights_for(tree.event)].whole_threads(
            self.reader.sources([tree.posts[0].text]),
            self.reader.posts([post.text for post in tree.posts]),
            Layout.of([stretch], self.k, self.reader.device),
        )
        return output.logits.sigmoid().tolist()

    def _step(
        self, network: Network, steps: Sequence[Step], read_ahead: ReadAhead
    ) -> list[StepResult]:
        stretches = [
            Stretch(
                step.start,
                [post.parent for post in step.posts],
                {number: post.parent for number, post in step.context.items()},
            )
            for step in steps
        ]
        context = as_tensor(
            (p.state for step in steps for p in step.context.values()), self.reader.device
        )
        texts = [post.text for step in steps for post in step.posts]
        sources = [step.posts[0].text for step in steps if step.start == 0]
        output = network(
            self.reader.posts(texts, read_ahead.encode),
            context.view(-1, network.config.layers, network.config.width),
            Layout.of(stretches, self.k, self.reader.device),
            self._memory(network, steps, self.reader.sources(sources, read_ahead.encode)),
        )

        nodes, attention = as_bytes(output.states), output.attention.tolist()
        probabilities = output.logits.sigmoid().tolist()
        results, end = [], 0
        for step, state in zip(steps, as_bytes(output.memory.pack()), strict=True):
            own = slice(end, end := end + len(step.posts))
            results.append(StepResult(state, nodes[own], attention[own], probabilities[own]))
        return results

    def _memory(self, network: Network, steps: Sequence[Step], sources: torch.Tensor) -> Memory:
        """Each thread's stored memory, or for a new thread one that is begun from its source."""
        fresh = iter(as_bytes(network.begin(sources).pack()))
        packed = as_tensor((s.state if s.start else next(fresh) for s in steps), self.reader.device)
        return Memory.unpack(packed.view(len(steps), -1))
