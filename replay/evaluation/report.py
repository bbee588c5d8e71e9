"""The figures of `ttt evaluate`, as plain data. docs/model.md describes them."""

import math
import warnings
from typing import Any

import numpy as np

from replay.evaluation.baselines import baselines
from replay.evaluation.histories import History
from replay.evaluation.metrics import measure, reliability, resample

POSTS = (1, 8, 16, 32)
MINUTES = (5, 15, 60)

Metrics = dict[str, np.ndarray]


def evaluate(histories: list[History], resamples: int = 1000, seed: int = 0) -> dict[str, Any]:
    labels = np.array([history.is_rumour for history in histories])
    events = np.array([history.event for history in histories])
    checkpoints = {
        **{f"{n}_posts": np.array([h.after_posts(n) for h in histories]) for n in POSTS},
        **{f"{n}_minutes": np.array([h.after_minutes(n) for h in histories]) for n in MINUTES},
        "end": np.array([history.after_posts(math.inf) for history in histories]),
    }
    # Before any reply, the network is just its probe, the best source-only model we have found.
    rivals = {**baselines(histories), "source_only": checkpoints["1_posts"]}

    report = {}
    with_replies = np.array([history.replies > 0 for history in histories])
    for name, rows in {"with_replies": with_replies, "all": np.ones_like(labels)}.items():
        if rows.any():
            subset = Subset(labels[rows], events[rows], resamples, seed)
            model = {moment: subset.measure(p[rows]) for moment, p in checkpoints.items()}
            gain = model["end"]["mean"]["auc"] - model["1_posts"]["mean"]["auc"]
            report[name] = {
                "threads": int(rows.sum()),
                "events": subset.describe_events(),
                "model": {moment: figures_of(measured) for moment, measured in model.items()},
                "baselines": {n: figures_of(subset.measure(p[rows])) for n, p in rivals.items()},
                "auc_from_replies": with_intervals({"auc": gain}),
                "reliability": reliability(labels[rows], checkpoints["end"][rows]),
            }
    return report


class Subset:
    """Some labelled threads, on which any system's probabilities can be measured.

    Every system gets the same bootstrap resamples, so that their differences are paired.
    """

    def __init__(self, labels: np.ndarray, events: np.ndarray, resamples: int, seed: int) -> None:
        self._labels = labels
        self._counts = resample(events, resamples, seed)
        self._events = {str(event): events == event for event in np.unique(events)}

    def describe_events(self) -> dict[str, Any]:
        return {
            event: {
                "threads": int(rows.sum()),
                "rumours": int(self._labels[rows].sum()),
                "in_mean": self._has_both_classes(event),
            }
            for event, rows in self._events.items()
        }

    def measure(self, probabilities: np.ndarray) -> dict[str, Any]:
        pooled = measure(self._labels, probabilities, self._counts)
        events = {
            event: measure(self._labels[rows], probabilities[rows], self._counts[:, rows])
            for event, rows in self._events.items()
        }
        full = [metrics for event, metrics in events.items() if self._has_both_classes(event)]
        mean = {
            name: np.mean([metrics[name] for metrics in full] or [values * np.nan], axis=0)
            for name, values in pooled.items()
        }
        return {"mean": mean, "pooled": pooled, "events": events}

    def _has_both_classes(self, event: str) -> bool:
        return len(set(self._labels[self._events[event]])) == 2


def figures_of(measured: dict[str, Any]) -> dict[str, Any]:
    return {
        "mean": with_intervals(measured["mean"]),
        "pooled": with_intervals(measured["pooled"]),
        "events": {event: with_intervals(found) for event, found in measured["events"].items()},
    }


def with_intervals(metrics: Metrics) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    intervals = {}
    for name, values in metrics.items():
        with warnings.catch_warnings(action="ignore"):  # numpy warns if a metric is never defined.
            bounds = np.nanpercentile(values[1:], [2.5, 97.5])
        figures[name] = _rounded(name, values[0])
        intervals[name] = [_rounded(name, bound) for bound in bounds]
    return figures | {"intervals": intervals}


def _rounded(name: str, value: float) -> float | None:
    if math.isnan(value):
        return None
    return round(float(value), 4) if name == "calibration_error" else round(100 * float(value), 2)
