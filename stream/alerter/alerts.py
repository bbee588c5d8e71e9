"""Decides when a thread's alerts fire and resolve, and which of them notify people."""

import hashlib
from collections.abc import Iterator, Sequence

from stream.alerter.claims.claims import Claims
from stream.alerter.delivery_queue import DeliveryQueue
from stream.alerter.queries import describe_alert
from stream.decisions.in_force import Decisions
from stream.decisions.messages import Subscription
from stream.messages import Alert, Reason
from stream.metrics import ALERTS
from stream.stores.records import AlertRecord, HistoryEntry, ThreadRecord
from stream.stores.transaction import Transaction

MAX_RESOLVED = 20  # How many resolved alerts a thread's record keeps.


class Alerts:
    """Changes the alerts in the thread records that the Alerter gives it, and queues deliveries."""

    def __init__(
        self,
        decisions: Decisions,
        sinks: Sequence[str],
        transaction: Transaction,
        shard: str,
        deliver: bool,
    ) -> None:
        self._decisions = decisions
        self._sinks = sinks
        self._transaction = transaction
        self._shard = shard
        self._deliver = deliver
        self._claims = Claims(transaction)

    def review(
        self,
        thread_id: str,
        record: ThreadRecord,
        subscriptions: Sequence[Subscription],
        default_threshold: float,
    ) -> Iterator[Alert]:
        """Compare a thread's latest risk with the thresholds of the subscriptions that watch it."""
        latest, firing = record.latest, {alert.subscription: alert for alert in record.firing}
        for subscription in subscriptions:
            fire_at, clear_below = subscription.thresholds(default_threshold)
            if alert := firing.pop(subscription.name, None):
                if latest.risk < clear_below:
                    yield self.resolve(alert, latest, "fell")
                elif alert.shadow and not subscription.shadow:
                    # The subscription now delivers, so its sinks need an alert of their own.
                    yield self.resolve(alert, latest, "unsubscribed")
                    yield self._fire(thread_id, record, subscription)
            elif (
                latest.risk >= fire_at
                and latest.posts >= subscription.min_posts
                and (subscription.any_language or (record.source or {}).get("language_known", True))
            ):
                yield self._fire(thread_id, record, subscription)
        for alert in firing.values():  # Their subscriptions no longer watch this thread.
            yield self.resolve(alert, latest, "unsubscribed")

    def resolve(self, alert: AlertRecord, score: HistoryEntry, reason: Reason) -> Alert:
        alert.resolved, alert.reason = score, reason
        self._claims.withdraw_notification(alert)
        return self._announce(alert)

    def follow_to_new_claim(self, record: ThreadRecord) -> None:
        """Move a thread's firing alerts to the claim that the thread has just joined."""
        for alert in record.firing:
            self._claims.withdraw_notification(alert)
            alert.claim_id = record.member.claim

    def _fire(self, thread_id: str, record: ThreadRecord, subscription: Subscription) -> Alert:
        name = subscription.name
        record.times_fired[name] = times = record.times_fired.get(name, 0) + 1
        # The id does not depend on timing, so an alert that is made again has the same one.
        alert_id = hashlib.sha256(f"{name}\n{times}\n{thread_id}".encode()).hexdigest()[:20]
        claim_id, shadow = record.member.claim, subscription.shadow
        alert = AlertRecord(
            alert_id, thread_id, name, record.model, claim_id, record.latest, shadow
        )
        # A muted thread's alert is never delivered, so it must not use up its claim's notification.
        alert.notifies = thread_id not in self._decisions.muted and (
            subscription.every_thread or self._claims.take_notification(alert)
        )
        if alert.notifies and not shadow:
            chosen = subscription.sinks
            alert.sinks = [sink for sink in self._sinks if chosen is None or sink in chosen]
        forgotten = [earlier for earlier in record.alerts if earlier.resolved][:-MAX_RESOLVED]
        record.alerts = [*(kept for kept in record.alerts if kept not in forgotten), alert]
        return self._announce(alert)

    def _announce(self, alert: AlertRecord) -> Alert:
        message = describe_alert(self._transaction, alert, self._decisions)
        ALERTS.labels(message.state).inc()
        if self._deliver:
            for sink in alert.sinks:
                DeliveryQueue(sink, self._transaction).add(alert, self._shard)
        return message
