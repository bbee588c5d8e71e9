"""Deadlines that are stored with the state, and fire when a message moves their clock."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Literal

from stream.stores.store import Store
from stream.stores.transaction import Transaction

Kind = Literal["deadlines", "expiry", "tombstones"]


def index_of(kind: Kind, shard: str, clock: str) -> str:
    return f"{kind}:{shard}:{clock}"


class Timers:
    def __init__(self, kind: Kind, transaction: Transaction) -> None:
        self._kind = kind
        self._transaction = transaction
        self._queues: defaultdict[str, list[tuple[float, str]]] = defaultdict(list)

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

    @staticmethod
    def load(horizons: "Horizons", store: Store) -> list[str]:
        """Let `pop_due` see the stored timers up to these times. Returns the threads they name."""
        stored = store.due({timers._index(clock): at for (timers, clock), at in horizons.items()})
        threads: list[str] = []
        for (timers, clock), found in zip(horizons, stored, strict=True):
            for name, due in found.items():
                heapq.heappush(timers._queues[clock], (due, name))
            threads += found if timers._kind != "tombstones" else ()
        return threads


Horizons = Mapping[tuple[Timers, str], float]  # by timers and clock
