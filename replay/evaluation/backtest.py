"""What each alert threshold would have given a desk: how many alerts, how right, how early."""

from collections.abc import Callable, Sequence
from statistics import mean, median
from typing import Any

import numpy as np

from replay.evaluation.histories import History
from stream.alerter import Alerter
from stream.desk.decisions import Subscription
from stream.desk.desk import Desk
from stream.messages import Alert
from stream.stores.local_store import LocalStore
from stream.stores.transaction import Transaction

THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def backtest_thresholds(
    histories: Sequence[History], thresholds: Sequence[float], default: Callable[[str], float]
) -> dict[str, Any]:
    used = sorted({history.scores[0].model for history in histories})
    return {
        "threads": len(histories),
        "defaults": {weights.partition("/")[2]: default(weights) for weights in used},
        "thresholds": [
            {"threshold": threshold or "default"}
            | _backtest(histories, Alerter(default, _desk(threshold)))
            for threshold in (None, *sorted(thresholds))
        ],
    }


def _desk(threshold: float | None) -> Desk:
    return Desk(Subscription(name="all", everything=True, fire_at=threshold))


def _backtest(histories: Sequence[History], alerter: Alerter) -> dict[str, Any]:
    """Precision and recall are over labelled threads, pooled. Shares are in percent."""
    scores = [score for history in histories for score in history.scores]
    outputs = alerter.process(scores, Transaction(LocalStore()))
    alerts = [output for output in outputs if isinstance(output, Alert)]
    firings = [alert for alert in alerts if alert.state == "firing"]
    first: dict[str, Alert] = {alert.thread_id: alert for alert in reversed(firings)}
    caught = [(h, first[h.source.id]) for h in histories if h.is_rumour and h.source.id in first]
    delays = [(alert.at - history.source.created_at).total_seconds() for history, alert in caught]
    to_come = [1 - (alert.posts - 1) / h.replies for h, alert in caught if h.replies]
    # Recordings have long silences, which would make any threshold look quiet.
    active_hours = len({history.source.created_at.timestamp() // 3600 for history in histories})
    return {
        "alerts": len(firings),
        "alerts_per_hour": round(len(firings) / active_hours, 1),
        "resolved": len(alerts) - len(firings),
        "precision": _percent(len(caught), len(first)),
        "recall": _percent(len(caught), sum(history.is_rumour for history in histories)),
        "median_delay_seconds": round(median(delays)) if delays else None,
        "p90_delay_seconds": round(float(np.percentile(delays, 90))) if delays else None,
        "replies_to_come": _percent(mean(to_come), 1) if to_come else None,
    }


def _percent(part: float, whole: float) -> float | None:
    return round(100 * part / whole, 2) if whole else None
