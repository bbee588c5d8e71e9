"""Runs the Alerter on a replay's scores, with a simulated desk that gives the true verdicts."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from stream.alerter.alerter import Alerter
from stream.decisions.in_force import Decisions
from stream.decisions.messages import Subscription, Verdict
from stream.messages import Alert, Score, ThreadUpdate
from stream.stores.sqlite_store import SqliteStore
from stream.stores.transaction import Transaction

VERDICT_DELAY = timedelta(minutes=15)


def gets_a_verdict(thread_id: str, share: float) -> bool:
    """Whether a thread is in the desk's share. It is a fixed draw, blind to labels and scores."""
    return int.from_bytes(hashlib.sha256(thread_id.encode()).digest()[:4]) < share * 2**32


def through_the_alerter(
    updates: Sequence[ThreadUpdate],
    is_rumour: Mapping[str, bool],
    default_threshold: Callable[[str], float],
    threshold: float | None = None,
    verdicts: float = 0.0,
) -> Iterator[Score | Alert]:
    """Run the Alerter. A thread's outputs end at its own verdict, which gives away its label."""
    decisions = Decisions(Subscription(name="all", everything=True, fire_at=threshold))
    alerter, transaction = Alerter(default_threshold, decisions), Transaction(SqliteStore())
    due: deque[tuple[datetime, str]] = deque()
    batch: list[ThreadUpdate] = []

    def outputs() -> list[Score | Alert]:
        found = alerter.process(batch, transaction)
        batch.clear()
        return [output for output in found if output.thread_id not in decisions.verdicts]

    for update in updates:
        while due and due[0][0] <= update.at:
            yield from outputs()
            _, thread = due.popleft()
            label = "rumour" if is_rumour[thread] else "non-rumour"
            decisions.record(Verdict.model_validate({"thread_id": thread, "label": label}))
        if (
            isinstance(update, Score)
            and update.source
            and gets_a_verdict(update.thread_id, verdicts)
        ):
            due.append((update.at + VERDICT_DELAY, update.thread_id))
        batch.append(update)
    yield from outputs()
