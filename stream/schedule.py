"""A batch's threads, and when each is scored: now, or at a deadline."""

from stream.scorer import Scorer
from stream.stores.transaction import Transaction
from stream.thread import Thread
from stream.timers import Timers


class Schedule:
    def __init__(self, scorer: Scorer, max_wait: float, transaction: Transaction) -> None:
        self.scorer = scorer
        self.deadlines = Timers("deadlines", transaction)
        self._max_wait = max_wait
        self._transaction = transaction
        self._threads = scorer.threads

    def open(self, thread_id: str) -> Thread:
        if thread_id not in self._threads:
            self._threads[thread_id] = Thread(thread_id, self._transaction)
        return self._threads[thread_id]

    def score(self, thread: Thread, posts: int) -> None:
        self.clear_deadline(thread)
        self.scorer.request(thread, posts)

    def wait(self, thread: Thread, since: float, clock: str) -> None:
        if thread.head.due is None:
            thread.head.due, thread.head.clock = since + self._max_wait, clock
            self.deadlines.set(clock, thread.id, thread.head.due)

    def clear_deadline(self, thread: Thread) -> None:
        if thread.head.due is not None:
            self.deadlines.set(thread.head.clock, thread.id, None)
            thread.head.due = None
            thread.save()

    def meet_deadline(self, thread: Thread) -> None:
        head = thread.head
        head.latest = max(head.latest, head.due or 0)
        if head.has_gaps:
            thread.rebuild()
        self.score(thread, head.size)

    def meet_overdue_deadline(self, thread: Thread, now: float) -> None:
        if thread.head.due is not None and thread.head.due <= now:
            self.meet_deadline(thread)

    def forget(self, thread: Thread) -> None:
        del self._threads[thread.id]
