"""When a thread's alerts fire and resolve, and which of them people are told of."""

import hashlib
from collections.abc import Iterator, Sequence

from stream.cases import Case, Firing, Moment, describe
from stream.claims.claims import Claims
from stream.desk.decisions import Subscription
from stream.desk.desk import Desk
from stream.messages import Alert, Reason
from stream.metrics import ALERTS
from stream.sinks.queue import enqueue
from stream.stores.transaction import Transaction

MAX_RESOLVED = 20  # kept for each thread


class Alerts:
    def __init__(
        self, desk: Desk, sinks: Sequence[str], transaction: Transaction, deliver: bool
    ) -> None:
        self._desk = desk
        self._sinks = sinks
        self._transaction = transaction
        self._claims = Claims(transaction)
        self._deliver = deliver

    def review(
        self, thread_id: str, case: Case, rules: Sequence[Subscription], default_threshold: float
    ) -> Iterator[Alert]:
        latest, firing = case.latest, {alert.subscription: alert for alert in case.firing}
        for rule in rules:
            fire_at, clear_below = rule.thresholds(default_threshold)
            if alert := firing.pop(rule.name, None):
                if latest.risk < clear_below:
                    yield self.resolve(alert, latest, "fell")
                elif alert.shadow and not rule.shadow:  # it has been made to deliver
                    yield self.resolve(alert, latest, "unsubscribed")
                    yield self._fire(thread_id, case, rule)
            elif (
                latest.risk >= fire_at
                and latest.posts >= rule.min_posts
                and (rule.any_language or (case.source or {}).get("language_known", True))
            ):
                yield self._fire(thread_id, case, rule)
        for alert in firing.values():
            yield self.resolve(alert, latest, "unsubscribed")

    def resolve(self, firing: Firing, moment: Moment, reason: Reason) -> Alert:
        firing.resolved, firing.reason = moment, reason
        self._claims.retract(firing.claim_id, firing.subscription, firing.alert_id)
        return self._announce(firing)

    def move(self, case: Case) -> None:
        """A thread has changed its claim, and its alerts go with it."""
        for firing in case.firing:
            self._claims.retract(firing.claim_id, firing.subscription, firing.alert_id)
            firing.claim_id = case.member.claim

    def _fire(self, thread_id: str, case: Case, rule: Subscription) -> Alert:
        case.times_fired[rule.name] = times = case.times_fired.get(rule.name, 0) + 1
        # Nothing here depends on timing, so a second run gives the same id.
        alert_id = hashlib.sha256(f"{rule.name}\n{times}\n{thread_id}".encode()).hexdigest()[:20]
        claim_id = case.member.claim
        firing = Firing(
            alert_id, thread_id, rule.name, case.model, claim_id, case.latest, rule.shadow
        )
        # A muted thread is not delivered, so it must not speak for its claim.
        firing.notifies = thread_id not in self._desk.muted and (
            rule.every_thread or self._claims.is_news(claim_id, rule.name, alert_id)
        )
        if firing.notifies and not rule.shadow:
            firing.sinks = [
                sink for sink in self._sinks if rule.sinks is None or sink in rule.sinks
            ]
        forgotten = [alert for alert in case.alerts if alert.resolved][:-MAX_RESOLVED]
        case.alerts = [*(alert for alert in case.alerts if alert not in forgotten), firing]
        return self._announce(firing)

    def _announce(self, firing: Firing) -> Alert:
        alert = describe(firing, self._desk, self._transaction)
        ALERTS.labels(alert.state).inc()
        if self._deliver:
            enqueue(firing, self._transaction)
        return alert
