"""When the subscriptions change, a stage looks at its threads again, a few with each batch."""

import math

from msgspec import Struct

from stream.desk.watchlist import Watchlist
from stream.stores.store import Key, Store
from stream.stores.transaction import Transaction

AT_A_TIME = 200  # scoring this many sources holds up a batch for under a second


class _Progress(Struct):
    version: str
    up_to: float = math.inf  # the rank to go on from; 0 when the scan is over


def rescan(index: str, watchlist: Watchlist, transaction: Transaction) -> list[str]:
    """The next members of `index` to look at, newest first. Its ranks count up from 1."""
    progress = transaction.get(progress_key(index), _Progress)
    if not progress or progress.version != watchlist.version:
        progress = _Progress(watchlist.version)
    if not progress.up_to:
        return []
    found = transaction.store.ranked(index, progress.up_to, count=AT_A_TIME, descending=True)
    progress.up_to = min(found.values()) - 1 if len(found) == AT_A_TIME else 0
    transaction.put(progress_key(index), progress)
    return list(found)


def is_rescanning(index: str, watchlist: Watchlist, store: Store) -> bool:
    return Transaction(store).get(progress_key(index), _Progress) != _Progress(watchlist.version, 0)


def progress_key(index: str) -> Key:
    return "rescans", index
