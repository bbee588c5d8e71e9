"""The second stage: scores in, alerts out."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from stream.messages import Alert, Ended, Finding, Source
from stream.store import Key
from stream.transaction import Transaction

CLEAR_SHARE = 0.75
MIN_GAP = 0.01


@dataclass(frozen=True)
class Subscription:
    """Fires at `fire_at` and resolves only below `clear_below`, so that an alert cannot flap."""

    fire_at: float | None = None  # None takes the threshold that came with the score's weights
    clear_below: float | None = None
    name: str = "all"

    def thresholds(self, default: float) -> tuple[float, float]:
        fire_at = self.fire_at or max(default, (self.clear_below or 0) + MIN_GAP)
        return fire_at, CLEAR_SHARE * fire_at if self.clear_below is None else self.clear_below


class Watched(Struct, omit_defaults=True):
    """What the Alerter remembers of a thread."""

    revision: int = -1
    posts: int = 0
    probability: float = 0.0
    model: str = ""
    source: dict[str, str | None] | None = None
    firing: dict[str, str] = {}  # subscription: alert id


class Alerter:
    def __init__(
        self, subscription: Subscription, default_threshold: Callable[[str], float]
    ) -> None:
        self._default_threshold = default_threshold
        self._subscription = subscription

    def process(self, findings: Sequence[Finding], transaction: Transaction) -> list[Alert]:
        transaction.prefetch(_key(finding) for finding in findings)
        alerts = []
        for finding in findings:
            thread = transaction.get(_key(finding), Watched) or Watched()
            if _take_in(thread, finding):
                transaction.put(_key(finding), thread)
                if alert := self._judge(thread, finding):
                    alerts.append(alert)
        return alerts

    def _judge(self, thread: Watched, finding: Finding) -> Alert | None:
        rule = self._subscription
        fire_at, clear_below = rule.thresholds(self._default_threshold(thread.model))
        if rule.name in thread.firing:
            if isinstance(finding, Ended):
                return self._alert(thread.firing.pop(rule.name), thread, finding, finding.reason)
            if finding.probability < clear_below:
                return self._alert(thread.firing.pop(rule.name), thread, finding, "fell")
        elif not isinstance(finding, Ended) and finding.probability >= fire_at:
            # Named after the score that fired it, so that a second run gives the same id.
            alert_id = hashlib.sha256(f"{rule.name}\n{finding.id}".encode()).hexdigest()[:20]
            thread.firing[rule.name] = alert_id
            return self._alert(alert_id, thread, finding, None)
        return None

    def _alert(
        self,
        alert_id: str,
        thread: Watched,
        finding: Finding,
        reason: Literal["fell", "deleted"] | None,
    ) -> Alert:
        state: Literal["firing", "resolved"] = "resolved" if reason else "firing"
        return Alert(
            id=f"{alert_id}-{state}",
            alert_id=alert_id,
            thread_id=finding.thread_id,
            subscription=self._subscription.name,
            state=state,
            reason=reason,
            probability=thread.probability,
            posts=thread.posts,
            at=finding.at,
            model=thread.model,
            source=Source.model_validate(thread.source) if thread.source else None,
        )


def _key(finding: Finding) -> Key:
    return "watched", finding.thread_id


def _take_in(thread: Watched, finding: Finding) -> bool:
    """Update what is known of a thread. False for a repeat, which Kafka may deliver late."""
    if isinstance(finding, Ended):
        if finding.revision <= thread.revision:
            return False
        thread.revision, thread.source = finding.revision, None
        return True
    if (finding.revision, finding.posts) <= (thread.revision, thread.posts):
        return False
    thread.revision, thread.posts = finding.revision, finding.posts
    thread.probability, thread.model = finding.probability, finding.model
    if finding.source:
        thread.source = finding.source.model_dump()
    return True
