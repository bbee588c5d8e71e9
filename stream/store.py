"""What the stages ask of a store, and the store that lives in memory."""

from collections import defaultdict
from collections.abc import Sequence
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
    outbox: list[Outgoing] = []

    @property
    def position(self) -> str:
        return f"{self.topic_id}@{self.offset}"


@dataclass
class Changes:
    """Writes that land together or not at all. None removes."""

    fields: dict[Key, bytes | None] = field(default_factory=dict)
    deadlines: dict[tuple[str, str], float | None] = field(default_factory=dict)  # clock, thread


class Conflict(Exception):
    """Another worker moved the checkpoint first, so nothing was written."""


class Store(Protocol):
    """Tables of bytes, shared by all shards; deadlines and a checkpoint, for this shard alone."""

    shard: str

    def read(self, keys: Sequence[Key]) -> list[bytes | None]: ...

    def due(self, clock: str, until: float) -> dict[str, float]:
        """The threads whose deadline on `clock` is at or before `until`."""

    def checkpoint(self) -> Checkpoint: ...

    def commit(self, changes: Changes, before: Checkpoint, after: Checkpoint) -> None:
        """Write `changes` and `after` at once, unless the checkpoint has left `before`."""


class MemoryStore:
    shard = "memory"

    def __init__(self) -> None:
        self._fields: dict[Key, bytes] = {}
        self._deadlines: defaultdict[str, dict[str, float]] = defaultdict(dict)
        self._checkpoint = Checkpoint()

    def read(self, keys: Sequence[Key]) -> list[bytes | None]:
        return [self._fields.get(key) for key in keys]

    def due(self, clock: str, until: float) -> dict[str, float]:
        return {thread: due for thread, due in self._deadlines[clock].items() if due <= until}

    def checkpoint(self) -> Checkpoint:
        return self._checkpoint

    def commit(self, changes: Changes, before: Checkpoint, after: Checkpoint) -> None:
        if self._checkpoint.position != before.position:
            raise Conflict(self.shard)
        for key, value in changes.fields.items():
            if value is None:
                self._fields.pop(key, None)
            else:
                self._fields[key] = value
        for (clock, thread), due in changes.deadlines.items():
            if due is None:
                self._deadlines[clock].pop(thread, None)
            else:
                self._deadlines[clock][thread] = due
        self._checkpoint = after
