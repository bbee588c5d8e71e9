"""Connects the Alerter to Kafka: it decodes the scores topic, and addresses risks and alerts."""

from collections.abc import Iterable, Sequence

from stream.alerter.alerter import Alerter
from stream.kafka.broker import Broker
from stream.kafka.topics import Record
from stream.messages import THREAD_UPDATES
from stream.stores import schema
from stream.stores.store import Outgoing, Store, shard_of
from stream.stores.transaction import Transaction
from stream.worker.stage import Batches, Outboxes, decode_records


class AlerterStage:
    """The `Stage` that runs the Alerter, in whichever worker has the scores topic's partition."""

    name = "alerter"

    def __init__(self, alerter: Alerter, broker: Broker) -> None:
        self.topic = broker.scores
        self._alerter = alerter
        self._broker = broker

    def process(self, batches: Batches, transaction: Transaction) -> Outboxes:
        return {
            partition: self._process(partition, records, transaction)
            for partition, records in batches.items()
        }

    def expect(self, records: Iterable[Record]) -> None:
        """The Alerter has no work that could begin early."""

    def ticks(self, partitions: Sequence[int], store: Store) -> list[Outgoing]:
        return []

    def is_rescanning(self, partition: int, store: Store) -> bool:
        return self._alerter.is_rescanning(store)

    def _process(
        self, partition: int, records: Sequence[Record], transaction: Transaction
    ) -> list[Outgoing]:
        shard = shard_of(self.name, partition)
        first_new = self._first_new_offset(shard, transaction)
        valid, letters = decode_records(
            self._broker, self.topic, partition, records, THREAD_UPDATES
        )
        old = [update for record, update in valid if record.offset < first_new]
        new = [update for record, update in valid if record.offset >= first_new]
        outputs = self._alerter.process(old, transaction, shard, deliver=False) if old else []
        outputs += self._alerter.process(new, transaction, shard)
        topics = {"score": self._broker.risks, "alert": self._broker.alerts}
        return letters + [topics[output.type].keyed(output.thread_id, output) for output in outputs]

    def _first_new_offset(self, shard: str, transaction: Transaction) -> int:
        """The offset that workers had acknowledged when the present state began.

        It is above 0 only if Redis lost its data. The scores below it are then applied again to
        rebuild the state, but people have already been notified of their alerts.
        """
        offsets = transaction.table(schema.FIRST_NEW_OFFSET, shard)
        if (offset := offsets.get(self.topic.id)) is None:
            offsets.put(self.topic.id, offset := self._broker.committed(self.topic, [0])[0])
        return offset
