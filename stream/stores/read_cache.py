"""Remembers what a transaction has read, and joins many reads into one round trip."""

from collections.abc import Iterable
from typing import NamedTuple

from stream.stores.store import Address, Store


class StoredRanks(NamedTuple):
    """The start of an index: all the stored members whose rank is at most `up_to`."""

    up_to: float
    ranks: dict[str, float]


class ReadCache:
    """Reads from a store for one transaction, and never reads the same thing twice.

    The `expect` methods are hints. They read nothing, but the next read that has to go to the
    store takes the expected things along. A hint that is missing or wrong only costs time.
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self._fields: dict[Address, bytes | None] = {}
        self._hashes: dict[str, dict[str, bytes]] = {}
        self._indexes: dict[str, StoredRanks] = {}
        self._expected_fields: set[Address] = set()
        self._expected_hashes: set[str] = set()
        self._expected_ranks: dict[str, float] = {}

    def expect_fields(self, addresses: Iterable[Address]) -> None:
        self._expected_fields.update(addresses)

    def expect_hash(self, name: str) -> None:
        self._expected_hashes.add(name)

    def expect_ranks(self, index: str, up_to: float) -> None:
        self._expected_ranks[index] = up_to

    def field(self, address: Address) -> bytes | None:
        if address not in self._fields:
            name, field = address
            if name in self._hashes:
                return self._hashes[name].get(field)
            wanted = {address, *self._expected_fields}.difference(self._fields)
            missing = [address for address in wanted if address[0] not in self._hashes]
            self._fields.update(zip(missing, self.store.read(missing), strict=True))
            self._expected_fields.clear()
        return self._fields[address]

    def hash(self, name: str) -> dict[str, bytes]:
        if name not in self._hashes:
            missing = list({name, *self._expected_hashes}.difference(self._hashes))
            self._hashes.update(zip(missing, self.store.hashes(missing), strict=True))
            self._expected_hashes.clear()
        return self._hashes[name]

    def ranks(self, index: str, up_to: float) -> StoredRanks:
        """The start of an index, at least as far as `up_to`, and further if that was expected."""
        if index not in self._indexes or self._indexes[index].up_to < up_to:
            limits, self._expected_ranks = self._expected_ranks, {}
            limits[index] = max(up_to, limits.get(index, up_to))
            for (name, limit), ranks in zip(
                limits.items(), self.store.ranked_many(limits), strict=True
            ):
                self._indexes[name] = StoredRanks(limit, ranks)
        return self._indexes[index]
