"""Deadlines that are stored with the state, and fire when a message moves their clock."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from stream.stores.transaction import Transaction

Kind = Literal["deadlines", "expiry", "tombstones"]


def index_of(kind: Kind, shard: str, clock: str) -> str:
    return f"{kind}:{shard}:{clock}"


class Timers:
    def __init__(self, kind: Kind, transaction: Transaction) -> None:
        self._kind = kind
        self._transaction = transaction
        self._queues: defaultdict[str, list[tuple[float, str]]] = defaultdict(list)

    def load(self, clock: str, until: float) -> list[str]:
        """Let `pop_due` see the stored timers up to `until`. Returns their names."""
        stored = self._transaction.store.ranked(self._index(clock), until)
        for name, due in stored.items():
            heapq.heappush(self._queues[clock], (due, name))
        return list(stored)

    def set(self, clock: str, name: str, due: float | None) -> None:
        self._transaction.rank(self._index(clock), name, due)
        if due is not None:
            heapq.heappush(self._queues[clock], (due, name))

    def pop_due(self, clock: str, now: float) -> Iterator[tuple[str, float]]:
        """Remove and yield the timers that are due at `now`, earliest first."""
        queue = self._queues[clock]
        while queue and queue[0][0] <= now:
            due, name = heapq.heappop(queue)
            if self._transaction.ranks.get((self._index(clock), name), due) == due:  # else moved
                self.set(clock, name, None)
                yield name, due

    def _index(self, clock: str) -> str:
        return index_of(self._kind, self._transaction.shard, clock)
