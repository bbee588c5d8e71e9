"""A table and an index as one transaction sees them: what is stored, with its own changes."""

import math
from collections.abc import Iterable
from typing import Generic

from stream.stores.declarations import Id, Table, Value
from stream.stores.read_cache import ReadCache, StoredRanks
from stream.stores.store import Address


class Rows(Generic[Id, Value]):
    """The rows of one table within one scope, by id. `Transaction.table` opens it."""

    def __init__(self, table: Table[Id, Value], scope: tuple[str, ...], cache: ReadCache) -> None:
        self.changes: dict[Id, Value | None] = {}
        self._table = table
        self._key = table.key_prefix(*scope)
        self._cache = cache
        self._values: dict[Id, Value | None] = {}

    def get(self, id: Id) -> Value | None:
        if id not in self._values:
            stored = self._cache.field(self.address(id))
            self._values[id] = None if stored is None else self._table.decoder.decode(stored)
        return self._values[id]

    def put(self, id: Id, value: Value | None) -> None:
        """Store `value` as it will be when the transaction commits. None removes the row."""
        self._values[id] = self.changes[id] = value

    def ids(self: "Rows[str, Value]") -> list[str]:
        """Every row's id, sorted. This reads the whole hash, so keep it out of a scoring step."""
        prefix = self._table.field_prefix
        fields = self._cache.hash(self._key)
        stored = {field.removeprefix(prefix) for field in fields if field.startswith(prefix)}
        written = (id for id, value in self.changes.items() if value is not None)
        return sorted([*stored.difference(self.changes), *written])

    def prefetch(self, ids: Iterable[Id]) -> None:
        """Hint that these rows will be read soon, so that one round trip can fetch them all."""
        self._cache.expect_fields([self.address(id) for id in ids if id not in self._values])

    def prefetch_ids(self) -> None:
        """Hint that `ids` will be called soon."""
        self._cache.expect_hash(self._key)

    def address(self, id: Id) -> Address:
        if self._table.has_id_in_field:
            return self._key, f"{self._table.field_prefix}{id}"
        return f"{self._key}{id}", self._table.field


class Ranks:
    """The members of one index within one scope. `Transaction.index` opens it.

    The methods whose names begin with `stored` do not see this transaction's own changes.
    """

    def __init__(self, name: str, cache: ReadCache) -> None:
        self.name = name
        self.changes: dict[str, float | None] = {}
        self._cache = cache

    def put(self, member: str, rank: float | None) -> None:
        """Add a member, or move it. A rank of None removes it."""
        self.changes[member] = rank

    def members(self) -> list[str]:
        """The whole index, in order of rank."""
        ranks = (self.stored() | self.changes).items()
        return [member for _, member in sorted((r, m) for m, r in ranks if r is not None)]

    def stored(
        self, up_to: float = math.inf, *, skip: int = 0, count: int = -1, descending: bool = False
    ) -> dict[str, float]:
        """One page of the members whose rank is at most `up_to`. A `count` of -1 takes all."""
        store = self._cache.store
        return store.ranked(self.name, up_to, skip=skip, count=count, descending=descending)

    def stored_size(self) -> int:
        return self._cache.store.size(self.name)

    def stored_up_to(self, rank: float) -> StoredRanks:
        """The start of the index, at least as far as `rank`."""
        return self._cache.ranks(self.name, rank)

    def prefetch_up_to(self, rank: float) -> None:
        """Hint that `stored_up_to` will soon be called with ranks as high as this."""
        self._cache.expect_ranks(self.name, rank)
