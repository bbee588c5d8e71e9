"""What claims add: how well threads are grouped, and how good the risk is."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from statistics import mean
from typing import Any

import numpy as np

from replay.evaluation.histories import History, Replayed
from replay.evaluation.report import Subset, figures_of, with_intervals
from replay.evaluation.simulated_desk import through_the_alerter
from stream.messages import Score


def b_cubed(groups: Sequence[object], truth: Sequence[object]) -> dict[str, float]:
    """Averaged over threads: how much of its group shares its claim, and the reverse."""
    pairs = list(zip(groups, truth, strict=True))
    both, in_group, in_truth = Counter(pairs), Counter(groups), Counter(truth)
    precision = mean(both[pair] / in_group[pair[0]] for pair in pairs)
    recall = mean(both[pair] / in_truth[pair[1]] for pair in pairs)
    return {
        "precision": precision,
        "recall": recall,
        "f1": 2 * precision * recall / (precision + recall),
    }


def evaluate_claims(
    replayed: Replayed, default_threshold: Callable[[str], float], verdicts: float, resamples: int
) -> dict[str, Any]:
    histories = [h for h in replayed.histories if h.replies] or replayed.histories
    labels, events = (
        np.array([h.is_rumour for h in histories]),
        np.array([h.event for h in histories]),
    )
    subset = Subset(labels, events, resamples, seed=0)

    def last_scores(share: float) -> dict[str, Score]:
        outputs = through_the_alerter(
            replayed.updates, replayed.labels, default_threshold, None, share
        )
        return {output.thread_id: output for output in outputs if isinstance(output, Score)}

    def measure(scores: Mapping[str, Score], field: str) -> dict[str, Any]:
        return subset.measure(np.array([getattr(scores[h.source.id], field) for h in histories]))

    alone = last_scores(0)
    own, risk = measure(alone, "probability"), measure(alone, "risk")
    report = {
        "threads": len(histories),
        "probability": figures_of(own),
        "risk": figures_of(risk),
        "auc_from_claims": with_intervals({"auc": risk["mean"]["auc"] - own["mean"]["auc"]}),
        "grouping": _grouping(replayed.histories, alone),
    }
    if verdicts:
        report["verdicts"] = verdicts
        report["risk_with_verdicts"] = figures_of(measure(last_scores(verdicts), "risk"))
    return report


def _grouping(histories: Sequence[History], scores: Mapping[str, Score]) -> dict[str, Any] | None:
    """How well the rumours are grouped, among those whose true claim is known, as in PHEME."""
    known = [history for history in histories if history.is_rumour and history.claim]
    by_event = {}
    for event in sorted({history.event for history in known}):
        own = [history for history in known if history.event == event]
        by_event[event] = b_cubed(
            [scores[h.source.id].claim_id for h in own], [h.claim for h in own]
        )
    if not by_event:
        return None
    means = {
        name: mean(e[name] for e in by_event.values()) for name in ("precision", "recall", "f1")
    }
    rounded = {
        e: {n: round(v, 3) for n, v in f.items()} for e, f in (by_event | {"": means}).items()
    }
    return {"mean": rounded.pop(""), "events": rounded}
