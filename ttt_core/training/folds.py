"""Trains the live network, and one for each held-out event.

A network's two paths are blended and calibrated on predictions for its own training events, each
made by an inner network that had that event held out too. So nothing touches the test event.
"""

import copy
from collections.abc import Callable, Sequence

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from ttt_core.config import LIVE_WEIGHTS, Card, NetworkConfig, ReaderConfig, Weights, event_key
from ttt_core.errors import TttError
from ttt_core.network import Network
from ttt_core.steps import Tree
from ttt_core.training.examples import Examples, equal_group_weights
from ttt_core.training.fit import Recipe, fit_network

MAX_INNER_FOLDS = 5


def check_trainable(trees: Sequence[Tree]) -> None:
    if not trees:
        raise TttError(
            'No thread has a label. Use PHEME, or give source posts a "label": '
            '"rumour" or "non-rumour".'
        )
    events = {event_key(tree.event or "") for tree in trees}
    for held_out in [None, *sorted(events - {""})]:
        rest = [tree.is_rumour for tree in trees if event_key(tree.event or "") != held_out]
        if min(rest.count(True), rest.count(False)) < 2:
            without = f" once the event {held_out} is held out" if held_out else ""
            raise TttError(
                f"Too few labelled threads are left{without}. Training needs at least two rumours "
                "and two non-rumours outside each event."
            )


def train(
    examples: Examples,
    reader: ReaderConfig,
    config: NetworkConfig,
    recipe: Recipe,
    on_progress: Callable[[int, int], None],
) -> tuple[Card, dict[str, Network]]:
    trainer = _Trainer(examples, config, recipe)
    folds = {LIVE_WEIGHTS: np.ones(len(examples), bool)}
    for event in sorted(set(examples.events) - {""}):
        folds[f"without-{event_key(event)}"] = examples.events != event
    networks, weights = {}, []
    for name, rows in folds.items():
        networks[name] = trainer.calibrated(rows)
        events = tuple(sorted(set(examples.events[rows].tolist()) - {""}))
        weights.append(Weights(name=name, events=events, threads=int(rows.sum())))
        on_progress(len(networks), len(folds))
    card = Card(
        reader=reader,
        network=config,
        source_width=examples.sources.shape[1],
        post_width=examples.posts[0].shape[1],
        weights=tuple(weights),
        seed=recipe.seed,
    )
    return card, networks


class _Trainer:
    def __init__(self, examples: Examples, config: NetworkConfig, recipe: Recipe) -> None:
        self._examples = examples
        self._config = config
        self._recipe = recipe
        self._fitted: dict[bytes, Network] = {}  # folds share many of their inner networks

    def calibrated(self, rows: np.ndarray) -> Network:
        evidence, threads = [], []
        for held_out in self._inner_folds(rows):
            sources, posts, layout = self._examples[held_out].inputs(self._config.k)
            inner = self._fit(rows & ~held_out)
            with torch.no_grad():
                output = inner.whole_threads(sources, posts, layout)
            source_logits = output.memory.source_logit[layout.thread, 0]
            evidence.append(torch.stack([source_logits, output.reply_logits], 1).cpu().numpy())
            threads.append(np.flatnonzero(held_out)[layout.thread.cpu().numpy()])

        # Each event weighs the same, each thread within it, and each moment of a thread.
        thread = np.concatenate(threads)
        share = equal_group_weights(self._examples.events)[thread] / np.bincount(thread)[thread]
        blend = LogisticRegression().fit(
            np.concatenate(evidence), self._examples.labels[thread], share
        )
        network = copy.deepcopy(self._fit(rows))
        network.blend.copy_(torch.tensor([*blend.coef_[0].clip(min=0), *blend.intercept_]))
        return network

    def _inner_folds(self, rows: np.ndarray) -> list[np.ndarray]:
        """Whole events where that leaves both classes to learn from; else slices of each class."""
        labels = self._examples.labels
        fold = np.full(len(rows), -1)
        fold[rows] = np.unique(self._examples.events[rows], return_inverse=True)[1]
        fold[rows] %= MAX_INNER_FOLDS
        if any(len(set(labels[rows & (fold != held)])) < 2 for held in set(fold[rows])):
            for of_class in (rows & labels, rows & ~labels):
                fold[of_class] = np.arange(of_class.sum()) * MAX_INNER_FOLDS // of_class.sum()
        return [fold == held for held in sorted(set(fold[rows]))]

    def _fit(self, rows: np.ndarray) -> Network:
        key = rows.tobytes()
        if key not in self._fitted:
            self._fitted[key] = fit_network(self._examples[rows], self._config, self._recipe)
        return self._fitted[key]
