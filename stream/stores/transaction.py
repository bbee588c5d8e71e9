"""One batch's view of a store."""

from collections.abc import Sequence
from typing import Any

from msgspec import msgpack

from stream.stores.declarations import Id, Index, Table, Value
from stream.stores.read_cache import ReadCache
from stream.stores.store import Changes, Store
from stream.stores.views import Ranks, Rows


class Transaction:
    """Opens the schema's tables and indexes, and holds back all writes until the commit.

    A stage makes one for each batch. Code that only reads makes one too, and never commits it.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._cache = ReadCache(store)
        self._tables: dict[tuple[Table[Any, Any], tuple[str, ...]], Rows[Any, Any]] = {}
        self._indexes: dict[tuple[Index, tuple[str, ...]], Ranks] = {}

    def table(self, table: Table[Id, Value], *scope: str) -> Rows[Id, Value]:
        if (rows := self._tables.get((table, scope))) is None:
            rows = self._tables[table, scope] = Rows(table, scope, self._cache)
        return rows

    def index(self, index: Index, *scope: str) -> Ranks:
        if (ranks := self._indexes.get((index, scope))) is None:
            ranks = self._indexes[index, scope] = Ranks(index.name(*scope), self._cache)
        return ranks

    def next_number(self, counter: Table[str, int], shard: str) -> int:
        """Count one up on a shard's counter. The first number is 1."""
        rows = self.table(counter)
        rows.put(shard, number := (rows.get(shard) or 0) + 1)
        return number

    def stored_many(
        self, indexes: Sequence[Ranks], up_to: float, count: int
    ) -> list[dict[str, float]]:
        """What `stored(up_to, count=count)` gives for each of these indexes, in one round trip."""
        return self._store.ranked_many({ranks.name: up_to for ranks in indexes}, count)

    def changes(self) -> Changes:
        fields = {
            rows.address(id): None if value is None else msgpack.encode(value)
            for rows in self._tables.values()
            for id, value in rows.changes.items()
        }
        ranks = {
            (index.name, member): rank
            for index in self._indexes.values()
            for member, rank in index.changes.items()
        }
        return Changes(fields, ranks)

    def commit(self) -> None:
        """Write the changes. A worker commits them itself instead, with its checkpoints."""
        self._store.commit(self.changes())
