"""Decides when a thread is scored: now, or at a deadline."""

from collections.abc import Iterator

from stream.detector.scorer import Scorer
from stream.detector.thread import Thread
from stream.detector.timers import Timers
from stream.stores import schema
from stream.stores.transaction import Transaction


class Deadlines:
    """The deadlines of one shard's threads, which keep a reply from waiting long for its score.

    A deadline is stored both in its thread's head and as a timer. This class keeps the two alike.
    """

    def __init__(
        self, shard: str, scorer: Scorer, max_wait: float, transaction: Transaction
    ) -> None:
        self._shard = shard
        self._scorer = scorer
        self._max_wait = max_wait
        self._timers = Timers(schema.DEADLINES, shard, transaction)

    def score_now(self, thread: Thread, posts: int) -> None:
        self.cancel(thread)
        self._scorer.request(thread, posts, self._shard)

    def score_later(self, thread: Thread, since: float, clock: str) -> None:
        """Set a deadline `max_wait` after `since`, unless the thread already has one."""
        if thread.head.due is None:
            thread.set_deadline(since + self._max_wait, clock)
            self._timers.set(clock, thread.id, thread.head.due)

    def cancel(self, thread: Thread) -> None:
        if thread.head.due is not None:
            self._timers.set(thread.head.clock, thread.id, None)
            thread.clear_deadline()

    def pop_due(self, clock: str, now: float) -> Iterator[str]:
        """The ids of the threads whose deadlines have come. The caller must `meet` each."""
        return (thread_id for thread_id, _ in self._timers.pop_due(clock, now))

    def meet(self, thread: Thread) -> None:
        """Score all of a thread's posts, as of its deadline."""
        thread.advance_time(thread.head.due or 0)
        if thread.head.has_gaps:
            thread.rebuild()
        self.score_now(thread, thread.head.size)

    def meet_if_overdue(self, thread: Thread, now: float) -> None:
        """A thread's own next post may show that its deadline has passed, before any tick does."""
        if thread.head.due is not None and thread.head.due <= now:
            self.meet(thread)
