"""The first stage: posts go in, and scores come out."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

from stream.decisions.in_force import Decisions
from stream.detector.deadlines import Deadlines
from stream.detector.erasure_index import ErasureIndex
from stream.detector.prefetch import prefetch
from stream.detector.retention import Retention
from stream.detector.scorer import Scorer
from stream.detector.thread import DELETED, Thread, Threads
from stream.detector.timers import clock_reading
from stream.detector.unwatched import Unwatched
from stream.messages import Delete, DeleteAuthor, Input, Post, ThreadUpdate
from stream.metrics import DROPPED
from stream.settings import EXPIRE_AFTER
from stream.stores.store import LOCAL_SHARD, Store
from stream.stores.transaction import Transaction
from ttt_core.model import Model

MAX_POSTS = 100_000  # In one thread.
MAX_WAITING = 20_000  # The most replies that may wait for one source.

OnRefusal = Callable[[Post, str], None]  # Is given each post that passes a limit, and the reason.


def ignore_refusal(post: Post, reason: str) -> None:
    pass


class Detector:
    """Applies batches of posts to the stored threads, and returns the scores that are due.

    All of its state is in the store, so any process may take the next batch. Run it inside
    `with detector.read_ahead:` to have idle cores encode the source posts.
    """

    def __init__(
        self,
        model: Model[Any],
        max_wait: float,
        expire_after: float = EXPIRE_AFTER,
        decisions: Decisions | None = None,
    ) -> None:
        self.model = model
        self.max_wait = max_wait  # How many seconds a reply may wait for a score.
        self.expire_after = expire_after  # How many seconds an idle thread is kept.
        self.decisions = decisions or Decisions()
        self.read_ahead = model.read_ahead()

    def process(
        self,
        messages: Sequence[Input],
        transaction: Transaction,
        on_refusal: OnRefusal = ignore_refusal,
        coming: Sequence[Input] = (),
    ) -> list[ThreadUpdate]:
        """Apply one batch. How a stream is cut into batches never changes the scores.

        `coming` may hold messages of the next batch, so that idle cores can begin on them.
        """
        return self.process_shards({LOCAL_SHARD: messages}, transaction, on_refusal, coming)

    def process_shards(
        self,
        batches: Mapping[str, Sequence[Input]],
        transaction: Transaction,
        on_refusal: OnRefusal,
        coming: Sequence[Input],
    ) -> list[ThreadUpdate]:
        """Apply one batch for each shard. They share their reads, and one step of the model."""
        arrived = chain(*batches.values())
        self.read_ahead.expect(self._watched_sources(arrived), self._watched_sources(coming))
        prefetch(batches, transaction)
        threads = Threads(transaction)
        scorer = Scorer(self.model, self.read_ahead, self.decisions.watchlist, transaction)
        for shard, messages in batches.items():
            _Batch(self, shard, threads, scorer, transaction, on_refusal).apply(messages)
        return scorer.finish()

    def is_rescanning(self, store: Store, shard: str = LOCAL_SHARD) -> bool:
        """Whether even an empty batch has work to do, because the subscriptions have changed."""
        return not Unwatched(shard, Transaction(store)).rescan.is_done(self.decisions.watchlist)

    def _watched_sources(self, messages: Iterable[Input]) -> Iterable[str]:
        watchlist = self.decisions.watchlist
        sources = (post for post in messages if post.type == "post" and post.is_source)
        return (post.text for post in sources if watchlist.watches(post.text, post.author_id))


class _Batch:
    """Applies one shard's messages in order. The scores that it asks for are made afterwards."""

    def __init__(
        self,
        detector: Detector,
        shard: str,
        threads: Threads,
        scorer: Scorer,
        transaction: Transaction,
        on_refusal: OnRefusal,
    ) -> None:
        self._k = detector.model.k
        self._threads = threads
        self._scorer = scorer
        self._on_refusal = on_refusal
        self._unwatched = Unwatched(shard, transaction)
        self._erasure_index = ErasureIndex(shard, transaction)
        self._deadlines = Deadlines(shard, scorer, detector.max_wait, transaction)
        self._retention = Retention(
            shard=shard,
            threads=threads,
            scorer=scorer,
            deadlines=self._deadlines,
            erasure_index=self._erasure_index,
            verdicts=detector.decisions.verdicts,
            expire_after=detector.expire_after,
            transaction=transaction,
        )

    def apply(self, messages: Sequence[Input]) -> None:
        self._score_newly_watched()
        for message in messages:
            if (now := clock_reading(message)) is not None:
                self._advance(message.clock, now)
            if isinstance(message, Post):
                self._add(message)
            elif isinstance(message, Delete):
                self._retention.delete(message)
            elif isinstance(message, DeleteAuthor):
                self._retention.delete_author(message)

    def _add(self, post: Post) -> None:
        thread, time = self._threads[post.thread_id], post.created_at.timestamp()
        if not self._admits(thread, post):
            return
        self._deadlines.meet_if_overdue(thread, time)
        thread.add(post)
        self._erasure_index.add(post)
        self._retention.keep_alive(thread, post)
        if post.is_source:
            self._score_from_the_start(thread, post.clock)
        elif not thread.head.has_source:
            return  # The reply waits in the tree until its source comes.
        elif thread.head.size % self._k == 0 and not thread.head.has_gaps:
            self._deadlines.score_now(thread, thread.head.size)
        else:
            self._deadlines.score_later(thread, time, post.clock)

    def _score_from_the_start(self, thread: Thread, clock: str) -> None:
        """Score the source, and then each window that is filled by replies which came before it."""
        if thread.head.has_gaps:
            thread.rebuild()
        size = thread.head.size
        for posts in sorted({1, *range(self._k, size + 1, self._k)}):
            self._deadlines.score_now(thread, posts)
        if size > 1 and size % self._k:
            self._deadlines.score_later(thread, thread.head.latest, clock)

    def _advance(self, clock: str, now: float) -> None:
        for thread_id in self._deadlines.pop_due(clock, now):
            self._deadlines.meet(self._threads[thread_id])
        if now < math.inf:  # A flush makes every deadline due, but it expires nothing.
            self._retention.expire(clock, now)

    def _score_newly_watched(self) -> None:
        candidates = self._unwatched.rescan.next_threads(self._scorer.watchlist)
        self._threads.prefetch_with_sources(candidates)
        for thread in (self._threads[thread_id] for thread_id in candidates):
            # A thread with gaps has a deadline, and is looked at again when that is due.
            if not thread.head.has_gaps and self._scorer.is_watched(thread):
                self._unwatched.remove(thread.id)
                self._deadlines.score_now(thread, thread.head.size)

    def _admits(self, thread: Thread, post: Post) -> bool:
        head, number = thread.head, thread.number_of(post.id)
        if head.deleted or number == DELETED or self._erasure_index.refuses(post):
            DROPPED.labels("erased").inc()
        elif number is not None:
            DROPPED.labels("duplicate").inc()
        elif head.has_source and head.size >= MAX_POSTS:
            DROPPED.labels("thread_full").inc()
            self._on_refusal(post, f"its thread already has {MAX_POSTS:,} posts, the limit")
        elif not head.has_source and not post.is_source and head.size > MAX_WAITING:
            DROPPED.labels("too_many_waiting").inc()
            self._on_refusal(post, f"{MAX_WAITING:,} replies, the limit, wait for its source")
        else:
            return True
        return False
