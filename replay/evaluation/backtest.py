"""What each alert threshold would have given a desk: how many alerts, how right, how early."""

from collections.abc import Callable, Sequence
from statistics import mean, median
from typing import Any

import numpy as np

from replay.evaluation.histories import History, Replayed
from replay.evaluation.simulated_desk import through_the_alerter
from stream.messages import Alert

THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def backtest_thresholds(
    replayed: Replayed,
    thresholds: Sequence[float],
    default: Callable[[str], float],
    verdicts: float = 0.0,
) -> dict[str, Any]:
    histories, rows = replayed.histories, []
    for threshold in (None, *sorted(thresholds)):
        outputs = through_the_alerter(
            replayed.updates, replayed.labels, default, threshold, verdicts
        )
        alerts = [output for output in outputs if isinstance(output, Alert)]
        rows.append({"threshold": threshold or "default"} | _backtest(histories, alerts))
    used = sorted({history.scores[0].model for history in histories})
    return {
        "threads": len(histories),
        "verdicts": verdicts,
        "defaults": {weights.partition("/")[2]: default(weights) for weights in used},
        "thresholds": rows,
    }


def _backtest(histories: Sequence[History], alerts: Sequence[Alert]) -> dict[str, Any]:
    """Precision and recall are over labelled threads, pooled. Shares are in percent."""
    firings = [alert for alert in alerts if alert.state == "firing"]
    first: dict[str, Alert] = {alert.thread_id: alert for alert in reversed(firings)}
    caught = [(h, first[h.source.id]) for h in histories if h.is_rumour and h.source.id in first]
    delays = [(alert.at - history.source.created_at).total_seconds() for history, alert in caught]
    to_come = [1 - (alert.posts - 1) / h.replies for h, alert in caught if h.replies]
    # A labelled claim counts as reached only if one of its own threads notified.
    claims = {h.source.id: (h.event, h.claim) for h in histories if h.claim}
    alerted = {claims[a.thread_id] for a in firings if a.thread_id in claims}
    told = {claims[a.thread_id] for a in firings if a.thread_id in claims and a.notifies}
    # Recordings have long silences, which would make any threshold look quiet.
    active_hours = len({history.source.created_at.timestamp() // 3600 for history in histories})
    return {
        "alerts": len(firings),
        "alerts_per_hour": round(len(firings) / active_hours, 1),
        "resolved": sum(alert.reason == "fell" for alert in alerts),
        "notifications": sum(alert.notifies for alert in firings),
        "claims_reached": _percent(len(told), len(alerted)),
        "precision": _percent(len(caught), len(first)),
        "recall": _percent(len(caught), sum(history.is_rumour for history in histories)),
        "median_delay_seconds": round(median(delays)) if delays else None,
        "p90_delay_seconds": round(float(np.percentile(delays, 90))) if delays else None,
        "replies_to_come": _percent(mean(to_come), 1) if to_come else None,
    }


def _percent(part: float, whole: float) -> float | None:
    return round(100 * part / whole, 2) if whole else None
