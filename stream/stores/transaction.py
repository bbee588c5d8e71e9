"""One batch's view of a store: it reads through a cache, and its writes wait for the commit."""

from collections import defaultdict
from collections.abc import Iterable
from copy import copy
from typing import Any, Self, TypeVar

from msgspec import msgpack

from stream.stores.store import Changes, Key, Store

T = TypeVar("T")
LOCAL = "local"  # the embedded mode's one shard


class Transaction:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.shard = LOCAL
        self._stored: dict[Key, bytes | None] = {}
        self._stored_fields: dict[str, set[str]] = {}  # of the tables that were fetched whole
        self._values: dict[Key, Any] = {}
        self._written: defaultdict[str, dict[str, Any]] = defaultdict(dict)  # by table
        self.ranks: dict[tuple[str, str], float | None] = {}

    @property
    def shard_table(self) -> str:
        return f"shard:{self.shard}"

    def within(self, shard: str) -> Self:
        """The same transaction, as one shard sees it."""
        view = copy(self)
        view.shard = shard
        return view

    def prefetch(self, keys: Iterable[Key]) -> None:
        """Fetch in one round trip what `get` would otherwise fetch one key at a time."""
        missing = [k for k in set(keys) if k not in self._stored and k not in self._values]
        if missing:
            self._stored.update(zip(missing, self.store.read(missing), strict=True))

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
        table, field = key
        self._values[key] = self._written[table][field] = value

    def prefetch_tables(self, tables: Iterable[str]) -> None:
        if not (missing := [table for table in tables if table not in self._stored_fields]):
            return
        for table, stored in zip(missing, self.store.tables(missing), strict=True):
            self._stored.update(((table, field), value) for field, value in stored.items())
            self._stored_fields[table] = set(stored)

    def fields(self, table: str) -> list[str]:
        """Fetch a whole table, and name its fields."""
        self.prefetch_tables([table])
        written = self._written[table]
        live = (field for field, value in written.items() if value is not None)
        return sorted([*self._stored_fields[table].difference(written), *live])

    def rank(self, index: str, member: str, rank: float | None) -> None:
        self.ranks[index, member] = rank

    def members(self, index: str) -> list[str]:
        """A whole index in order, with this batch's changes."""
        changed = {member: rank for (name, member), rank in self.ranks.items() if name == index}
        ranks = (self.store.ranked(index) | changed).items()
        return [member for _, member in sorted((r, m) for m, r in ranks if r is not None)]

    def count(self, name: str) -> int:
        """The next number of one of this shard's counters."""
        key = self.shard_table, name
        number = (self.get(key, int) or 0) + 1
        self.put(key, number)
        return number

    def changes(self) -> Changes:
        fields = {
            (table, field): None if value is None else msgpack.encode(value)
            for table, written in self._written.items()
            for field, value in written.items()
        }
        return Changes(fields, self.ranks)

    def commit(self) -> None:
        """For a writer that keeps no checkpoint, because it consumes nothing from Kafka."""
        self.store.commit(self.changes())
