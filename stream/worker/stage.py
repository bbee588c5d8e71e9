"""What a worker needs from a stage: it takes Kafka's records, and gives messages to send."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from stream.kafka.broker import Broker
from stream.kafka.dead_letters import dead_letter
from stream.kafka.topics import Record, Topic
from stream.messages import InvalidMessage, M, decode
from stream.metrics import DROPPED
from stream.stores.store import Outgoing, Store
from stream.stores.transaction import Transaction

Batches = Mapping[int, Sequence[Record]]  # By partition.
Outboxes = dict[int, list[Outgoing]]  # By the partition whose records caused them.


class Stage(Protocol):
    """The Detector or the Alerter, as the Faust agent and the commit order see it."""

    name: str
    topic: Topic

    def process(self, batches: Batches, transaction: Transaction) -> Outboxes: ...

    def expect(self, records: Iterable[Record]) -> None:
        """Hint at the records that will follow the next batch."""

    def ticks(self, partitions: Sequence[int], store: Store) -> list[Outgoing]:
        """The ticks to send now, because stored timers have fallen due on the wall clock."""

    def is_rescanning(self, partition: int, store: Store) -> bool:
        """Whether even an empty batch has work to do, because of what people have decided."""


def decode_records(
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
