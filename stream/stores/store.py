"""What the stages ask of a store."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from msgspec import Struct

Key = tuple[str, str]  # table, field


class Outgoing(Struct, array_like=True):
    """A message on its way to Kafka."""

    topic: str
    key: bytes | None
    value: bytes
    partition: int | None = None


class Checkpoint(Struct):
    """How far a partition has been applied, and what that produced but Kafka has not confirmed."""

    topic_id: str = ""
    offset: int = 0
    serial: int = 0  # counts commits, since some consume no record
    outbox: list[Outgoing] = []

    @property
    def position(self) -> str:
        return f"{self.topic_id}@{self.offset}@{self.serial}"


Checkpoints = Mapping[str, Checkpoint]  # by shard
NONE: Checkpoints = {}


def shard_of(stage: str, partition: int) -> str:
    return f"{stage}:{partition}"


def has_moved(before: Checkpoints, now: Checkpoints) -> bool:
    return any(now[shard].position != before[shard].position for shard in before)


@dataclass
class Changes:
    """Writes that land together or not at all. None removes."""

    fields: dict[Key, bytes | None] = field(default_factory=dict)
    ranks: dict[tuple[str, str], float | None] = field(default_factory=dict)  # index, member


class Conflict(Exception):
    """Another worker moved a checkpoint first, so nothing was written."""


class Store(Protocol):
    """Tables of bytes, sorted indexes, and a checkpoint for each shard."""

    def read(self, keys: Sequence[Key]) -> list[bytes | None]: ...

    def tables(self, names: Sequence[str]) -> list[dict[str, bytes]]: ...

    def ranked(
        self,
        index: str,
        up_to: float = math.inf,
        *,
        skip: int = 0,
        count: int = -1,
        descending: bool = False,
    ) -> dict[str, float]:
        """Members and their ranks, in order of rank and then of name."""

    def due(self, horizons: Mapping[str, float], count: int = -1) -> list[dict[str, float]]:
        """What `ranked` gives for each index up to its horizon, in one round trip."""

    def size(self, index: str) -> int: ...

    def checkpoints(self, shards: Collection[str]) -> dict[str, Checkpoint]: ...

    def commit(
        self, changes: Changes, before: Checkpoints = NONE, after: Checkpoints = NONE
    ) -> None:
        """Write `changes` and `after` at once, unless any checkpoint has left `before`."""

    def confirm(self, checkpoints: Checkpoints) -> None:
        """Empty these checkpoints' outboxes, but never that of one which has replaced them."""
