"""How posts and threads leave the store: they are deleted, or they expire."""

import math
import time
from collections.abc import Container
from datetime import UTC, datetime
from typing import Literal

from stream.detector.deadlines import Deadlines
from stream.detector.erasure_index import ErasureIndex
from stream.detector.scorer import Scorer
from stream.detector.thread import DELETED, Thread, Threads
from stream.detector.timers import Timers
from stream.detector.unwatched import Unwatched
from stream.messages import WALL_CLOCK, Content, Delete, DeleteAuthor, Ended
from stream.metrics import DROPPED
from stream.stores import schema
from stream.stores.transaction import Transaction

DAY = 86_400


class Retention:
    """Applies one shard's deletes, and drops the threads that have been idle for too long."""

    def __init__(
        self,
        *,
        shard: str,
        threads: Threads,
        scorer: Scorer,
        deadlines: Deadlines,
        erasure_index: ErasureIndex,
        verdicts: Container[str],
        expire_after: float,
        transaction: Transaction,
    ) -> None:
        self._threads = threads
        self._scorer = scorer
        self._deadlines = deadlines
        self._erasure_index = erasure_index
        self._verdicts = verdicts
        self._expire_after = expire_after
        self._expiry = Timers(schema.THREAD_EXPIRY, shard, transaction)
        self._unwatched = Unwatched(shard, transaction)

    def keep_alive(self, thread: Thread, message: Content) -> None:
        """Put off a thread's expiry, because this message has just changed the thread."""
        for clock, expiry in self._expiry_times(message).items():
            if expiry > thread.head.expiry.get(clock, 0):
                self._set_expiry(thread, clock, expiry)

    def expire(self, clock: str, now: float) -> None:
        self._erasure_index.expire_tombstones(clock, now)
        # A thread with a verdict gets a new timer, which may itself be due already.
        while due := dict(self._expiry.pop_due(clock, now)):
            self._threads.prefetch_whole(name for name in due if name not in self._verdicts)
            for thread_id, expiry in due.items():
                self._expire(self._threads[thread_id], clock, expiry)

    def delete(self, delete: Delete) -> None:
        if thread_id := delete.thread_id or self._erasure_index.thread_of(delete.id):
            self._erase(self._threads[thread_id], delete.id, delete)
        elif not delete.if_known:
            self._add_tombstone(schema.post_tombstone(delete.id), math.inf, delete)

    def delete_author(self, delete: DeleteAuthor) -> None:
        up_to = delete.at.timestamp() if delete.at else math.inf
        for thread_id, post_id in self._erasure_index.posts_by(delete.author_id):
            thread = self._threads[thread_id]
            if any(node.created_at <= up_to for _, node in thread.find([post_id])):
                self._erase(thread, post_id, delete)
        self._add_tombstone(schema.author_tombstone(delete.author_id), up_to, delete)

    def _erase(self, thread: Thread, post_id: str, cause: Delete | DeleteAuthor) -> None:
        if thread.head.deleted or thread.number_of(post_id) == DELETED:
            return
        now = max(thread.head.latest, cause.at.timestamp() if cause.at else 0)
        self._deadlines.meet_if_overdue(thread, now)
        if post_id == thread.id:
            self._end(thread, "deleted", now)
        else:
            self._scorer.finish_before_erasing(thread)
            self._erasure_index.remove(thread.id, thread.erase(post_id))
            if thread.head.has_gaps and thread.head.has_source:
                # The tree is rebuilt at the deadline, so that many deletes share one rebuild.
                self._deadlines.score_later(thread, now, cause.clock)
        self.keep_alive(thread, cause)

    def _expire(self, thread: Thread, clock: str, now: float) -> None:
        if thread.head.has_source and thread.id in self._verdicts:
            # The thread is kept. It is looked at again later, in case the verdict is withdrawn.
            self._set_expiry(thread, clock, now + max(self._expire_after, DAY))
            return
        if not thread.head.has_source:
            DROPPED.labels("source_never_came").inc(thread.head.size - 1)
        self._end(thread, "expired", now)

    def _end(self, thread: Thread, reason: Literal["deleted", "expired"], now: float) -> None:
        self._scorer.finish_before_erasing(thread)
        self._deadlines.cancel(thread)
        for clock in thread.head.expiry:
            self._expiry.set(clock, thread.id, None)
        self._unwatched.remove(thread.id)
        revision, weights = thread.head.revision + 1, thread.head.model
        self._erasure_index.remove(thread.id, thread.drop())
        if reason == "deleted":
            thread.mark_deleted(now, revision, weights)
        if weights:  # Otherwise it was never scored, and the Alerter does not know of it.
            self._scorer.announce(
                Ended(
                    id=f"{thread.id}/{reason}",
                    thread_id=thread.id,
                    revision=revision,
                    reason=reason,
                    at=datetime.fromtimestamp(now, UTC),
                )
            )

    def _set_expiry(self, thread: Thread, clock: str, expiry: float) -> None:
        thread.set_expiry(clock, expiry)
        self._expiry.set(clock, thread.id, expiry)

    def _add_tombstone(self, tombstone: str, up_to: float, cause: Delete | DeleteAuthor) -> None:
        # A tombstone has only one timer. The wall clock is preferred, because it never stops.
        times = self._expiry_times(cause)
        clock = WALL_CLOCK if WALL_CLOCK in times else cause.clock
        self._erasure_index.add_tombstone(tombstone, up_to, clock, times[clock])

    def _expiry_times(self, message: Content) -> dict[str, float]:
        """When the things that a message touches should expire, by each clock that applies.

        A replay's clock stops when the replay ends. So what a replay sends through Kafka also
        expires by the wall clock, counted from its arrival.
        """
        times = {message.clock: message.at.timestamp()} if message.at else {}
        if message.kafka_time or not times:
            times[WALL_CLOCK] = message.kafka_time or time.time()
        return {clock: since + self._expire_after for clock, since in times.items()}
