"""The Detector and the Alerter as Kafka sees them: records in, addressed messages out."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Protocol

from stream.alerter import Alerter
from stream.broker import EVERYWHERE, Broker, Record, Topic
from stream.detector import Detector
from stream.messages import (
    FINDINGS,
    INPUTS,
    LIVE,
    Alert,
    DeadLetter,
    Delete,
    Finding,
    Input,
    InvalidMessage,
    Post,
    Tick,
    decode,
)
from stream.store import Outgoing, Store
from stream.transaction import Transaction

EXCERPT_BYTES = 4096


class Stage(Protocol):
    name: str
    topic: Topic

    def process(
        self, partition: int, records: Sequence[Record], transaction: Transaction
    ) -> list[Outgoing]: ...

    def keep_time(self, partition: int, store: Store) -> list[Outgoing]:
        """What the passing of wall time gives cause to send."""


class DetectorStage:
    name = "detector"

    def __init__(self, detector: Detector, broker: Broker) -> None:
        self.topic = broker.posts
        self._detector = detector
        self._broker = broker

    def process(
        self, partition: int, records: Sequence[Record], transaction: Transaction
    ) -> list[Outgoing]:
        messages, outgoing = [], []
        for record in records:
            try:
                message = _witnessed(decode(record.value, INPUTS), record)
            except InvalidMessage as error:
                outgoing.append(_dead_letter(self._broker, self.topic, partition, record, error))
                continue
            if self._belongs(message, record, partition):
                messages.append(message)
            else:
                outgoing += self.topic.address(message)
        findings = self._detector.process(messages, transaction)
        return outgoing + [_addressed(finding, self._broker.scores) for finding in findings]

    def keep_time(self, partition: int, store: Store) -> list[Outgoing]:
        # The tick goes through Kafka, so that it queues behind the posts that came before it.
        now = time.time()
        if not store.due(LIVE, now):
            return []
        tick = Tick(at=datetime.fromtimestamp(now, UTC))
        return [Outgoing(self.topic.name, EVERYWHERE, tick.encode(), partition)]

    def _belongs(self, message: Input, record: Record, partition: int) -> bool:
        if isinstance(message, Post | Delete) and message.thread_id:
            return self.topic.partition_of(message.thread_id) == partition
        return record.key == EVERYWHERE


class AlerterStage:
    name = "alerter"

    def __init__(self, alerter: Alerter, broker: Broker) -> None:
        self.topic = broker.scores
        self._alerter = alerter
        self._broker = broker

    def process(
        self, partition: int, records: Sequence[Record], transaction: Transaction
    ) -> list[Outgoing]:
        findings, outgoing = [], []
        for record in records:
            try:
                findings.append(decode(record.value, FINDINGS))
            except InvalidMessage as error:
                outgoing.append(_dead_letter(self._broker, self.topic, partition, record, error))
        alerts = self._alerter.process(findings, transaction)
        return outgoing + [_addressed(alert, self._broker.alerts) for alert in alerts]

    def keep_time(self, partition: int, store: Store) -> list[Outgoing]:
        return []


def _witnessed(message: Input, record: Record) -> Input:
    """Date a live message no later than Kafka does, or a wrong clock would put off its score."""
    if message.clock != LIVE or not 0 < record.time < time.time() + 86_400:
        return message
    sent = datetime.fromtimestamp(record.time, UTC)
    if isinstance(message, Post) and message.created_at > sent:
        return message.model_copy(update={"created_at": sent})
    if isinstance(message, Delete) and (message.at is None or message.at > sent):
        return message.model_copy(update={"at": sent})
    return message


def _addressed(message: Finding | Alert, topic: Topic) -> Outgoing:
    return Outgoing(topic.name, message.thread_id.encode(), message.encode())


def _dead_letter(
    broker: Broker, topic: Topic, partition: int, record: Record, error: InvalidMessage
) -> Outgoing:
    letter = DeadLetter(
        id=f"{topic.name}/{partition}/{record.offset}",
        topic=topic.name,
        partition=partition,
        offset=record.offset,
        reason=str(error),
        excerpt=record.value[:EXCERPT_BYTES].decode(errors="backslashreplace"),
    )
    return Outgoing(broker.dead_letters.name, None, letter.encode())
