"""The batched network against the same model written one post at a time."""

import random

import pytest
import torch

from ttt_core.causal.network import Network
from ttt_core.causal.windows import Layout, Stretch, context_of
from ttt_core.config import NetworkConfig


def plain_layer(layer, states, parents, k):
    results = []
    for n, state in enumerate(states):
        window = range(max(1, n - n % k), n)
        siblings = [m for m in window if parents[m] == parents[n]]
        seen = [(n, 0), (parents[n], 1), (0, 2), *((m, 3) for m in siblings)]
        pairs = torch.stack(
            [layer.key_value(layer.norm(states[m])) + layer.roles[r] for m, r in seen]
        )
        keys, values = pairs.view(len(seen), 2, layer.heads, -1).permute(1, 2, 0, 3)
        query = layer.query(layer.norm(state)).view(layer.heads, 1, -1)
        read = torch.nn.functional.scaled_dot_product_attention(query, keys, values)
        state = state + layer.merge(read.flatten())
        results.append(state + layer.feed_forward(state))
    return torch.stack(results)


def plain_logit(network, source, posts, parents):
    """The paper's recipe: pool the tree so far at the end of each window, and feed a GRU."""
    k = network.config.k
    places = [0] + [1 if parent == 0 else 2 for parent in parents[1:]]
    x = network.embed(torch.cat([0 * posts[:1], posts[1:]])) + network.place[places]
    for layer in network.tree:
        x = plain_layer(layer, x, parents, k)
    preference = network.attend(x)[:, 0] + network.place_attention[places]
    hidden = torch.zeros(network.config.width)
    for end in range(k, len(x) + k, k):
        hidden = network.gru(preference[:end].softmax(0) @ x[:end], hidden)
    return float(network.probe(source) + network.head(hidden) * (len(x) > 1))


@pytest.mark.parametrize(("k", "layers"), [(1, 1), (2, 2), (3, 1), (8, 2)])
@torch.no_grad()
def test_every_prefix_matches_the_plain_model(k, layers):
    torch.manual_seed(k)
    dice = random.Random(k)
    network = Network(NetworkConfig(k=k, layers=layers, width=8), 5, 6)
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    threads = [[0] + [dice.randrange(min(n, 4)) for n in range(1, size)] for size in (19, 1, 8, 9)]
    sources, posts = torch.randn(len(threads), 5), [torch.randn(len(t), 6) for t in threads]

    layout = Layout.of([Stretch(0, parents) for parents in threads], k, torch.device("cpu"))
    logits = network.whole_threads(sources, torch.cat(posts), layout).logits

    expected = [
        plain_logit(network, source, vectors[:n], parents[:n])
        for source, vectors, parents in zip(sources, posts, threads, strict=True)
        for n in range(1, len(parents) + 1)
    ]
    assert logits.tolist() == pytest.approx(expected, abs=1e-4)


def test_a_step_asks_for_the_source_the_parents_and_its_open_window():
    assert context_of(9_002, [17, 9_002, 9_001], k=8) == {0, 17, 9_000, 9_001}
    assert context_of(0, [0, 0, 1], k=8) == set()
