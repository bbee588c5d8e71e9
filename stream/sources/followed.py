"""The threads whose replies ingest passes on. They are stored, so that a restart misses none."""

from collections import OrderedDict

from msgspec import Struct, msgpack

from stream.desk.watchlist import Watchlist
from stream.stores.store import Changes, Store

TABLE = "ingest:followed"
MAX_THREADS = 200_000  # one that drops out is found again by backfill


class _Entry(Struct, array_like=True):
    active_at: float
    subscriptions: list[str]


class Followed:
    def __init__(self, store: Store, expire_after: float) -> None:
        [table] = store.tables([TABLE])
        stored = ((root, msgpack.decode(value, type=_Entry)) for root, value in table.items())
        self._entries = OrderedDict(sorted(stored, key=lambda item: item[1].active_at))
        self._expire_after = expire_after
        self._changed: set[str] = set()

    def __contains__(self, root: str) -> bool:
        return root in self._entries

    def add(self, root: str, subscriptions: list[str], now: float) -> None:
        self._entries[root] = _Entry(now, subscriptions)
        self._entries.move_to_end(root)
        self._changed.add(root)
        while len(self._entries) > MAX_THREADS:
            self.remove(next(iter(self._entries)))

    def renew(self, root: str, watchlist: Watchlist, now: float) -> bool:
        """Note a reply. False if the thread has expired, or has lost its subscriptions."""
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

    def take_changes(self) -> Changes:
        changed, self._changed = self._changed, set()
        entries = ((root, self._entries.get(root)) for root in changed)
        return Changes({(TABLE, root): msgpack.encode(e) if e else None for root, e in entries})
