"""The threads whose replies ingest passes on."""

from collections import OrderedDict

from stream.decisions.watchlist import Watchlist
from stream.stores import schema
from stream.stores.records import FollowedThread
from stream.stores.store import Store
from stream.stores.transaction import Transaction

MAX_THREADS = 200_000  # A thread that drops out is fetched again if it gets another reply.


class Followed:
    """The followed threads in memory, the least active first. They are stored for a restart too."""

    def __init__(self, store: Store, expire_after: float) -> None:
        rows = Transaction(store).table(schema.FOLLOWED)
        stored = ((root, entry) for root in rows.ids() if (entry := rows.get(root)))
        self._entries = OrderedDict(sorted(stored, key=lambda item: item[1].active_at))
        self._expire_after = expire_after
        self._changed: set[str] = set()

    def add(self, root: str, subscriptions: list[str], now: float) -> None:
        self._entries[root] = FollowedThread(now, subscriptions)
        self._entries.move_to_end(root)
        self._changed.add(root)
        while len(self._entries) > MAX_THREADS:
            self.remove(next(iter(self._entries)))

    def renew(self, root: str, watchlist: Watchlist, now: float) -> bool:
        """Note a new post. False if its thread is not followed, or should be no longer."""
        entry = self._entries.get(root)
        if (
            not entry
            or now - entry.active_at >= self._expire_after
            or watchlist.subscriptions.keys().isdisjoint(entry.subscriptions)
        ):
            self.remove(root)
            return False
        self.add(root, entry.subscriptions, now)
        return True

    def remove(self, root: str) -> None:
        if self._entries.pop(root, None):
            self._changed.add(root)

    def save_changes(self, transaction: Transaction) -> None:
        """Write what has changed since the last call."""
        for root in self._changed:
            transaction.table(schema.FOLLOWED).put(root, self._entries.get(root))
        self._changed.clear()
