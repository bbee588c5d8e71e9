"""The streaming Temporal Tree Transformer.

    source vector ─► linear probe ──────────────────────────────────────────┐
    post vectors  ─► tree attention ─► running attention pool ─► GRU ─► head ┴─► logit

One `forward` serves training, which starts each thread at its source, and the stream, which
starts where the last step stopped. It gives the logit after every post.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ttt_core.causal.tree_layer import TreeLayer
from ttt_core.causal.windows import ABSENT, Layout
from ttt_core.config import NetworkConfig

# The pool's softmax is kept as two running sums. Bounding the logits keeps those from overflowing.
MAX_ATTENTION_LOGIT = 8.0


class Memory(NamedTuple):
    """What is stored of B threads between steps, apart from each post's own state."""

    source_logit: Tensor  # [B, 1]
    mass: Tensor  # [B, 1] the pool's denominator
    total: Tensor  # [B, D] the pool's numerator
    hidden: Tensor  # [B, D] the GRU's state after the last closed window

    def pack(self) -> Tensor:
        return torch.cat(self, dim=1)

    @classmethod
    def unpack(cls, packed: Tensor) -> "Memory":
        width = packed.shape[1] // 2 - 1
        return cls(*packed.split([1, 1, width, width], dim=1))


class Output(NamedTuple):
    """The network's results for N posts, and their threads' new memory."""

    logits: Tensor  # [N]
    reply_logits: Tensor  # [N] the replies' evidence alone
    states: Tensor  # [N, layers, D] what later posts attend to
    attention: Tensor  # [N]
    memory: Memory


class Network(nn.Module):
    """One set of our model's weights. The diagram at the top of this file shows its two paths."""

    post_mean: Tensor
    post_scale: Tensor
    blend: Tensor
    trained_on: Tensor

    def __init__(
        self, config: NetworkConfig, source_width: int, post_width: int, threads: int = 0
    ) -> None:
        super().__init__()
        self.config = config
        width = config.width
        self.probe = nn.Linear(source_width, 1).requires_grad_(False)
        self.register_buffer("post_mean", torch.zeros(post_width))
        self.register_buffer("post_scale", torch.ones(post_width))
        self.embed = nn.Linear(post_width, width, bias=False)
        self.place = nn.Parameter(torch.zeros(3, width))  # source, direct reply, deeper reply
        self.tree = nn.ModuleList(TreeLayer(width, config.heads) for _ in range(config.layers))
        self.attend = nn.Linear(width, 1, bias=False)
        self.place_attention = nn.Parameter(torch.tensor([2.0, 0.0, -2.0]))
        self.gru = nn.GRUCell(width, width)
        self.head = nn.Linear(width, 1)
        self.register_buffer("blend", torch.tensor([1.0, 1.0, 0.0]))  # source, replies, bias
        self.register_buffer("trained_on", torch.zeros(threads, dtype=torch.int64))  # fingerprints
        nn.init.zeros_(self.attend.weight)
        nn.init.zeros_(self.head.weight)

    def begin(self, sources: Tensor) -> Memory:
        """The memory of threads whose source vectors [B, S] are all that is known."""
        blank = sources.new_zeros(len(sources), self.config.width)
        return Memory(self.probe(sources), blank[:, :1], blank, blank)

    def forward(self, posts: Tensor, context: Tensor, layout: Layout, memory: Memory) -> Output:
        """posts [N, P] are the new posts' vectors; context [C, layers, D] earlier posts' states."""
        is_reply = layout.number > 0
        place = is_reply.long() + (layout.links[:, 1] != layout.links[:, 2])
        # The probe already reads the source's text. So on this path its vector is zero, and the
        # source is only something for the replies to attend to.
        standardised = (posts - self.post_mean) / self.post_scale * is_reply[:, None]
        x = self.embed(standardised) + nn.functional.embedding(place, self.place)

        states = []
        for depth, layer in enumerate(self.tree):
            states.append(x)
            x = layer(x, context[:, depth], layout.links)

        preference = self.attend(x)[:, 0] + self.place_attention[place]
        attention = preference.clamp(-MAX_ATTENTION_LOGIT, MAX_ATTENTION_LOGIT).exp()
        hidden, memory = self._through_windows(x, attention, layout, memory)

        reply_logits = self.head(hidden)[:, 0] * is_reply
        source_weight, reply_weight, bias = self.blend
        source_logits = memory.source_logit[layout.thread, 0]
        logits = source_weight * source_logits + reply_weight * reply_logits + bias
        return Output(logits, reply_logits, torch.stack(states, 1), attention, memory)

    def _through_windows(
        self, x: Tensor, attention: Tensor, layout: Layout, memory: Memory
    ) -> tuple[Tensor, Memory]:
        """For each post, the state that the GRU would have if its window closed at that post.

        Only a window that is really full advances the GRU's state in the returned memory.
        """
        source_logit, mass, total, hidden = memory
        results, rows = [], []
        for threads, window in layout.rounds:  # [B], [B, k]
            filled = window != ABSENT
            weights = (attention[window] * filled)[..., None]  # [B, k, 1]
            masses = mass[threads, None] + weights.cumsum(1)
            totals = total[threads, None] + (weights * x[window]).cumsum(1)  # [B, k, D]
            before = hidden[threads, None].expand_as(totals)
            after = self.gru((totals / masses)[filled], before[filled])

            results.append(after)
            rows.append(window[filled])
            closes = filled[:, -1]
            last_posts = filled.sum(1).cumsum(0) - 1
            hidden = hidden.index_copy(0, threads[closes], after[last_posts[closes]])
            mass = mass.index_copy(0, threads, masses[:, -1])
            total = total.index_copy(0, threads, totals[:, -1])
        in_post_order = torch.cat(rows).argsort()
        return torch.cat(results)[in_post_order], Memory(source_logit, mass, total, hidden)

    def whole_threads(self, sources: Tensor, posts: Tensor, layout: Layout) -> Output:
        nothing_before = posts.new_zeros(0, self.config.layers, self.config.width)
        output: Output = self(posts, nothing_before, layout, self.begin(sources))
        return output
