"""The paper's rivals, each written from its description. All train for a fixed number of epochs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from torch import Tensor, nn

from ttt_core.paper.words import content_words
from ttt_core.steps import Tree

VOCABULARY = 5000
EPOCHS, BATCH, RATE = 4, 32, 1e-3


class Thread(NamedTuple):
    posts: sparse.csr_matrix  # tf-idf
    parents: list[int]


def _as_tensor(matrix: sparse.spmatrix) -> Tensor:
    entries = matrix.tocoo()
    places = np.stack([entries.row, entries.col])
    return torch.sparse_coo_tensor(
        places, entries.data, entries.shape, check_invariants=False
    ).float()


def _stretches(thread: Thread, count: int) -> sparse.csr_matrix:
    """The mean post of each of `count` runs of equally many posts. Some may be empty."""
    posts = len(thread.parents)
    run = np.arange(posts) * min(count, posts) // posts
    means = sparse.csr_matrix((1 / np.bincount(run)[run], (run, np.arange(posts))), (count, posts))
    return means @ thread.posts


class Rnn(nn.Module):
    """Ma et al. 2016: tf-idf of each stretch of the thread, an embedding layer, two GRU layers."""

    STRETCHES = 10

    def __init__(self, training: sparse.csr_matrix) -> None:
        super().__init__()
        self.embed = nn.Parameter(torch.randn(training.shape[1], 100) / 10)
        self.gru = nn.GRU(100, 100, num_layers=2, batch_first=True)
        self.head = nn.Linear(100, 2)

    def forward(self, threads: Sequence[Thread]) -> Tensor:
        words = _as_tensor(sparse.vstack([_stretches(t, self.STRETCHES) for t in threads]))
        states, _ = self.gru((words @ self.embed).view(len(threads), self.STRETCHES, -1))
        last = [min(len(thread.parents), self.STRETCHES) - 1 for thread in threads]
        return self.head(states[range(len(threads)), last])


class Cnn(nn.Module):
    """Yu et al. 2017: an unsupervised vector for each stretch; twice, convolution and k-max."""

    STRETCHES, WIDTH = 20, 72

    def __init__(self, training: sparse.csr_matrix) -> None:
        super().__init__()
        self.topics = TruncatedSVD(self.WIDTH, random_state=0).fit(training)
        self.spread = self.topics.explained_variance_**0.5
        self.first = nn.Conv2d(1, 6, (1, 7), padding=(0, 6))
        self.second = nn.Conv2d(6, 4, (1, 5), padding=(0, 4))
        self.head = nn.Linear(4 * self.WIDTH * 4, 2)

    def forward(self, threads: Sequence[Thread]) -> Tensor:
        words = sparse.vstack([_stretches(thread, self.STRETCHES) for thread in threads])
        vectors = torch.tensor(self.topics.transform(words) / self.spread).float()
        x = vectors.view(len(threads), 1, self.STRETCHES, -1).transpose(2, 3)
        for convolution, kept in ((self.first, 10), (self.second, 4)):
            x = convolution(x)
            x = x.gather(3, x.topk(kept).indices.sort().values).tanh()
        return self.head(x.flatten(1))


class BiGcn(nn.Module):
    """Bian et al. 2020: two graph convolutions down the tree and two up it, each given the root."""

    WIDTH, DROP_EDGES = 64, 0.2

    def __init__(self, training: sparse.csr_matrix) -> None:
        super().__init__()
        self.words = nn.Parameter(torch.randn(training.shape[1], 2 * 2 * self.WIDTH) / 50)
        self.second = nn.ModuleList(nn.Linear(self.WIDTH, self.WIDTH) for _ in range(2))
        self.dropout = nn.Dropout(0.5)
        self.head = nn.Linear(4 * self.WIDTH, 2)

    def forward(self, threads: Sequence[Thread]) -> Tensor:
        sizes = torch.tensor([len(thread.parents) for thread in threads])
        owner = torch.arange(len(threads)).repeat_interleave(sizes)
        root = (sizes.cumsum(0) - sizes)[owner]
        child = torch.arange(len(owner))
        parent = root + torch.tensor([parent for thread in threads for parent in thread.parents])
        words = _as_tensor(sparse.vstack([thread.posts for thread in threads])) @ self.words
        pooled = []
        for second, own, edges in zip(
            self.second, words.chunk(2, 1), [(parent, child), (child, parent)], strict=True
        ):
            kept = (child != root) & (torch.rand(len(child)) >= self.DROP_EDGES * self.training)
            start, end = (torch.cat([side[kept], child]) for side in edges)  # with self-loops
            degree = end.bincount()
            share = (degree[start] * degree[end]).rsqrt()
            spread = torch.sparse_coo_tensor(
                torch.stack([end, start]), share, check_invariants=False
            )
            as_post, as_root = own.chunk(2, 1)
            first = spread @ as_post
            final = (spread @ (second(self.dropout(first.relu())) + as_root[root])).relu()
            rows = torch.cat([final, first[root]], 1)
            pooled.append(rows.new_zeros(len(threads), rows.shape[1]).index_add(0, owner, rows))
        return self.head(torch.cat(pooled, 1) / sizes[:, None])


BASELINES = {"rnn": Rnn, "cnn": Cnn, "bigcn": BiGcn}


def run_baseline(
    name: str, training: Sequence[Tree], test: Sequence[Tree], seed: int
) -> tuple[np.ndarray, int]:
    """The test threads' probabilities, and the network's size."""

    def texts(trees: Sequence[Tree]) -> list[str]:
        return [content_words(post.text) for tree in trees for post in tree.posts]

    def threads(trees: Sequence[Tree], posts: sparse.csr_matrix) -> list[Thread]:
        ends = np.cumsum([len(tree.posts) for tree in trees])
        return [
            Thread(posts[end - len(tree.posts) : end], [post.parent for post in tree.posts])
            for tree, end in zip(trees, ends, strict=True)
        ]

    torch.manual_seed(seed)
    vectoriser = TfidfVectorizer(max_features=VOCABULARY)
    posts = vectoriser.fit_transform(texts(training))
    network, examples = BASELINES[name](posts), threads(training, posts)
    labels = torch.tensor([int(bool(tree.is_rumour)) for tree in training])
    optimiser = torch.optim.Adam(network.parameters(), RATE, weight_decay=1e-4, fused=True)
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(examples)).split(BATCH):
            optimiser.zero_grad()
            logits = network([examples[row] for row in rows])
            nn.functional.cross_entropy(logits, labels[rows]).backward()
            optimiser.step()
    with torch.no_grad():
        logits = network.eval()(threads(test, vectoriser.transform(texts(test))))
    return logits.softmax(1)[:, 1].numpy(), sum(p.numel() for p in network.parameters())
