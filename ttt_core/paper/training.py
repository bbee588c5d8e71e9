"""Trains the paper's network with its loss and optimiser. An interrupted run goes on exactly."""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch.nn.functional import cross_entropy

from ttt_core.cache import cache_folder, replacing
from ttt_core.config import Card, PaperConfig, Weights
from ttt_core.paper.network import PaperNetwork, Thread
from ttt_core.paper.words import Words
from ttt_core.steps import Tree
from ttt_core.text.cleaning import fingerprint
from ttt_core.training.examples import events_of
from ttt_core.training.splits import weights_to_train

MAX_POSTS = 32  # Training reads four windows of a thread. Its cost grows with the square of this.
SAVE_EVERY = 60.0
SORT_WITHIN = 16  # Threads are sorted by depth within runs of this many batches.


@dataclass(frozen=True)
class PaperRecipe:
    """The settings for training the paper's network."""

    seed: int = 0
    epochs: int = 2
    batch_threads: int = 16
    rate: float = 4.2e-5  # This is for the published width. A narrower network gets a higher rate.
    l2: float = 1e-5


def threads_of(trees: Sequence[Tree], words: Words, most: int | None = None) -> list[Thread]:
    pieces = iter(words.pieces([post.text for tree in trees for post in tree.posts[:most]]))
    parents = ([post.parent for post in tree.posts[:most]] for tree in trees)
    return [Thread([next(pieces) for _ in of_tree], of_tree) for of_tree in parents]


def train_paper(
    trees: Sequence[Tree],
    words: Words,
    config: PaperConfig,
    recipe: PaperRecipe,
    on_progress: Callable[[int, int], None],
) -> tuple[Card, dict[str, PaperNetwork]]:
    events = events_of(trees)
    folds, networks = weights_to_train(events), {}
    weights: list[Weights] = []

    def advance(step: int, steps: int) -> None:
        on_progress(100 * len(weights) + 100 * step // steps, 100 * len(folds))

    for name, rows in folds.items():
        networks[name] = fit_paper(list(compress(trees, rows)), words, config, recipe, advance)
        seen = tuple(sorted(set(events[rows].tolist()) - {""}))
        weights.append(Weights(name=name, events=seen, threads=int(rows.sum()), fire_at=0.5))
    card = Card(
        reader=words.config,
        network=config,
        source_width=words.source_width,
        post_width=words.post_width,
        weights=tuple(weights),
        seed=recipe.seed,
    )
    return card, networks


def fit_paper(
    trees: Sequence[Tree],
    words: Words,
    config: PaperConfig,
    recipe: PaperRecipe,
    on_progress: Callable[[int, int], None] = lambda step, steps: None,
) -> PaperNetwork:
    threads = threads_of(trees, words, MAX_POSTS)
    labels = torch.tensor([int(bool(tree.is_rumour)) for tree in trees], device=words.device)
    torch.manual_seed(recipe.seed)
    network = PaperNetwork(config, words.post_width, len(trees)).to(words.device)
    network.trained_on.copy_(
        torch.tensor(sorted(fingerprint(t.id, t.posts[0].text) for t in trees))
    )
    rate = recipe.rate * PaperConfig.model_fields["width"].default / config.width
    optimiser = torch.optim.Adam(network.parameters(), rate, weight_decay=recipe.l2, fused=True)

    job = repr((config, recipe, words.config, threads, labels.tolist()))
    file = cache_folder() / "training" / f"{hashlib.sha256(job.encode()).hexdigest()}.safetensors"
    batches, saved_at = list(_batches(threads, recipe)), time.monotonic()
    # Narrow layers gain nothing from bfloat16.
    use_bfloat16 = config.width >= 256 and _has_bfloat16(words.device)
    for step in range(_resume(file, network, optimiser), len(batches)):
        torch.manual_seed(recipe.seed + step)
        with torch.autocast(words.device.type, torch.bfloat16, enabled=use_bfloat16):
            logits = network.head(network.represent([threads[row] for row in batches[step]], words))
        optimiser.zero_grad()
        cross_entropy(logits.float(), labels[batches[step]]).backward()
        optimiser.step()
        if step + 1 == len(batches) or time.monotonic() - saved_at > SAVE_EVERY:
            _save(file, step + 1, network, optimiser if step + 1 < len(batches) else None)
            saved_at = time.monotonic()
        on_progress(step + 1, len(batches))
    return network.eval()


def _has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware has bfloat16. Emulating it is slower than full precision."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _batches(threads: Sequence[Thread], recipe: PaperRecipe) -> Iterator[list[int]]:
    """Put trees of like depth together, because a batch takes as many rounds as its deepest."""
    random, size = np.random.default_rng(recipe.seed), recipe.batch_threads
    depths = [_depth(thread.parents) for thread in threads]
    for _ in range(recipe.epochs):
        order = random.permutation(len(threads)).tolist()
        for start in range(0, len(order), size * SORT_WITHIN):
            rows = sorted(order[start : start + size * SORT_WITHIN], key=depths.__getitem__)
            for first in random.permutation(range(0, len(rows), size)):
                yield rows[first : first + size]


def _depth(parents: Sequence[int]) -> int:
    depths = [0]
    for parent in parents[1:]:
        depths.append(depths[parent] + 1)
    return max(depths)


def _save(file: Path, step: int, network: PaperNetwork, optimiser: torch.optim.Adam | None) -> None:
    tensors = {"step": torch.tensor(step), **network.state_dict(prefix="network/")}
    for index, state in optimiser.state_dict()["state"].items() if optimiser else ():
        tensors |= {f"adam/{index}/{name}": value for name, value in state.items()}
    with suppress(OSError, safetensors.SafetensorError), replacing(file) as draft:
        safetensors.torch.save_file(tensors, draft)


def _resume(file: Path, network: PaperNetwork, optimiser: torch.optim.Adam) -> int:
    try:
        tensors = safetensors.torch.load_file(file)
    except (OSError, safetensors.SafetensorError):
        return 0
    network.load_state_dict({name: tensors[f"network/{name}"] for name in network.state_dict()})
    adam = optimiser.state_dict()
    for _, index, name in (key.split("/") for key in tensors if key.startswith("adam/")):
        adam["state"].setdefault(int(index), {})[name] = tensors[f"adam/{index}/{name}"]
    optimiser.load_state_dict(adam)
    return int(tensors["step"])
