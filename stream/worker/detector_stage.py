"""Connects the Detector to Kafka: it decodes the posts topic, and addresses the scores."""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from msgspec import DecodeError, Struct, json

from stream.detector.detector import Detector
from stream.detector.queries import ticks_needed
from stream.kafka.broker import Broker
from stream.kafka.dead_letters import dead_letter
from stream.kafka.topics import EVERY_PARTITION, Record
from stream.messages import INPUTS, WALL_CLOCK, Delete, Flush, Input, Post, Tick, decode
from stream.metrics import SILENCE
from stream.stores.store import Outgoing, Store, shard_of
from stream.stores.transaction import Transaction
from stream.worker.stage import Batches, Outboxes, decode_records

TIMERS_PER_TICK = 5000
# How many seconds a tick may be ahead of Kafka's clock. One from much further ahead could expire
# every live thread.
CLOCK_SKEW = 60.0


class _Ids(Struct):
    """Enough of a post to recognise a source, at a fraction of the cost of validating it."""

    id: str | int
    thread_id: str | int


class DetectorStage:
    """The `Stage` that runs the Detector on a worker's partitions of the posts topic."""

    name = "detector"

    def __init__(self, detector: Detector, broker: Broker) -> None:
        self.topic = broker.posts
        self._detector = detector
        self._broker = broker
        self._coming: list[Input] = []
        self._last_post = time.monotonic()
        SILENCE.labels("posts").set_function(lambda: time.monotonic() - self._last_post)

    def process(self, batches: Batches, transaction: Transaction) -> Outboxes:
        outboxes: Outboxes = {}
        shards: dict[str, list[Input]] = {}
        origins: dict[int, tuple[int, Record]] = {}  # By the id() of each message.
        for partition, records in batches.items():
            shards[shard_of(self.name, partition)] = own = []
            valid, outboxes[partition] = decode_records(
                self._broker, self.topic, partition, records, INPUTS
            )
            for record, decoded in valid:
                message = _with_kafka_time(decoded, record)
                if isinstance(message, Post):
                    self._last_post = time.monotonic()
                if self._belongs(message, record, partition):
                    own.append(message)
                    origins[id(message)] = partition, record
                else:  # Its producer chose another partition, so it is forwarded to the right one.
                    outboxes[partition] += self.topic.address(message)

        def refuse(post: Post, reason: str) -> None:
            partition, record = origins[id(post)]
            letter = dead_letter(self._broker, self.topic, partition, record, reason)
            outboxes[partition].append(letter)

        for update in self._detector.process_shards(shards, transaction, refuse, self._coming):
            # A thread's scores all go through one outbox, so they cannot overtake each other.
            # If its own partition is not in this batch, the lowest one that is will do.
            home = self.topic.partition_of(update.thread_id)
            outbox = outboxes[home if home in outboxes else min(outboxes)]
            outbox.append(self._broker.scores.keyed(update.thread_id, update))
        return outboxes

    def expect(self, records: Iterable[Record]) -> None:
        self._coming = []
        for record in records:
            # An invalid record is passed over here, because `process` will report it.
            with suppress(DecodeError, ValueError, RecursionError):
                ids = json.decode(record.value, type=_Ids)
                if ids.id == ids.thread_id:
                    self._coming.append(decode(record.value, INPUTS))

    def ticks(self, partitions: Sequence[int], store: Store) -> list[Outgoing]:
        """A tick goes through Kafka, so that it queues behind the posts that came before it."""
        shards = {shard_of(self.name, partition): partition for partition in partitions}
        needed = ticks_needed(Transaction(store), list(shards), time.time(), TIMERS_PER_TICK)
        outgoing = []
        for shard, at in needed.items():
            # A datetime has whole microseconds, and must not round down to before the timer.
            tick = Tick(at=datetime.fromtimestamp(at + 1e-6, UTC))
            outgoing.append(
                Outgoing(self.topic.name, EVERY_PARTITION, tick.encode(), shards[shard])
            )
        return outgoing

    def is_rescanning(self, partition: int, store: Store) -> bool:
        return self._detector.is_rescanning(store, shard_of(self.name, partition))

    def _belongs(self, message: Input, record: Record, partition: int) -> bool:
        if isinstance(message, Post | Delete) and message.thread_id:
            return self.topic.partition_of(message.thread_id) == partition
        return record.key == EVERY_PARTITION


def _with_kafka_time(message: Input, record: Record) -> Input:
    """Note when a message reached Kafka. A live one with a later date, or none, gets that time.

    Otherwise a producer whose clock runs ahead would put off its posts' scores.
    """
    if not 0 < record.time < time.time() + 86_400:  # The record has no believable time.
        return message
    update: dict[str, object] = {"kafka_time": record.time}
    if message.clock == WALL_CLOCK and not isinstance(message, Flush):
        allowance = CLOCK_SKEW if isinstance(message, Tick) else 0
        sent = datetime.fromtimestamp(record.time + allowance, UTC)
        if message.at is None or message.at > sent:
            update["created_at" if isinstance(message, Post) else "at"] = sent
    return message.model_copy(update=update)
