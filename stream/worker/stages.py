"""The Detector and the Alerter as Kafka sees them: records in, addressed messages out."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import product
from typing import Protocol, get_args

from msgspec import Struct, json

from stream.alerter import Alerter
from stream.broker import EVERYWHERE, Broker, Record, Topic
from stream.dead_letters import dead_letter
from stream.detector import Detector
from stream.messages import (
    FINDINGS,
    INPUTS,
    LIVE,
    Delete,
    Flush,
    Input,
    InvalidMessage,
    M,
    Post,
    Tick,
    decode,
)
from stream.metrics import DROPPED, SILENCE
from stream.stores.store import Outgoing, Store, shard_of
from stream.stores.transaction import Transaction
from stream.timers import Kind, index_of

TIMERS_TO_A_TICK = 5000
CLOCK_SKEW = 60.0  # a tick from further ahead could expire every live thread

Batches = Mapping[int, Sequence[Record]]  # by partition
Outboxes = dict[int, list[Outgoing]]


class Stage(Protocol):
    name: str
    topic: Topic

    def read_ahead(self, records: Iterable[Record]) -> object:
        """Let idle cores begin on a coming batch. Keep the result until that is done."""

    def process(self, batches: Batches, transaction: Transaction) -> Outboxes: ...

    def keep_time(self, partitions: Sequence[int], store: Store) -> list[Outgoing]:
        """What the passing of wall time gives cause to send."""

    def is_rescanning(self, partition: int, store: Store) -> bool:
        """Whether an empty batch has work to do, because of what people have decided."""


class _Ids(Struct):
    """Enough of a post to tell a source, at a fraction of the cost of validating it."""

    id: str | int
    thread_id: str | int


class DetectorStage:
    name = "detector"

    def __init__(self, detector: Detector, broker: Broker) -> None:
        self.topic = broker.posts
        self._detector = detector
        self._broker = broker
        self._last_post = time.monotonic()
        SILENCE.labels("posts").set_function(lambda: time.monotonic() - self._last_post)

    def read_ahead(self, records: Iterable[Record]) -> object:
        sources = []
        for record in records:
            with suppress(ValueError, RecursionError):  # `process` deals with whatever is odd
                ids = json.decode(record.value, type=_Ids)
                if ids.id == ids.thread_id:
                    sources.append(decode(record.value, INPUTS))
        return self._detector.read_ahead(sources)

    def process(self, batches: Batches, transaction: Transaction) -> Outboxes:
        outboxes: Outboxes = {}
        shards: dict[str, list[Input]] = {}
        origins: dict[int, tuple[int, Record]] = {}
        for partition, records in batches.items():
            shards[shard_of(self.name, partition)] = own = []
            valid, outboxes[partition] = _decode(
                self._broker, self.topic, partition, records, INPUTS
            )
            for record, decoded in valid:
                message = _witnessed(decoded, record)
                if isinstance(message, Post):
                    self._last_post = time.monotonic()
                if self._belongs(message, record, partition):
                    own.append(message)
                    origins[id(message)] = partition, record
                else:
                    outboxes[partition] += self.topic.address(message)

        def refuse(post: Post, reason: str) -> None:
            partition, record = origins[id(post)]
            outboxes[partition].append(
                dead_letter(self._broker, self.topic, partition, record, reason)
            )

        begun = self._detector.read_ahead([message for own in shards.values() for message in own])
        findings = self._detector.process_shards(shards, transaction, refuse)
        del begun
        for finding in findings:
            # In its own partition's outbox, a thread's scores cannot overtake each other.
            home = self.topic.partition_of(finding.thread_id)
            outbox = outboxes[home if home in outboxes else min(outboxes)]
            outbox.append(self._broker.scores.keyed(finding.thread_id, finding))
        return outboxes

    def keep_time(self, partitions: Sequence[int], store: Store) -> list[Outgoing]:
        now = time.time()
        owners = {
            index_of(kind, shard_of(self.name, partition), LIVE): partition
            for partition, kind in product(partitions, get_args(Kind))
        }
        overdue = store.due(dict.fromkeys(owners, now), TIMERS_TO_A_TICK)
        until: dict[int, float] = {}
        for partition, timers in zip(owners.values(), overdue, strict=True):
            if timers:
                # After a long stop, one tick for all that is overdue would load it all at once.
                reach = max(timers.values()) if len(timers) == TIMERS_TO_A_TICK else now
                until[partition] = min(reach, until.get(partition, now))
        # A tick goes through Kafka, so that it queues behind the posts that came before it.
        ticks = {p: Tick(at=datetime.fromtimestamp(at + 1e-6, UTC)) for p, at in until.items()}
        return [Outgoing(self.topic.name, EVERYWHERE, t.encode(), p) for p, t in ticks.items()]

    def is_rescanning(self, partition: int, store: Store) -> bool:
        return self._detector.is_rescanning(store, shard_of(self.name, partition))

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

    def read_ahead(self, records: Iterable[Record]) -> None:
        """It has no model to keep busy."""

    def process(self, batches: Batches, transaction: Transaction) -> Outboxes:
        return {
            partition: self._process(
                partition, records, transaction.within(shard_of(self.name, partition))
            )
            for partition, records in batches.items()
        }

    def _process(
        self, partition: int, records: Sequence[Record], transaction: Transaction
    ) -> list[Outgoing]:
        heard_before = self._heard_before(transaction)
        valid, outgoing = _decode(self._broker, self.topic, partition, records, FINDINGS)
        old = [finding for record, finding in valid if record.offset < heard_before]
        new = [finding for record, finding in valid if record.offset >= heard_before]
        outputs = self._alerter.process(old, transaction, deliver=False) if old else []
        outputs += self._alerter.process(new, transaction)
        topics = {"score": self._broker.risks, "alert": self._broker.alerts}
        return outgoing + [topics[out.type].keyed(out.thread_id, out) for out in outputs]

    def keep_time(self, partitions: Sequence[int], store: Store) -> list[Outgoing]:
        return []

    def is_rescanning(self, partition: int, store: Store) -> bool:
        return self._alerter.is_rescanning(store)

    def _heard_before(self, transaction: Transaction) -> int:
        """Where Kafka was when this state began. Rebuilding it must not notify people again."""
        key = transaction.shard_table, f"began:{self.topic.id}"
        transaction.prefetch_tables([transaction.shard_table])  # the counters come with it
        if transaction.get(key, int) is None:
            transaction.put(key, self._broker.committed(self.topic, [0])[0])
        return transaction.get(key, int) or 0


def _decode(
    broker: Broker,
    topic: Topic,
    partition: int,
    records: Sequence[Record],
    kinds: dict[str, type[M]],
) -> tuple[list[tuple[Record, M]], list[Outgoing]]:
    """The valid records with their messages, and a dead letter for each of the rest."""
    valid, letters = [], []
    for record in records:
        try:
            valid.append((record, decode(record.value, kinds)))
        except InvalidMessage as error:
            DROPPED.labels("invalid").inc()
            letters.append(dead_letter(broker, topic, partition, record, error))
    return valid, letters


def _witnessed(message: Input, record: Record) -> Input:
    """Date a live message no later than Kafka does, or a wrong clock would put off its score."""
    if not 0 < record.time < time.time() + 86_400:
        return message
    update: dict[str, object] = {"kafka_time": record.time}
    if message.clock == LIVE and not isinstance(message, Flush):
        sent = datetime.fromtimestamp(record.time + CLOCK_SKEW * isinstance(message, Tick), UTC)
        if message.at is None or message.at > sent:
            update["created_at" if isinstance(message, Post) else "at"] = sent
    return message.model_copy(update=update)
