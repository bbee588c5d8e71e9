"""Takes one sink's queue to it, on a thread of its own, so that a dead sink holds up nothing else.

A delivery leaves the queue only after the sink has answered, so a crash may repeat one.
"""

import hashlib
import time
from collections.abc import Callable
from datetime import UTC, datetime

from msgspec import Struct

from stream.cases import Firing, describe
from stream.desk.decisions import Subscription
from stream.desk.desk import Desk
from stream.metrics import DELIVERIES
from stream.sinks.line import Line
from stream.sinks.queue import Delivery, deliveries_of, order_of
from stream.sinks.sink import Overflow, Sink
from stream.stores.store import Store
from stream.stores.transaction import Transaction

HOUR = 3600.0
TOO_LATE = 72 * HOUR  # a delivery that has waited this long joins the overflow
FIRST_SUMMARY_AFTER = 5.0
SUMMARY_EVERY = 900.0
REMIND_EVERY = 60.0
REMIND_OF_RESOLVED = 300.0
REMINDER_SIZE = 200


class Ledger(Struct):
    """What one sink has heard of one subscription."""

    sent: list[float] = []  # when, within the last hour
    held: int = 0
    held_since: float = 0.0
    riskiest: list[tuple[float, str]] = []
    summarised_at: float = 0.0


class Courier:
    def __init__(
        self, name: str, sink: Sink, desk: Desk, store: Store, now: Callable[[], float] = time.time
    ) -> None:
        self.name = name
        self.line = Line(name, sink.pace)
        self._sink = sink
        self._desk = desk
        self._store = store
        self._now = now
        self._ledgers = f"ledgers:{name}"
        self._told = f"told:{name}"  # the alerts that the sink knows of
        self._next_reminder = 0.0

    def work(self, closing: bool = False) -> bool:
        """Do the next thing that is due. False if there was none, or it has to wait."""
        transaction = Transaction(self._store)
        steps = self._remind, lambda t: self._summarise(t, closing), self._deliver
        if worked := any(step(transaction) for step in steps):
            transaction.commit()
        return worked

    def _deliver(self, transaction: Transaction) -> bool:
        for number in self._store.ranked(order_of(self.name), count=1):
            key = deliveries_of(self.name), number
            if (delivery := transaction.get(key, Delivery)) is not None:
                settle = self._resolve if delivery.firing.resolved else self._fire
                if not settle(delivery, transaction):
                    return False
            transaction.put(key, None)
            transaction.rank(order_of(self.name), number, None)
            return True
        return False

    def _fire(self, delivery: Delivery, transaction: Transaction) -> bool:
        firing, now = delivery.firing, self._now()
        alert = describe(firing, self._desk, transaction)
        if alert.muted or not alert.source:  # muted or erased while it waited
            return True
        ledger = transaction.get((self._ledgers, firing.subscription), Ledger) or Ledger()
        ledger.sent = [sent for sent in ledger.sent if sent > now - HOUR]
        if (
            len(ledger.sent) >= self._cap(firing.subscription)
            or now - delivery.queued_at > TOO_LATE
        ):
            DELIVERIES.labels(self.name, "summarised").inc()
            ledger.held, ledger.held_since = ledger.held + 1, ledger.held_since or now
            ledger.riskiest = sorted([*ledger.riskiest, (-alert.risk, alert.thread_id)])[:10]
        elif self.line.is_ready and self.line.send(self._sink.alert(alert)):
            ledger.sent.append(now)
            transaction.put((self._told, firing.alert_id), delivery)
        else:
            return False
        transaction.put((self._ledgers, firing.subscription), ledger)
        return True

    def _resolve(self, delivery: Delivery, transaction: Transaction) -> bool:
        key = self._told, delivery.firing.alert_id
        if transaction.get(key, Delivery) is None:
            return True
        alert = describe(delivery.firing, self._desk, transaction)
        is_news = self._sink.wants(alert) and self._now() - delivery.queued_at <= TOO_LATE
        if is_news and not (self.line.is_ready and self.line.send(self._sink.alert(alert))):
            return False
        transaction.put(key, Delivery(delivery.firing, self._now()) if self._sink.forgets else None)
        return True

    def _summarise(self, transaction: Transaction, closing: bool) -> bool:
        for name in transaction.fields(self._ledgers) if self.line.is_ready else ():
            ledger = transaction.get((self._ledgers, name), Ledger) or Ledger()
            due = max(ledger.held_since + FIRST_SUMMARY_AFTER, ledger.summarised_at + SUMMARY_EVERY)
            last_call = closing and not self._store.size(order_of(self.name))
            if ledger.held and (last_call or due <= self._now()):
                identity = f"{name}\n{ledger.held_since}\n{ledger.held}".encode()
                overflow = Overflow(
                    id=hashlib.sha256(identity).hexdigest()[:20] + "-overflow",
                    subscription=name,
                    alerts=ledger.held,
                    since=datetime.fromtimestamp(ledger.held_since, UTC),
                    thread_ids=[thread_id for _, thread_id in ledger.riskiest],
                )
                if not self.line.send(self._sink.overflow(overflow)):
                    return False
                transaction.put(
                    (self._ledgers, name), Ledger(ledger.sent, summarised_at=self._now())
                )
                return True
        return False

    def _remind(self, transaction: Transaction) -> bool:
        now = self._now()
        if not (self._sink.forgets and self.line.is_ready and now >= self._next_reminder):
            return False
        current: list[Firing] = []
        for alert_id in transaction.fields(self._told):
            told = transaction.get((self._told, alert_id), Delivery)
            if told and told.firing.resolved and now - told.queued_at > REMIND_OF_RESOLVED:
                transaction.put((self._told, alert_id), None)
            elif told and told.firing.thread_id not in self._desk.muted:
                current.append(told.firing)
        for start in range(0, len(current), REMINDER_SIZE):
            some = current[start : start + REMINDER_SIZE]
            alerts = [describe(firing, self._desk, transaction) for firing in some]
            if not self.line.send(self._sink.reminder(alerts)):
                return False
        self._next_reminder = now + REMIND_EVERY
        return True

    def _cap(self, name: str) -> int:
        rule = self._desk.watchlist.subscriptions.get(name)
        return rule.max_per_hour if rule else int(Subscription.model_fields["max_per_hour"].default)
