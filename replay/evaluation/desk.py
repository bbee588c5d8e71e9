"""Takes a replay's findings through the Alerter in time order, with a desk made from the labels."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from stream.alerter import Alerter
from stream.desk.decisions import Subscription, Verdict
from stream.desk.desk import Desk
from stream.messages import Alert, Finding, Score
from stream.stores.local_store import LocalStore
from stream.stores.transaction import Transaction

VERDICT_DELAY = timedelta(minutes=15)


def is_ruled_on(thread_id: str, share: float) -> bool:
    """A fixed draw, which knows nothing of a thread's label or score."""
    return int.from_bytes(hashlib.sha256(thread_id.encode()).digest()[:4]) < share * 2**32


def through_the_alerter(
    findings: Sequence[Finding],
    is_rumour: Mapping[str, bool],
    default_threshold: Callable[[str], float],
    threshold: float | None = None,
    verdicts: float = 0.0,
) -> Iterator[Score | Alert]:
    """Nothing is given of a thread from its own verdict on, so none is helped by it."""
    desk = Desk(Subscription(name="all", everything=True, fire_at=threshold))
    alerter, transaction = Alerter(default_threshold, desk), Transaction(LocalStore())
    due: deque[tuple[datetime, str]] = deque()
    batch: list[Finding] = []

    def outputs() -> list[Score | Alert]:
        found = alerter.process(batch, transaction)
        batch.clear()
        return [output for output in found if output.thread_id not in desk.verdicts]

    for finding in findings:
        while due and due[0][0] <= finding.at:
            yield from outputs()
            _, thread = due.popleft()
            label = "rumour" if is_rumour[thread] else "non-rumour"
            desk.record(Verdict.model_validate({"thread_id": thread, "label": label}))
        if (
            isinstance(finding, Score)
            and finding.source
            and is_ruled_on(finding.thread_id, verdicts)
        ):
            due.append((finding.at + VERDICT_DELAY, finding.thread_id))
        batch.append(finding)
    yield from outputs()
