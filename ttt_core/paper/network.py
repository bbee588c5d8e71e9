"""The paper's network.

word pieces ─► token encoder ─► max ─► groups ─► attention pool ─► GRU or Transformer ─► head
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ttt_core.config import PaperConfig
from ttt_core.paper.groups import CHILD, Plan, Snapshot
from ttt_core.paper.layers import Layer, Sets
from ttt_core.paper.words import Words

INITIAL_SPREAD = 0.02  # This is the spread that BERT starts with.


class Thread(NamedTuple):
    """A thread as the network takes it: each post's word pieces, and its parent's number."""

    pieces: Sequence[Sequence[int]]
    parents: Sequence[int]


class PaperNetwork(nn.Module):
    """One set of weights for any of the paper's five models. Its config says which."""

    trained_on: Tensor

    def __init__(self, config: PaperConfig, word_width: int, threads: int = 0) -> None:
        super().__init__()
        self.config = config
        width = config.width
        self.tokens = Layer(config)
        self.groups = nn.ModuleList(Layer(config) for _ in range(config.layers))
        self.attend = nn.Linear(width, 1, bias=False)
        self.head = nn.Linear(width, 2)
        if config.temporal == "transformer":
            self.windows = Layer(config)
        for linear in (module for module in self.modules() if isinstance(module, nn.Linear)):
            nn.init.normal_(linear.weight, std=INITIAL_SPREAD)
        if config.temporal == "gru":
            self.gru = nn.GRUCell(width, width)
        self.shrink = nn.Identity() if width == word_width else nn.Linear(word_width, width)
        self.roles = nn.Parameter(torch.randn(3, width) / 2)
        self.register_buffer("trained_on", torch.zeros(threads, dtype=torch.int64))

    def posts(self, pieces: Sequence[Sequence[int]], words: Words) -> Tensor:  # [posts, D]
        sets = Sets([len(post) for post in pieces], words.device)
        return sets.reduce(self.tokens(self.shrink(words.embed(pieces)), sets).float(), "amax")

    def encode(self, plan: Plan, known: Tensor) -> Tensor:  # [plan.rows, D]
        """`known` holds the plan's first rows. The rest are worked out, a round at a time."""
        table = torch.cat([known, known.new_zeros(plan.rows - len(known), known.shape[1])])
        for _, groups in sorted(plan.rounds.items()):
            members, roles, outputs = torch.tensor(
                [
                    (row, CHILD if place else group.role, group.first_output + place)
                    for group in groups
                    for place, row in enumerate(group.members)
                ],
                device=table.device,
            ).T
            rows = table.index_select(0, members) + self.roles.index_select(0, roles)
            sets = Sets([len(group.members) for group in groups], table.device)
            for layer in self.groups:
                rows = layer(rows, sets)
            table.index_put_((outputs,), rows.to(table.dtype))
        return table

    def pool(self, table: Tensor, snapshots: Sequence[Snapshot]) -> tuple[Tensor, Tensor]:
        """Each tree's vector [trees, D], and the attention on each of their posts, end to end."""
        sets = Sets([len(snapshot.posts) for snapshot in snapshots], table.device)
        rows = table.index_select(0, sets.owner.new_tensor([r for s in snapshots for r in s.posts]))
        logits = self.attend(rows).float()
        weights = (logits - sets.reduce(logits.detach(), "amax")[sets.owner]).exp()
        weights = weights / sets.reduce(weights, "sum")[sets.owner]
        return sets.reduce(weights * rows, "sum"), weights[:, 0]

    def advance(self, pasts: Sequence[Tensor], trees: Tensor) -> tuple[list[Tensor], Tensor]:
        """One more window for each of B threads: its new past, and its representation [B, D].

        A past is [0, D] at first. Then it is the GRU's state, or every window's tree.
        """
        if self.config.temporal == "none":
            return list(pasts), trees
        if self.config.temporal == "gru":
            hidden = self.gru(trees, torch.stack([past.sum(0) for past in pasts])).float()
            return list(hidden.split(1)), hidden
        longer = [torch.cat([past, tree[None]]) for past, tree in zip(pasts, trees, strict=True)]
        sets = Sets([len(past) for past in longer], trees.device)
        placed = torch.cat([past + _positions(past) for past in longer])
        return longer, self.windows(placed, sets)[sets.owner.bincount().cumsum(0) - 1].float()

    def represent(self, threads: Sequence[Thread], words: Words) -> Tensor:  # [B, D]
        """Whole threads, from scratch."""
        vectors = self.posts([post for thread in threads for post in thread.pieces], words)
        plan, first_row = Plan(len(vectors), self.config.top_down), 0
        windows = []  # turn, thread, snapshot
        for index, (_, parents) in enumerate(threads):
            for turn, size in enumerate(self.window_ends(0, [len(parents)])):
                windows.append((turn, index, plan.tree(first_row, parents[:size])))
            first_row += len(parents)
        trees, _ = self.pool(self.encode(plan, vectors), [window[2] for window in windows])

        pasts, last = [vectors[:0]] * len(threads), [vectors[0]] * len(threads)
        for turn in range(max(window[0] for window in windows) + 1):
            rows = [row for row, window in enumerate(windows) if window[0] == turn]
            owners = [windows[row][1] for row in rows]
            advanced = self.advance([pasts[owner] for owner in owners], trees[rows])
            for owner, past, state in zip(owners, *advanced, strict=True):
                pasts[owner], last[owner] = past, state
        return torch.stack(last)

    def window_ends(self, start: int, wanted: Sequence[int]) -> list[int]:
        """The sizes past `start` at which a tree is encoded, if scores are `wanted` at some."""
        k = self.config.k
        closed = range(start - start % k + k, wanted[-1], k)
        return sorted({*wanted, *(() if self.config.temporal == "none" else closed)})

    def probabilities(self, representations: Tensor) -> Tensor:  # [B]
        logits: Tensor = self.head(representations)
        return logits.float().softmax(1)[:, 1]


def _positions(rows: Tensor) -> Tensor:
    count, width = rows.shape
    rates = 10_000 ** -(torch.arange(width, device=rows.device) // 2 * 2 / width)
    angles = torch.arange(count, device=rows.device)[:, None] * rates
    return torch.where(torch.arange(width, device=rows.device) % 2 == 0, angles.sin(), angles.cos())
