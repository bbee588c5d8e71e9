"""Timers that are stored with the state, and that fire when a message moves their clock."""

import heapq
import math
from collections.abc import Iterator

from stream.messages import WALL_CLOCK, Flush, Input, Tick
from stream.stores.declarations import Index
from stream.stores.transaction import Transaction
from stream.stores.views import Ranks


def clock_reading(message: Input) -> float | None:
    """The time to which a message moves its clock, or None if it does not move it.

    A replay is sorted by time, so each of its posts moves its clock. Live posts come in any
    order, so only a tick moves the wall clock.
    """
    if isinstance(message, Flush):
        return math.inf
    if message.at and (isinstance(message, Tick) or message.clock != WALL_CLOCK):
        return message.at.timestamp()
    return None


class Timers:
    """One shard's timers of one kind, such as its deadlines, for the length of a batch."""

    def __init__(self, index: Index, shard: str, transaction: Transaction) -> None:
        self._index = index
        self._shard = shard
        self._transaction = transaction
        self._queues: dict[str, _Queue] = {}

    def set(self, clock: str, name: str, due: float | None) -> None:
        """Start a timer, or move it. A `due` of None cancels it."""
        self._queue(clock).set(name, due)

    def pop_due(self, clock: str, now: float) -> Iterator[tuple[str, float]]:
        """Remove and yield the timers that are due at `now`, the earliest first."""
        return self._queue(clock).pop_due(now)

    def _queue(self, clock: str) -> "_Queue":
        if clock not in self._queues:
            self._queues[clock] = _Queue(self._transaction.index(self._index, self._shard, clock))
        return self._queues[clock]


class _Queue:
    """One clock's timers in a heap. Stored timers join the heap when the clock reaches them."""

    def __init__(self, ranks: Ranks) -> None:
        self._ranks = ranks
        self._heap = sorted((due, name) for name, due in ranks.changes.items() if due is not None)
        self._loaded_up_to = -math.inf

    def set(self, name: str, due: float | None) -> None:
        self._ranks.put(name, due)
        if due is not None:
            heapq.heappush(self._heap, (due, name))

    def pop_due(self, now: float) -> Iterator[tuple[str, float]]:
        if now > self._loaded_up_to:
            self._load(now)
        while self._heap and self._heap[0][0] <= now:
            due, name = heapq.heappop(self._heap)
            # A timer that has been moved or cancelled leaves its old entry behind in the heap.
            if self._ranks.changes.get(name, due) == due:
                self._ranks.put(name, None)
                yield name, due

    def _load(self, now: float) -> None:
        stored = self._ranks.stored_up_to(now)
        for name, due in stored.ranks.items():
            if due > self._loaded_up_to:
                heapq.heappush(self._heap, (due, name))
        self._loaded_up_to = stored.up_to
