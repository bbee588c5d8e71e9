"""One stage on one Kafka partition, and the order of writes by which nothing is lost."""

import logging
import time
from collections.abc import Sequence

from stream.broker import Broker, Record
from stream.metrics import CONSUMED, LATENCY, REBUILDS
from stream.stores.store import Changes, Checkpoint, Conflict, Store
from stream.stores.transaction import Transaction
from stream.worker.stages import Stage

log = logging.getLogger(__name__)

URGENT_LAG = 1000


class Partition:
    """The store's checkpoint, not Kafka's committed offset, says what has been applied.

    So any method may be cut short, or run by two workers at once, and then simply be called again.
    """

    def __init__(self, stage: Stage, number: int, store: Store, broker: Broker) -> None:
        self._stage = stage
        self._number = number
        self._store = store
        self._broker = broker

    def apply(self, records: Sequence[Record]) -> None:
        """Apply records, in offset order. When this returns they may be acknowledged."""
        checkpoint = self._resume()
        run: list[Record] = []
        for record in records:
            expected = run[-1].offset + 1 if run else self._next_offset(checkpoint)
            if record.offset > expected:
                # Faust drops what it holds during a rebalance, and Redis may have lost writes.
                checkpoint = self._catch_up(self._commit(checkpoint, run), record.offset)
                run = []
            if record.offset >= expected:
                run.append(record)
        self._commit(checkpoint, run)

    def catch_up(self, stop: int) -> Checkpoint:
        """Apply whatever is missing below the offset `stop`, straight from Kafka."""
        return self._catch_up(self._resume(), stop)

    def tend(self) -> None:
        """Do what no new record would prompt: finish a dead worker's batch, catch up, tick."""
        checkpoint = self.catch_up(self._broker.committed(self._stage.topic, self._number))
        if self._stage.is_urgent:
            # Faust has one intake for both stages, and a backlog of posts all but fills it.
            end = self._broker.ends(self._stage.topic)[self._number]
            if end - self._next_offset(checkpoint) > URGENT_LAG:
                self._catch_up(checkpoint, end)
        if ticks := self._stage.keep_time(self._number, self._store):
            self._broker.publish(ticks)

    def rescan(self) -> bool:
        """Go on with a change of subscriptions. False if there was nothing left to do."""
        if due := self._stage.is_rescanning(self._store):
            checkpoint = self._resume()
            self._commit(checkpoint, [], self._next_offset(checkpoint))
        return due

    def _commit(
        self, before: Checkpoint, records: Sequence[Record], stop: int | None = None
    ) -> Checkpoint:
        if not records and stop is None:
            return before
        # 1. Work out the new state and the outputs, writing nothing.
        transaction = Transaction(self._store)
        try:
            outbox = self._stage.process(self._number, records, transaction)
        except Exception:
            if self._store.checkpoint().position != before.position:
                raise Conflict(self._store.shard) from None  # we read another worker's writes
            raise
        # 2. Store state, offset and outputs at once, unless another worker got there first.
        offset = records[-1].offset + 1 if stop is None else stop
        after = Checkpoint(self._stage.topic.id, offset, before.serial + 1, outbox)
        self._store.commit(transaction.changes(), before, after)
        # 3. Have Kafka confirm the outputs. 4. Our caller acknowledges the offsets.
        drained = self._drain(after)
        CONSUMED.labels(self._stage.name).inc(len(records))
        latency, now = LATENCY.labels(self._stage.name), time.time()
        for record in records:
            latency.observe(now - record.time)
        return drained

    def _drain(self, checkpoint: Checkpoint) -> Checkpoint:
        if not checkpoint.outbox:
            return checkpoint
        self._broker.publish(checkpoint.outbox)
        drained = Checkpoint(checkpoint.topic_id, checkpoint.offset, checkpoint.serial)
        self._store.commit(Changes(), checkpoint, drained)
        return drained

    def _resume(self) -> Checkpoint:
        return self._drain(self._store.checkpoint())

    def _catch_up(self, checkpoint: Checkpoint, stop: int) -> Checkpoint:
        start = self._next_offset(checkpoint)
        if start >= stop:
            return checkpoint
        if not checkpoint.topic_id and self._broker.committed(self._stage.topic, self._number):
            REBUILDS.inc()
            log.warning("%s: Redis has lost its state. Rebuilding it.", self._store.shard)
        log.debug("%s: reading offsets %d to %d from Kafka", self._store.shard, start, stop - 1)
        for records in self._broker.read(self._stage.topic, self._number, start, stop):
            checkpoint = self._commit(checkpoint, records)
        if self._next_offset(checkpoint) < stop:  # the rest were transaction markers, or are gone
            checkpoint = self._commit(checkpoint, [], stop)
        return checkpoint

    def _next_offset(self, checkpoint: Checkpoint) -> int:
        # A topic that was deleted and made again counts from zero.
        return checkpoint.offset if checkpoint.topic_id == self._stage.topic.id else 0
