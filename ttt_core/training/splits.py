"""Divides labelled threads into folds to hold out in turn."""

import numpy as np

from ttt_core.config import LIVE_WEIGHTS, event_key

SLICES = 5


def weights_to_train(events: np.ndarray) -> dict[str, np.ndarray]:
    """Each set of weights' name, and a mask of its threads."""
    held_out = {f"without-{event_key(e)}": events != e for e in sorted(set(events) - {""})}
    return {LIVE_WEIGHTS: np.ones(len(events), bool), **held_out}


def held_out_folds(events: np.ndarray, labels: np.ndarray, most: int) -> list[np.ndarray]:
    """A mask of the threads to hold out, for each of at most `most` folds of whole events.

    If holding an event out would leave only one class to learn from, the folds are slices of time.
    """
    fold = np.unique(events, return_inverse=True)[1] % most
    if any(len(set(labels[fold != held_out])) < 2 for held_out in set(fold)):
        for of_class in (labels, ~labels):
            fold[of_class] = np.arange(of_class.sum()) * SLICES // of_class.sum()
    return [fold == held_out for held_out in np.unique(fold)]
