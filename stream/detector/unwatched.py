"""Remembers the threads that were not scored because no subscription watches them."""

from stream.decisions.rescan import Rescan
from stream.stores import schema
from stream.stores.transaction import Transaction


class Unwatched:
    """One shard's unwatched threads. The Detector rescans them when the subscriptions change."""

    def __init__(self, shard: str, transaction: Transaction) -> None:
        self._shard = shard
        self._transaction = transaction
        self._threads = transaction.index(schema.UNWATCHED, shard)
        self.rescan = Rescan(self._threads, transaction.table(schema.UNWATCHED_RESCAN), shard)

    def add(self, thread_id: str) -> None:
        rank = self._transaction.next_number(schema.UNWATCHED_COUNTER, self._shard)
        self._threads.put(thread_id, rank)

    def remove(self, thread_id: str) -> None:
        self._threads.put(thread_id, None)
