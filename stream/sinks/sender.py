"""Sends one sink the alerts in its queue."""

import hashlib
import time
from collections.abc import Callable
from datetime import UTC, datetime

from stream.alerter.delivery_queue import DeliveryQueue
from stream.alerter.queries import describe_alert
from stream.decisions.in_force import Decisions
from stream.decisions.messages import Subscription
from stream.messages import Alert
from stream.metrics import DELIVERIES
from stream.sinks.connection import SinkConnection
from stream.sinks.sink import Overflow, Sink
from stream.stores import schema
from stream.stores.records import AlertRecord, Delivery, SinkHistory
from stream.stores.store import Store
from stream.stores.transaction import Transaction

HOUR = 3600.0
TOO_LATE = 72 * HOUR  # An alert that has waited this long is only counted in a summary.
FIRST_SUMMARY_AFTER = 5.0
SUMMARY_EVERY = 900.0
REMIND_EVERY = 60.0
REMIND_OF_RESOLVED = 300.0  # For how long reminders still include an alert that has resolved.
REMINDER_SIZE = 200  # Alerts in one request.


class Sender:
    """Delivers one sink's queue in order, within each subscription's hourly cap.

    Alerts over the cap are counted, and sent as one summary. A delivery leaves the queue only
    after the sink has answered, so a crash may repeat one but cannot lose one.
    """

    def __init__(
        self,
        name: str,
        sink: Sink,
        decisions: Decisions,
        store: Store,
        now: Callable[[], float] = time.time,
    ) -> None:
        self.name = name
        self.connection = SinkConnection(name, sink.min_interval)
        self._sink = sink
        self._decisions = decisions
        self._store = store
        self._now = now
        self._next_reminder = 0.0

    def work(self, closing: bool = False) -> bool:
        """Do the next thing that is due. Returns False if there is none, or if it has to wait.

        With `closing`, a summary is sent as soon as the queue is empty, even before it is due.
        """
        transaction = Transaction(self._store)
        worked = (
            self._remind(transaction)
            or self._summarise(transaction, closing)
            or self._deliver(transaction)
        )
        if worked:
            transaction.commit()
        return worked

    def _deliver(self, transaction: Transaction) -> bool:
        queue = DeliveryQueue(self.name, transaction)
        if (delivery_id := queue.oldest()) is None:
            return False
        if delivery := queue.get(delivery_id):
            send = self._send_resolved if delivery.alert.resolved else self._send_firing
            if not send(delivery, transaction):
                return False
        queue.remove(delivery_id)
        return True

    def _send_firing(self, delivery: Delivery, transaction: Transaction) -> bool:
        alert, now = describe_alert(transaction, delivery.alert, self._decisions), self._now()
        if alert.muted or not alert.source:  # It was muted or erased while it waited.
            return True
        histories = transaction.table(schema.SINK_HISTORY, self.name)
        history = histories.get(alert.subscription) or SinkHistory()
        history.sent = [sent for sent in history.sent if sent > now - HOUR]
        is_over_cap = len(history.sent) >= self._hourly_cap(alert.subscription)
        if is_over_cap or now - delivery.queued_at > TOO_LATE:
            DELIVERIES.labels(self.name, "summarised").inc()
            history.held, history.held_since = history.held + 1, history.held_since or now
            history.riskiest = sorted([*history.riskiest, (-alert.risk, alert.thread_id)])[:10]
        elif self._send(alert):
            history.sent.append(now)
            transaction.table(schema.SENT_ALERTS, self.name).put(alert.alert_id, delivery)
        else:
            return False
        histories.put(alert.subscription, history)
        return True

    def _send_resolved(self, delivery: Delivery, transaction: Transaction) -> bool:
        sent_alerts = transaction.table(schema.SENT_ALERTS, self.name)
        if sent_alerts.get(delivery.alert.alert_id) is None:  # The sink never heard it fire.
            return True
        alert = describe_alert(transaction, delivery.alert, self._decisions)
        is_wanted = self._sink.wants(alert) and self._now() - delivery.queued_at <= TOO_LATE
        if is_wanted and not self._send(alert):
            return False
        # It is kept for a while from now, so that the next reminders repeat that it has resolved.
        kept = Delivery(delivery.alert, self._now()) if self._sink.needs_reminders else None
        sent_alerts.put(alert.alert_id, kept)
        return True

    def _summarise(self, transaction: Transaction, closing: bool) -> bool:
        histories = transaction.table(schema.SINK_HISTORY, self.name)
        for name in histories.ids() if self.connection.is_ready else ():
            history = histories.get(name) or SinkHistory()
            due = max(
                history.held_since + FIRST_SUMMARY_AFTER, history.summarised_at + SUMMARY_EVERY
            )
            is_last_chance = closing and not DeliveryQueue(self.name, transaction).size()
            if history.held and (is_last_chance or due <= self._now()):
                if not self.connection.send(self._sink.overflow(_overflow(name, history))):
                    return False
                histories.put(name, SinkHistory(history.sent, summarised_at=self._now()))
                return True
        return False

    def _remind(self, transaction: Transaction) -> bool:
        now = self._now()
        if (
            not (self._sink.needs_reminders and self.connection.is_ready)
            or now < self._next_reminder
        ):
            return False
        sent_alerts = transaction.table(schema.SENT_ALERTS, self.name)
        current: list[AlertRecord] = []
        for alert_id in sent_alerts.ids():
            sent = sent_alerts.get(alert_id)
            if sent and sent.alert.resolved and now - sent.queued_at > REMIND_OF_RESOLVED:
                sent_alerts.put(alert_id, None)
            elif sent and sent.alert.thread_id not in self._decisions.muted:
                current.append(sent.alert)
        for start in range(0, len(current), REMINDER_SIZE):
            some = current[start : start + REMINDER_SIZE]
            alerts = [describe_alert(transaction, alert, self._decisions) for alert in some]
            if not self.connection.send(self._sink.reminder(alerts)):
                return False
        self._next_reminder = now + REMIND_EVERY
        return True

    def _send(self, alert: Alert) -> bool:
        return self.connection.is_ready and self.connection.send(self._sink.alert(alert))

    def _hourly_cap(self, name: str) -> int:
        if subscription := self._decisions.watchlist.subscriptions.get(name):
            return subscription.max_per_hour
        return int(Subscription.model_fields["max_per_hour"].default)


def _overflow(subscription: str, history: SinkHistory) -> Overflow:
    identity = f"{subscription}\n{history.held_since}\n{history.held}".encode()
    return Overflow(
        id=hashlib.sha256(identity).hexdigest()[:20] + "-overflow",
        subscription=subscription,
        alerts=history.held,
        since=datetime.fromtimestamp(history.held_since, UTC),
        thread_ids=[thread_id for _, thread_id in history.riskiest],
    )
