"""A Transformer encoder over many sets of rows at once, packed end to end with no padding."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from ttt_core.config import PaperConfig


class Sets:
    """Says which of N packed rows belong to which set.

    Only attention needs the sets padded, so for that they are put in buckets of like size.
    """

    def __init__(self, sizes: Sequence[int], device: torch.device) -> None:
        lengths = np.array(sizes)
        starts, kinds = lengths.cumsum() - lengths, np.ceil(np.emath.logn(4, lengths.clip(min=4)))
        self.buckets: list[tuple[Tensor, Tensor]] = []  # rows [B, S], and which are real
        places = np.zeros(lengths.sum(), int)
        for kind in np.unique(kinds):
            offsets = np.arange(lengths[kinds == kind].max())
            real = offsets < lengths[kinds == kind, None]
            rows = (starts[kinds == kind, None] + offsets) * real
            places[rows[real]] = sum(r.numel() for r, _ in self.buckets) + np.flatnonzero(real)
            self.buckets.append(
                (torch.tensor(rows, device=device), torch.tensor(real, device=device))
            )
        self.places = torch.tensor(places, device=device)
        self.owner = torch.tensor(np.repeat(np.arange(len(sizes)), lengths), device=device)
        self.count = len(sizes)

    def reduce(self, rows: Tensor, how: str) -> Tensor:  # [N, D] -> [sets, D]
        blank = rows.new_zeros(self.count, rows.shape[1])
        owner = self.owner[:, None].expand_as(rows)
        return blank.scatter_reduce(0, owner, rows, how, include_self=False)


class Layer(nn.Module):
    """Attention and a feed-forward network, each followed by its norm."""

    def __init__(self, config: PaperConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.query_key_value = nn.Linear(config.width, 3 * config.width)
        self.merge = nn.Linear(config.width, config.width)
        self.widen = nn.Linear(config.width, config.feed_forward)
        self.narrow = nn.Linear(config.feed_forward, config.width)
        self.norms = nn.ModuleList(nn.LayerNorm(config.width) for _ in range(2))
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, rows: Tensor, sets: Sets) -> Tensor:  # [N, D]
        projected, attended = self.query_key_value(rows), []
        for members, real in sets.buckets:
            padded = projected.index_select(0, members.flatten())
            query, key, value = padded.view(*real.shape, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
            mixed = scaled_dot_product_attention(query, key, value, real[:, None, None])
            attended.append(mixed.transpose(1, 2).reshape(real.numel(), -1))
        merged = self.merge(torch.cat(attended).index_select(0, sets.places))
        rows = self.norms[0](rows + self.dropout(merged))
        result: Tensor = self.norms[1](rows + self.dropout(self.narrow(self.widen(rows).relu())))
        return result
