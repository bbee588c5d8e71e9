"""Keeps people's decisions on the compacted control topic, so that they outlive Redis."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing
from threading import Condition, Event, Thread

from kafka.errors import KafkaTimeoutError

from stream.decisions.in_force import Decisions
from stream.decisions.messages import DECISIONS, Decision, Subscription
from stream.decisions.subscriptions import built_in_subscription
from stream.kafka.broker import READ_TIMEOUT, Broker
from stream.kafka.topics import Record
from stream.messages import InvalidMessage, decode
from stream.metrics import DROPPED
from stream.retry import retry_until_done
from stream.settings import Settings
from stream.stores.store import Outgoing

log = logging.getLogger(__name__)


class KafkaDecisions(Decisions):
    """Decisions that every process shares. A background thread follows the control topic."""

    def __init__(self, broker: Broker, built_in: Subscription) -> None:
        """Returns only when it has read every decision made so far."""
        super().__init__(built_in)
        self._broker = broker
        self._next_offset = 0
        self._moved = Condition()
        self._stop = Event()
        self._follower = Thread(
            target=retry_until_done, args=[self._follow, self._stop], daemon=True
        )
        self._follower.start()
        self._catch_up()

    def record(self, decision: Decision) -> None:
        control = self._broker.control.name
        self._broker.publish([Outgoing(control, decision.key.encode(), decision.encode(), 0)])
        self._catch_up()

    def close(self) -> None:
        self._stop.set()
        self._follower.join(5)

    def _catch_up(self) -> None:
        [end] = self._broker.ends(self._broker.control)
        with self._moved:
            if not self._moved.wait_for(lambda: self._next_offset >= end, READ_TIMEOUT):
                raise KafkaTimeoutError(f"no answer for {self._broker.control.name}")

    def _follow(self) -> None:
        for records, reached in self._broker.poll(self._broker.control, 0, self._next_offset):
            if self._stop.is_set():
                return
            self.apply(_decisions(records))
            with self._moved:
                self._next_offset = reached
                self._moved.notify_all()


def open_decisions(broker: Broker, settings: Settings) -> closing[KafkaDecisions]:
    return closing(KafkaDecisions(broker, built_in_subscription(settings)))


def _decisions(records: Sequence[Record]) -> Iterator[Decision]:
    for record in records:
        try:
            yield decode(record.value, DECISIONS)
        except InvalidMessage as error:
            DROPPED.labels("invalid").inc()
            log.warning("Skipped offset %d of the control topic: %r", record.offset, str(error))
