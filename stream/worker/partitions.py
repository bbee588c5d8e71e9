"""Applies a stage's records, and commits the results in the order that loses nothing."""

import logging
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec import structs

from stream.kafka.broker import Broker
from stream.kafka.topics import Record
from stream.metrics import CONSUMED, LATENCY, REBUILDS
from stream.stores.store import Checkpoint, Conflict, Store, has_moved, shard_of
from stream.stores.transaction import Transaction
from stream.worker.stage import Stage

log = logging.getLogger(__name__)


class _Run(NamedTuple):
    """Consecutive records of one partition, its checkpoint before them, and the offset after."""

    before: Checkpoint
    records: Sequence[Record]
    stop: int


class Partitions:
    """Runs one stage on a worker's partitions, so that each record is applied exactly once.

    The store's checkpoints, and not Kafka's committed offsets, say what has been applied. So any
    method may be cut short, or be run by two workers at once, and then simply be called again.
    """

    def __init__(self, stage: Stage, store: Store, broker: Broker) -> None:
        self._stage = stage
        self._store = store
        self._broker = broker

    def apply(self, batches: Mapping[int, Sequence[Record]]) -> None:
        """Apply each partition's records, all at once. Then they may be acknowledged."""
        runs: dict[int, _Run] = {}
        stops: dict[int, int] = {}
        for number, checkpoint in self._resume(batches).items():
            records, offset = [], self._next_offset(checkpoint)
            for record in batches[number]:
                if record.offset == offset:
                    records.append(record)
                    offset += 1
                elif record.offset > offset:
                    # Some records are missing. Faust drops those that it holds during a rebalance,
                    # and Redis may have lost its last writes.
                    stops[number] = max(stops.get(number, 0), record.offset + 1)
            if records:
                runs[number] = _Run(checkpoint, records, offset)
        self._commit(runs)
        self.catch_up(stops)

    def catch_up(self, stops: Mapping[int, int]) -> None:
        """Apply whatever each partition is missing below an offset, straight from Kafka."""
        for number, checkpoint in self._resume(stops).items():
            if self._next_offset(checkpoint) < stops[number]:
                self._read_from_kafka(number, checkpoint, stops[number])

    def upkeep(self, numbers: Sequence[int]) -> None:
        """Do the work that is due even when no record comes.

        That is to send what a dead worker left in an outbox, to apply again whatever Redis has
        lost, and to send ticks for overdue timers.
        """
        self.catch_up(self._broker.committed(self._stage.topic, numbers))
        self._broker.publish(self._stage.ticks(numbers, self._store))

    def rescan(self, numbers: Sequence[int]) -> list[int]:
        """Do the next part of any rescan. Returns the partitions that had some left to do."""
        due = [number for number in numbers if self._stage.is_rescanning(number, self._store)]
        for number, checkpoint in self._resume(due).items():
            self._commit({number: _Run(checkpoint, [], self._next_offset(checkpoint))})
        return due

    def _commit(self, runs: Mapping[int, _Run]) -> dict[str, Checkpoint]:
        if not runs:
            return {}
        # 1. Work out the new state and the outputs, writing nothing.
        before = {self._shard(number): run.before for number, run in runs.items()}
        transaction = Transaction(self._store)
        try:
            outboxes = self._stage.process({n: run.records for n, run in runs.items()}, transaction)
        except Exception:
            if has_moved(before, self._store.checkpoints(before)):
                # The failure may have come from reading another worker's newer state.
                raise Conflict(*before) from None
            raise
        # 2. Store state, offsets and outputs at once, unless another worker got there first.
        after = {
            self._shard(number): Checkpoint(
                self._stage.topic.id, run.stop, run.before.serial + 1, outboxes[number]
            )
            for number, run in runs.items()
        }
        self._store.commit(transaction.changes(), before, after)
        # 3. Send the outputs, and empty the outboxes once Kafka has confirmed them.
        drained = self._drain(after)
        # 4. Our caller acknowledges the offsets to Faust.
        consumed = [record for run in runs.values() for record in run.records]
        CONSUMED.labels(self._stage.name).inc(len(consumed))
        latency, finished = LATENCY.labels(self._stage.name), time.time()
        for record in consumed:
            latency.observe(finished - record.time)
        return drained

    def _drain(self, checkpoints: dict[str, Checkpoint]) -> dict[str, Checkpoint]:
        full = {shard: checkpoint for shard, checkpoint in checkpoints.items() if checkpoint.outbox}
        if full:
            self._broker.publish(message for shard in full for message in full[shard].outbox)
            self._store.confirm(full)
        return checkpoints | {shard: structs.replace(full[shard], outbox=[]) for shard in full}

    def _resume(self, numbers: Iterable[int]) -> dict[int, Checkpoint]:
        """Read these partitions' checkpoints, and first send anything left in their outboxes."""
        shards = {number: self._shard(number) for number in numbers}
        checkpoints = self._drain(self._store.checkpoints(shards.values()))
        return {number: checkpoints[shard] for number, shard in shards.items()}

    def _read_from_kafka(self, number: int, checkpoint: Checkpoint, stop: int) -> None:
        topic, shard, start = self._stage.topic, self._shard(number), self._next_offset(checkpoint)
        if not checkpoint.topic_id and self._broker.committed(topic, [number])[number]:
            REBUILDS.inc()
            log.warning("%s: Redis has lost its state. Rebuilding it.", shard)
        log.debug("%s: reading offsets %d to %d from Kafka", shard, start, stop - 1)
        for records in filter(None, self._broker.read(topic, number, start, stop)):
            run = _Run(checkpoint, records, records[-1].offset + 1)
            checkpoint = self._commit({number: run})[shard]
        if self._next_offset(checkpoint) < stop:  # The rest are transaction markers, or are gone.
            self._commit({number: _Run(checkpoint, [], stop)})

    def _shard(self, number: int) -> str:
        return shard_of(self._stage.name, number)

    def _next_offset(self, checkpoint: Checkpoint) -> int:
        # A topic that was deleted and made again counts from zero.
        return checkpoint.offset if checkpoint.topic_id == self._stage.topic.id else 0
