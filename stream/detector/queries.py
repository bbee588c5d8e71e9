"""What other parts of ttt may ask of the Detector's state. Nothing here writes."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

from stream.detector.erasure_index import ErasureIndex
from stream.detector.thread import Thread
from stream.messages import WALL_CLOCK
from stream.stores import schema
from stream.stores.records import Head, Node
from stream.stores.transaction import Transaction


class StoredThread(NamedTuple):
    """A thread's head and some of its posts, each with its number."""

    head: Head
    posts: list[tuple[int, Node]]


def read_thread(
    transaction: Transaction, thread_id: str, start: int = 0, stop: int | None = None
) -> StoredThread:
    """A thread with the posts whose numbers are from `start` up to `stop`."""
    thread = Thread(thread_id, transaction)
    return StoredThread(thread.head, thread.nodes(start, stop))


def find_posts(
    transaction: Transaction, thread_id: str, post_ids: Iterable[str]
) -> list[tuple[int, Node]]:
    """Those of these posts that have not been erased, each with its number."""
    return Thread(thread_id, transaction).find(post_ids) if post_ids else []


def thread_of(transaction: Transaction, shard: str, post_id: str) -> str | None:
    """The id of the thread that holds a post."""
    return ErasureIndex(shard, transaction).thread_of(post_id)


def ticks_needed(
    transaction: Transaction, shards: Sequence[str], now: float, most_timers: int
) -> dict[str, float]:
    """For each shard with overdue timers on the wall clock, the time of a tick that fires them.

    That is `now`, or an earlier time if a tick for `now` would fire more than `most_timers` of
    one kind. After a long stop, one batch would otherwise have to load them all.
    """
    kinds = schema.DEADLINES, schema.THREAD_EXPIRY, schema.TOMBSTONE_EXPIRY
    pairs = list(product(shards, kinds))
    indexes = [transaction.index(kind, shard, WALL_CLOCK) for shard, kind in pairs]
    overdue = transaction.stored_many(indexes, now, most_timers)
    ticks: dict[str, float] = {}
    for (shard, _), timers in zip(pairs, overdue, strict=True):
        if timers:
            time = max(timers.values()) if len(timers) == most_timers else now
            ticks[shard] = min(time, ticks.get(shard, now))
    return ticks
