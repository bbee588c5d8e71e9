"""Divides labelled threads into folds to hold out in turn."""

import numpy as np

SLICES = 5


def held_out_folds(events: np.ndarray, labels: np.ndarray, most: int) -> list[np.ndarray]:
    """Masks of whole events, if each leaves both classes to learn from; else slices of time."""
    fold = np.unique(events, return_inverse=True)[1] % most
    if any(len(set(labels[fold != held_out])) < 2 for held_out in set(fold)):
        for of_class in (labels, ~labels):
            fold[of_class] = np.arange(of_class.sum()) * SLICES // of_class.sum()
    return [fold == held_out for held_out in np.unique(fold)]
