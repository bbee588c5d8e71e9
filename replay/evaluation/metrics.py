"""Classification metrics, for many bootstrap resamples at once. What is undefined is NaN."""

from typing import Any

import numpy as np

BINS = 10
THRESHOLD = 0.5


def resample(groups: np.ndarray, resamples: int, seed: int) -> np.ndarray:
    """[1 + resamples, N]: how often each thread is drawn from its group. Row 0 takes each once."""
    random = np.random.default_rng(seed)
    counts = np.ones((1 + resamples, len(groups)), np.float32)
    for group in np.unique(groups):
        size = int((groups == group).sum())
        counts[1:, groups == group] = random.multinomial(size, np.full(size, 1 / size), resamples)
    return counts


@np.errstate(invalid="ignore", divide="ignore")
def measure(
    labels: np.ndarray, probabilities: np.ndarray, counts: np.ndarray
) -> dict[str, np.ndarray]:
    """Each metric as a share of one, for each row of `counts`."""
    said = probabilities >= THRESHOLD
    total = counts.sum(1)
    metrics = {"accuracy": counts @ (said == labels) / total}
    for name, side in {"rumour": True, "non_rumour": False}.items():
        actual, claimed = counts @ (labels == side), counts @ (said == side)
        right = counts @ ((labels == side) & (said == side))
        metrics[f"{name}_precision"] = right / claimed.clip(min=1)
        metrics[f"{name}_recall"] = right / actual
        metrics[f"{name}_f1"] = np.where(actual > 0, 2 * right / (actual + claimed), np.nan)
    metrics["macro_f1"] = (metrics["rumour_f1"] + metrics["non_rumour_f1"]) / 2
    metrics["auc"] = _auc(labels, probabilities, counts)
    excess = (_bins(probabilities)[:, None] == np.arange(BINS)) * (probabilities - labels)[:, None]
    metrics["calibration_error"] = np.abs(counts @ excess.astype(np.float32)).sum(1) / total
    return metrics


def reliability(labels: np.ndarray, probabilities: np.ndarray) -> list[dict[str, Any]]:
    bins = _bins(probabilities)
    return [
        {
            "threads": int((bins == number).sum()),
            "probability": round(float(probabilities[bins == number].mean()), 4),
            "share_of_rumours": round(float(labels[bins == number].mean()), 4),
        }
        for number in np.unique(bins)
    ]


def _bins(probabilities: np.ndarray) -> np.ndarray:
    return np.asarray(np.minimum(probabilities * BINS, BINS - 1), int)


def _auc(labels: np.ndarray, probabilities: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The chance that a rumour outscores a non-rumour, a tie counting half."""
    others = np.flatnonzero(~labels)
    others = others[probabilities[others].argsort()]
    below = np.pad(counts[:, others].cumsum(1), ((0, 0), (1, 0)))
    beaten, matched = (
        below[:, np.searchsorted(probabilities[others], probabilities[labels], side)]
        for side in ("left", "right")
    )
    wins = (counts[:, labels] * (beaten + matched)).sum(1, dtype=float) / 2
    return np.asarray(wins / (counts @ labels) / below[:, -1])
