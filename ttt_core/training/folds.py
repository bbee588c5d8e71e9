"""Trains the live network, and one for each held-out event.

A network's two paths are blended and calibrated on predictions for its own training events, each
made by an inner network that had that event held out too. So nothing touches the test event.
"""

import copy
from collections.abc import Callable, Sequence

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from ttt_core.causal.network import Network
from ttt_core.config import Card, NetworkConfig, ReaderConfig, Weights, event_key
from ttt_core.errors import TttError
from ttt_core.steps import Tree
from ttt_core.training.examples import Examples, equal_group_weights
from ttt_core.training.fit import Recipe, fit_network
from ttt_core.training.splits import held_out_folds, weights_to_train

MAX_INNER_FOLDS = 5
ALERT_PRECISION = 0.75  # The default threshold aims for this precision, and this recall.
ALERT_RECALL = 0.5


def check_trainable(trees: Sequence[Tree]) -> None:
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
    folds = weights_to_train(examples.events)
    networks, weights = {}, []
    for name, rows in folds.items():
        networks[name], fire_at = trainer.calibrated(rows)
        events = tuple(sorted(set(examples.events[rows].tolist()) - {""}))
        weights.append(Weights(name=name, events=events, threads=int(rows.sum()), fire_at=fire_at))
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
    """Fits and calibrates networks on subsets of the examples, and fits no subset twice."""

    def __init__(self, examples: Examples, config: NetworkConfig, recipe: Recipe) -> None:
        self._examples = examples
        self._config = config
        self._recipe = recipe
        self._fitted: dict[bytes, Network] = {}  # Folds share many of their inner networks.

    def calibrated(self, rows: np.ndarray) -> tuple[Network, float]:
        """A network for these threads, and its default alert threshold."""
        examples = self._examples[rows]
        evidence, thread = self._held_out_evidence(rows)
        # Each event weighs the same, each thread within it, and each moment of a thread.
        share = equal_group_weights(examples.events)[thread] / np.bincount(thread)[thread]
        fitted = LogisticRegression().fit(evidence, examples.labels[thread], share)
        # A path that misleads on held-out threads is switched off, never trusted backwards.
        blend = np.array([*fitted.coef_[0].clip(min=0), *fitted.intercept_])
        network = copy.deepcopy(self._fit(rows))
        network.blend.copy_(torch.from_numpy(blend))

        peaks = np.zeros(len(examples))
        np.maximum.at(peaks, thread, 1 / (1 + np.exp(-evidence @ blend[:2] - blend[2])))
        return network, _alert_threshold(peaks, examples.labels)

    def _held_out_evidence(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """After each post: both paths' logits [N, 2], and its thread's place in `rows` [N]."""
        examples = self._examples[rows]
        evidence, threads = [], []
        for held_out in held_out_folds(examples.events, examples.labels, MAX_INNER_FOLDS):
            known = rows.copy()
            known[rows] = ~held_out
            inner = self._fit(known)
            sources, posts, layout = examples[held_out].inputs(self._config.k)
            with torch.no_grad():
                output = inner.whole_threads(sources, posts, layout)
            source_logits = output.memory.source_logit[layout.thread, 0]
            evidence.append(torch.stack([source_logits, output.reply_logits], 1).cpu().numpy())
            threads.append(np.flatnonzero(held_out)[layout.thread.cpu().numpy()])
        return np.concatenate(evidence), np.concatenate(threads)

    def _fit(self, rows: np.ndarray) -> Network:
        key = rows.tobytes()
        if key not in self._fitted:
            self._fitted[key] = fit_network(self._examples[rows], self._config, self._recipe)
        return self._fitted[key]


def _alert_threshold(peaks: np.ndarray, labels: np.ndarray) -> float:
    """The threshold that clears both the precision and the recall aim by the widest margin."""
    thresholds = np.arange(5, 100) / 100
    fired = peaks >= thresholds[:, None]
    caught = (fired & labels).sum(1)
    precision, recall = caught / fired.sum(1).clip(min=1), caught / labels.sum()
    margin = np.minimum(precision / ALERT_PRECISION, recall / ALERT_RECALL)
    return float(np.median(thresholds[margin == margin.max()]))
