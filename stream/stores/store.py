"""The operations that a store must offer. Redis and SQLite both implement them."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from msgspec import Struct

Address = tuple[str, str]  # The name of a hash and one of its fields, or of an index and a member.

LOCAL_SHARD = "local"  # The embedded mode has no partitions, so it has only this shard.


def shard_of(stage: str, partition: int) -> str:
    """A shard is the part of a stage's state that belongs to one Kafka partition."""
    return f"{stage}:{partition}"


class Outgoing(Struct, array_like=True):
    """A message that is ready to be sent to Kafka."""

    topic: str
    key: bytes | None
    value: bytes
    partition: int | None = None


class Checkpoint(Struct):
    """How far a worker has applied one partition, and the outputs that Kafka has yet to confirm."""

    topic_id: str = ""
    offset: int = 0  # The offset of the next record to apply.
    serial: int = 0  # Counts commits, because some of them do not move the offset.
    outbox: list[Outgoing] = []

    @property
    def position(self) -> str:
        return f"{self.topic_id}@{self.offset}@{self.serial}"


Checkpoints = Mapping[str, Checkpoint]  # By shard.
NO_CHECKPOINTS: Checkpoints = {}


def has_moved(before: Checkpoints, now: Checkpoints) -> bool:
    return any(now[shard].position != before[shard].position for shard in before)


@dataclass
class Changes:
    """Writes that a store makes together or not at all. A value of None removes the entry."""

    fields: dict[Address, bytes | None] = field(default_factory=dict)
    ranks: dict[Address, float | None] = field(default_factory=dict)


class Conflict(Exception):
    """Another worker moved a checkpoint first, so nothing was written."""


class Store(Protocol):
    """Holds hashes of bytes, sorted indexes, and a checkpoint for each shard.

    It knows nothing of what the bytes mean. Stages use it through a `Transaction`.
    """

    def read(self, addresses: Sequence[Address]) -> list[bytes | None]:
        """The value of each of these fields, in one round trip."""

    def hashes(self, names: Sequence[str]) -> list[dict[str, bytes]]:
        """All the fields of each of these hashes, in one round trip."""

    def ranked(
        self,
        index: str,
        up_to: float = math.inf,
        *,
        skip: int = 0,
        count: int = -1,
        descending: bool = False,
    ) -> dict[str, float]:
        """An index's members and their ranks, in order of rank and then of name."""

    def ranked_many(self, limits: Mapping[str, float], count: int = -1) -> list[dict[str, float]]:
        """What `ranked` gives for each of these indexes up to its limit, in one round trip."""

    def size(self, index: str) -> int: ...

    def checkpoints(self, shards: Collection[str]) -> dict[str, Checkpoint]: ...

    def commit(
        self,
        changes: Changes,
        before: Checkpoints = NO_CHECKPOINTS,
        after: Checkpoints = NO_CHECKPOINTS,
    ) -> None:
        """Write `changes` and the checkpoints `after` at once.

        Raises Conflict, and writes nothing, if any checkpoint is no longer as in `before`.
        """

    def confirm(self, checkpoints: Checkpoints) -> None:
        """Empty these checkpoints' outboxes. A later checkpoint's outbox is left alone."""
