"""One stage on one Kafka partition, and the order of writes by which nothing is lost."""

import logging
from collections.abc import Sequence

from stream.broker import Broker, Record
from stream.store import Changes, Checkpoint, Conflict, Store
from stream.transaction import Transaction
from stream.worker.stages import Stage

log = logging.getLogger(__name__)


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

    def tend(self) -> None:
        """Do what no new record would prompt: finish a dead worker's batch, catch up, tick."""
        acknowledged = self._broker.committed(self._stage.topic, self._number)
        self._catch_up(self._resume(), acknowledged)
        if ticks := self._stage.keep_time(self._number, self._store):
            self._broker.publish(ticks)

    def _commit(self, before: Checkpoint, records: Sequence[Record], stop: int = 0) -> Checkpoint:
        if not records and not stop:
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
        after = Checkpoint(self._stage.topic.id, stop or records[-1].offset + 1, outbox)
        self._store.commit(transaction.changes(), before, after)
        # 3. Have Kafka confirm the outputs. 4. Our caller acknowledges the offsets.
        return self._drain(after)

    def _drain(self, checkpoint: Checkpoint) -> Checkpoint:
        if not checkpoint.outbox:
            return checkpoint
        self._broker.publish(checkpoint.outbox)
        drained = Checkpoint(checkpoint.topic_id, checkpoint.offset)
        self._store.commit(Changes(), checkpoint, drained)
        return drained

    def _resume(self) -> Checkpoint:
        return self._drain(self._store.checkpoint())

    def _catch_up(self, checkpoint: Checkpoint, stop: int) -> Checkpoint:
        start = self._next_offset(checkpoint)
        if start >= stop:
            return checkpoint
        log.info("%s: reading offsets %d to %d from Kafka", self._store.shard, start, stop - 1)
        for records in self._broker.read(self._stage.topic, self._number, start, stop):
            checkpoint = self._commit(checkpoint, records)
        if self._next_offset(checkpoint) < stop:  # the rest were transaction markers, or are gone
            checkpoint = self._commit(checkpoint, [], stop)
        return checkpoint

    def _next_offset(self, checkpoint: Checkpoint) -> int:
        # A topic that was deleted and made again counts from zero.
        return checkpoint.offset if checkpoint.topic_id == self._stage.topic.id else 0
