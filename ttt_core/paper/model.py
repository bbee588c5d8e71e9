"""Runs the paper's network in the stream."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

import torch
from torch import Tensor

from ttt_core.config import Card
from ttt_core.model import Model, as_bytes, as_tensor
from ttt_core.paper.groups import Plan, Snapshot
from ttt_core.paper.network import PaperNetwork, Thread
from ttt_core.paper.words import Words
from ttt_core.steps import Step, StepResult, Tree, TreePost
from ttt_core.text.read_ahead import ReadAhead


class PaperModel(Model[PaperNetwork]):
    """One of the paper's models. A step needs the whole thread, so its cost grows with the thread.

    It stores post vectors, group outputs and the temporal state, and redoes only what changed.
    """

    def __init__(self, card: Card, words: Words, networks: Mapping[str, PaperNetwork]) -> None:
        super().__init__(card, networks)
        self.words = words

    def context(self, start: int, posts: Sequence[TreePost]) -> set[int]:
        return set(range(start))

    @torch.no_grad()
    def score_from_scratch(self, tree: Tree) -> list[float]:
        network = self._networks[self.weights_for(tree.event)]
        pieces = self.words.pieces([post.text for post in tree.posts])
        parents = [post.parent for post in tree.posts]
        prefixes = (Thread(pieces[:n], parents[:n]) for n in range(1, len(parents) + 1))
        return [network.probabilities(network.represent([t], self.words)).item() for t in prefixes]

    def _step(self, network: PaperNetwork, steps: Sequence[Step], _: ReadAhead) -> list[StepResult]:
        pieces = self.words.pieces([post.text for step in steps for post in step.posts])
        fresh = network.posts(pieces, self.words).split([len(step.posts) for step in steps])
        earlier = [[step.context[number] for number in range(step.start)] for step in steps]
        vectors = [
            torch.cat([self._rows(b"".join(post.state for post in posts)), new])
            for posts, new in zip(earlier, fresh, strict=True)
        ]
        firsts = [0, *accumulate(map(len, vectors))]
        parents = [
            [p.parent for p in (*old, *s.posts)] for old, s in zip(earlier, steps, strict=True)
        ]

        # A thread's stored state is the outputs of its last tree's groups, followed by what the
        # temporal encoder keeps of the closed windows, which we call its past.
        plan, known, pasts = Plan(firsts[-1], network.config.top_down), [], []
        for step, first, tree in zip(steps, firsts, parents, strict=False):
            kept = (
                len(plan.tree(first, tree[: step.start], known=True).outputs) if step.start else 0
            )
            state = self._rows(step.state)
            known.append(state[:kept])
            pasts.append(state[kept:])
        snapshots = [
            [plan.tree(first, tree[:size]) for size in network.window_ends(step.start, step.wanted)]
            for step, first, tree in zip(steps, firsts, parents, strict=False)
        ]
        table = network.encode(plan, torch.cat(vectors + known))
        return [
            self._through_windows(network, table, *of_thread)
            for of_thread in zip(steps, fresh, pasts, snapshots, strict=True)
        ]

    def _through_windows(
        self,
        network: PaperNetwork,
        table: Tensor,
        step: Step,
        vectors: Tensor,
        past: Tensor,
        snapshots: list[Snapshot],
    ) -> StepResult:
        trees, weights = network.pool(table, snapshots)
        sizes = [len(snapshot.posts) for snapshot in snapshots]
        attention: list[float] = []
        probabilities: list[float | None] = []
        for size, tree, of_tree in zip(sizes, trees, weights.split(sizes), strict=True):
            [after], state = network.advance([past], tree[None])
            past = past if size % self.k else after  # Only a closed window changes the past.
            attention += (of_tree[step.start + len(attention) :] * size).tolist()
            probabilities += [None] * (len(attention) - len(probabilities) - 1)
            probabilities.append(network.probabilities(state).item())
        state_rows = torch.cat([table[snapshots[-1].outputs], past])
        return StepResult(
            b"".join(as_bytes(state_rows)), as_bytes(vectors), attention, probabilities
        )

    def _rows(self, stored: bytes) -> Tensor:
        return as_tensor([stored], self.words.device).view(-1, self.card.network.width)
