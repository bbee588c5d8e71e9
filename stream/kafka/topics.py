"""A Kafka topic, its records, and which partition each of our messages goes to."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from kafka.partitioner import murmur2

from stream.messages import Delete, Input, Message, Post
from stream.stores.store import Outgoing

EVERY_PARTITION = b"ttt:every-partition"  # The key of a message that is copied to each partition.


class Record(NamedTuple):
    """A message as Kafka holds it, before it is decoded."""

    offset: int
    key: bytes | None
    value: bytes
    time: float

    @classmethod
    def of(cls, fetched: Any) -> "Record":
        """Takes a record from either kafka-python or aiokafka."""
        return cls(fetched.offset, fetched.key, fetched.value or b"", fetched.timestamp / 1000)


@dataclass(frozen=True)
class Topic:
    """One of ttt's topics, as it was when the process connected. It addresses messages to it."""

    name: str
    id: str  # Kafka gives a new id to a topic that is deleted and made again.
    partitions: int

    def partition_of(self, thread_id: str) -> int:
        """The partition that the Java client's default partitioner gives this key."""
        return _hash(thread_id) % self.partitions

    def keyed(self, thread_id: str, message: Message) -> Outgoing:
        key, partition = thread_id.encode(), self.partition_of(thread_id)
        return Outgoing(self.name, key, message.encode(), partition)

    def address(self, message: Input) -> list[Outgoing]:
        """A message goes to its thread's partition. One that names no thread goes to them all."""
        if isinstance(message, Post | Delete) and message.thread_id:
            return [self.keyed(message.thread_id, message)]
        value = message.encode()
        return [Outgoing(self.name, EVERY_PARTITION, value, p) for p in range(self.partitions)]


@lru_cache(2**14)  # kafka-python computes the hash in pure Python, which is slow.
def _hash(key: str) -> int:
    return int(murmur2(key.encode()) & 0x7FFFFFFF)
