"""One batch's view of a store: it reads through a cache, and its writes wait for the commit."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from msgspec import msgpack

from stream.store import Changes, Key, Store

T = TypeVar("T")


class Transaction:
    def __init__(self, store: Store) -> None:
        self.shard = store.shard
        self._store = store
        self._stored: dict[Key, bytes | None] = {}
        self._values: dict[Key, Any] = {}
        self._written: set[Key] = set()
        self._deadlines: dict[tuple[str, str], float | None] = {}
        self._queues: defaultdict[str, list[tuple[float, str]]] = defaultdict(list)

    def prefetch(self, keys: Iterable[Key]) -> None:
        """Fetch in one round trip what `get` would otherwise fetch one key at a time."""
        missing = [k for k in set(keys) if k not in self._stored and k not in self._values]
        if missing:
            self._stored.update(zip(missing, self._store.read(missing), strict=True))

    def get(self, key: Key, kind: type[T]) -> T | None:
        if key not in self._values:
            if key not in self._stored:
                self.prefetch([key])
            raw = self._stored[key]
            self._values[key] = None if raw is None else msgpack.decode(raw, type=kind)
        value: T | None = self._values[key]
        return value

    def put(self, key: Key, value: object) -> None:
        """Store `value` as it will be when the batch ends. None removes the key."""
        self._values[key] = value
        self._written.add(key)

    def load_deadlines(self, clock: str, until: float) -> list[str]:
        """Let `pop_due` see the stored deadlines up to `until`. Returns their threads."""
        stored = self._store.due(clock, until)
        for thread, due in stored.items():
            heapq.heappush(self._queues[clock], (due, thread))
        return list(stored)

    def set_deadline(self, clock: str, thread: str, due: float | None) -> None:
        self._deadlines[clock, thread] = due
        if due is not None:
            heapq.heappush(self._queues[clock], (due, thread))

    def pop_due(self, clock: str, now: float) -> Iterator[str]:
        """Remove and yield the threads that are due at `now`, earliest first."""
        queue = self._queues[clock]
        while queue and queue[0][0] <= now:
            due, thread = heapq.heappop(queue)
            if self._deadlines.get((clock, thread), due) == due:  # else since moved or removed
                self._deadlines[clock, thread] = None
                yield thread

    def changes(self) -> Changes:
        values = ((key, self._values[key]) for key in self._written)
        fields = {key: None if value is None else msgpack.encode(value) for key, value in values}
        return Changes(fields, self._deadlines)
