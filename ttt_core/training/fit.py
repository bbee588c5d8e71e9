"""Fits one network's two paths: the source probe, and the replies' tree and GRU.

Each learns the label alone. Trained together, the replies' path sees only what the probe gets
wrong on threads that it has already fitted, and learns the events' topics from that.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from torch.nn.functional import binary_cross_entropy_with_logits

from ttt_core.causal.network import Network
from ttt_core.config import NetworkConfig
from ttt_core.training.examples import Examples, balancing_weights


@dataclass(frozen=True)
class Recipe:
    """The settings for training our network."""

    seed: int = 0
    epochs: int = 3
    batch_threads: int = 64
    rate: float = 3e-3
    attention_rate: float = 3e-4  # Attention overfits far sooner than the rest.
    weight_decay: float = 2.0
    probe_penalty: float = 2.0


def fit_network(examples: Examples, config: NetworkConfig, recipe: Recipe) -> Network:
    torch.manual_seed(recipe.seed)
    network = Network(config, examples.sources.shape[1], examples.posts[0].shape[1], len(examples))
    network.trained_on.copy_(torch.from_numpy(np.sort(examples.fingerprints)))
    network.to(examples.sources.device)
    _fit_probe(network, examples, recipe)
    with_replies = np.array([len(parents) > 1 for parents in examples.parents])
    if with_replies.any():
        _fit_replies(network, examples[with_replies], recipe)
    return network.eval()


def _fit_probe(network: Network, examples: Examples, recipe: Recipe) -> None:
    scaler = StandardScaler()
    vectors = scaler.fit_transform(examples.sources.cpu().numpy())
    probe = LogisticRegression(C=1 / (recipe.probe_penalty * len(examples)), max_iter=500)
    probe.fit(vectors, examples.labels, balancing_weights(examples.events, examples.labels))
    weight = probe.coef_ / scaler.scale_  # The stream then need not standardise its vectors.
    network.probe.weight.copy_(torch.from_numpy(weight))
    network.probe.bias.copy_(torch.from_numpy(probe.intercept_ - weight @ scaler.mean_))


def _fit_replies(network: Network, examples: Examples, recipe: Recipe) -> None:
    replies = torch.cat([posts[1:] for posts in examples.posts])
    network.post_mean.copy_(replies.mean(0))
    # The constant keeps a rare cue, whose spread is tiny, from becoming a huge input.
    network.post_scale.copy_(replies.std(0, correction=0) + 0.02)

    labels = replies.new_tensor(examples.labels)
    weights = replies.new_tensor(balancing_weights(examples.events, examples.labels))
    random = np.random.default_rng(recipe.seed)
    count = max(1, len(examples) // recipe.batch_threads)
    batches = np.array_split(random.permutation(len(examples)), count)
    inputs = [examples[rows].inputs(network.config.k) for rows in batches]
    optimiser = _optimiser(network, recipe)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, recipe.epochs * count)

    for batch in np.concatenate([random.permutation(count) for _ in range(recipe.epochs)]):
        rows, (sources, posts, layout) = batches[batch], inputs[batch]
        logits = network.whole_threads(sources, posts, layout).reply_logits
        # There is a loss after every reply, because the stream may ask for a score after any.
        share = weights[rows] / (layout.thread.bincount() - 1) / len(rows)
        loss = binary_cross_entropy_with_logits(
            logits,
            labels[rows][layout.thread],
            share[layout.thread] * (layout.number > 0),
            reduction="sum",
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()


def _optimiser(network: Network, recipe: Recipe) -> torch.optim.Optimizer:
    attention = [*network.tree.parameters(), *network.attend.parameters()]
    rest = [p for part in (network.embed, network.gru, network.head) for p in part.parameters()]
    groups: list[dict[str, Any]] = [
        {"params": attention, "lr": recipe.attention_rate},
        {"params": [*rest, network.place]},
        {"params": [network.place_attention], "weight_decay": 0},
    ]
    return torch.optim.AdamW(groups, lr=recipe.rate, weight_decay=recipe.weight_decay)
