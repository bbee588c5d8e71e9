"""Guesses what a batch will read, so that the store can send it in a few round trips.

Nothing depends on the guess. Whatever it misses is read when it is needed, and the tests run the
Detector without it too.
"""

import math
from collections.abc import Mapping, Sequence

from stream.detector.erasure_index import tombstones_for
from stream.detector.timers import clock_reading
from stream.messages import Delete, Input, Post
from stream.stores import schema
from stream.stores.transaction import Transaction
from stream.stores.views import Ranks


def prefetch(batches: Mapping[str, Sequence[Input]], transaction: Transaction) -> None:
    thread_timers: list[tuple[Ranks, float]] = []
    for shard, messages in batches.items():
        transaction.table(schema.UNWATCHED_RESCAN).prefetch([shard])
        _prefetch_posts(shard, messages, transaction)
        thread_timers += _prefetch_timers(shard, messages, transaction)
    for timers, now in thread_timers:
        transaction.table(schema.HEADS).prefetch(timers.stored_up_to(now).ranks)


def _prefetch_posts(shard: str, messages: Sequence[Input], transaction: Transaction) -> None:
    ids_by_thread: dict[str, list[str]] = {}
    tombstones = []
    for message in messages:
        if isinstance(message, Post):
            ids = ids_by_thread.setdefault(message.thread_id, [])
            ids += (message.id, message.parent_id or message.id)
            tombstones += tombstones_for(message)
        elif isinstance(message, Delete) and message.thread_id:
            ids_by_thread.setdefault(message.thread_id, []).append(message.id)
        elif isinstance(message, Delete):
            transaction.table(schema.POST_THREADS, shard).prefetch([message.id])
    transaction.table(schema.TOMBSTONES, shard).prefetch(tombstones)
    transaction.table(schema.HEADS).prefetch(ids_by_thread)
    for thread_id, ids in ids_by_thread.items():
        transaction.table(schema.POST_NUMBERS, thread_id).prefetch(ids)


def _prefetch_timers(
    shard: str, messages: Sequence[Input], transaction: Transaction
) -> list[tuple[Ranks, float]]:
    """Returns the timers whose members are threads, each with the time that it will reach."""
    readings: dict[str, list[float]] = {}
    for message in messages:
        if (now := clock_reading(message)) is not None:
            readings.setdefault(message.clock, []).append(now)
    thread_timers = []
    for clock, times in readings.items():
        thread_timers.append((transaction.index(schema.DEADLINES, shard, clock), max(times)))
        if finite := [time for time in times if time < math.inf]:  # A flush expires nothing.
            thread_timers.append(
                (transaction.index(schema.THREAD_EXPIRY, shard, clock), max(finite))
            )
            transaction.index(schema.TOMBSTONE_EXPIRY, shard, clock).prefetch_up_to(max(finite))
    for timers, now in thread_timers:
        timers.prefetch_up_to(now)
    return thread_timers
