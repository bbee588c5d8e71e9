"""Top-down tree attention: a new post reads itself, its parent, the source and earlier siblings."""

import torch
from torch import Tensor, nn

from ttt_core.causal.windows import ABSENT

ROLES = 4  # itself, parent, source, sibling


class TreeLayer(nn.Module):
    """A pre-norm Transformer layer. Nothing flows up the tree, so a post's state is final."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.roles = nn.Parameter(torch.zeros(ROLES, 2 * width))
        self.merge = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )
        # The layer starts as the identity, and moves only as far as the data push it.
        for last in (self.merge, self.feed_forward[-1]):
            for parameter in last.parameters():
                nn.init.zeros_(parameter)

    def forward(self, posts: Tensor, context: Tensor, links: Tensor) -> Tensor:
        """posts [N, D], context [C, D], links [N, L] -> [N, D]"""
        count, linked = links.shape
        everyone = self.norm(torch.cat([posts, context]))
        roles = self.roles[torch.arange(linked).clamp(max=ROLES - 1)]
        gathered = nn.functional.embedding(links.clamp(min=0), self.key_value(everyone)) + roles
        keys, values = gathered.view(count, linked, 2, self.heads, -1).unbind(2)  # [N, L, H, d]
        queries = self.query(everyone[:count]).view(count, 1, self.heads, -1)

        affinity = (queries * keys).sum(-1) * keys.shape[-1] ** -0.5  # [N, L, H]
        attention = affinity.masked_fill((links == ABSENT)[..., None], -torch.inf).softmax(1)
        posts = posts + self.merge((attention[..., None] * values).sum(1).flatten(1))
        result: Tensor = posts + self.feed_forward(posts)
        return result
