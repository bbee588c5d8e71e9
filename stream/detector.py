"""The first stage: posts in, scores out. It decides when a thread is scored, and when it ends."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from stream.desk.desk import Desk
from stream.desk.rescan import is_rescanning, rescan
from stream.directory import Directory
from stream.messages import (
    LIVE,
    Content,
    Delete,
    DeleteAuthor,
    Ended,
    Finding,
    Flush,
    Input,
    Post,
    Tick,
)
from stream.metrics import DROPPED
from stream.scorer import Scorer, unwatched_index
from stream.stores.store import Key, Store
from stream.stores.transaction import Transaction
from stream.thread import DELETED, SOURCE, Head, Thread, head_key, node_key, number_key
from stream.timers import Timers
from ttt_core.steps import StreamingModel

MAX_POSTS = 100_000  # to a thread
MAX_WAITING = 20_000  # replies, for one source that has not come
EXPIRE_AFTER = 30 * 86_400.0

OnRefusal = Callable[[Post, str], None]


@dataclass
class Detector:
    model: StreamingModel
    max_wait: float  # seconds that a post may go unscored in an open window
    expire_after: float = EXPIRE_AFTER  # seconds that an idle thread is kept
    desk: Desk = field(default_factory=Desk)

    def process(
        self,
        messages: Sequence[Input],
        transaction: Transaction,
        on_refusal: OnRefusal = lambda post, reason: None,
    ) -> list[Finding]:
        """Apply a batch. How a stream is cut into batches never changes what comes out."""
        batch = _Batch(self, transaction, on_refusal)
        batch.prefetch(messages)
        batch.score_newly_watched()
        for message in messages:
            if (now := _clock_reading(message)) is not None:
                batch.advance(message.clock, now)
            if isinstance(message, Post):
                batch.add(message)
            elif isinstance(message, Delete):
                batch.delete(message)
            elif isinstance(message, DeleteAuthor):
                batch.delete_author(message)
        return batch.scorer.finish()

    def is_rescanning(self, store: Store) -> bool:
        return is_rescanning(unwatched_index(store.shard), self.desk.watchlist, store)


def _clock_reading(message: Input) -> float | None:
    """A replay is sorted, so its posts tell the time. A live post speaks only for its thread."""
    if isinstance(message, Flush):
        return math.inf
    if message.at and (isinstance(message, Tick) or message.clock != LIVE):
        return message.at.timestamp()
    return None


class _Batch:
    def __init__(self, detector: Detector, transaction: Transaction, on_refusal: OnRefusal) -> None:
        self._detector = detector
        self._k = detector.model.k
        self._watchlist = detector.desk.watchlist
        self._transaction = transaction
        self._on_refusal = on_refusal
        self._directory = Directory(transaction)
        self._deadlines = Timers("deadlines", transaction)
        self._expiry = Timers("expiry", transaction)
        self._threads: dict[str, Thread] = {}
        self.scorer = Scorer(detector.model, self._watchlist, transaction)

    def add(self, post: Post) -> None:
        thread = self._open(post.thread_id)
        head = thread.head
        if not self._admits(thread, post):
            return
        if head.due is not None and head.due <= post.created_at.timestamp():
            self._meet_deadline(thread)
        thread.add(post)
        self._directory.add(post)
        self._keep_alive(thread, post)
        if not head.has_source:
            return
        if post.is_source:
            if head.has_gaps:
                thread.rebuild()
            # Replies that waited for the source may fill whole windows at once.
            for posts in sorted({1, *range(self._k, head.size + 1, self._k)}):
                self._score(thread, posts)
            if head.size > 1 and head.size % self._k:
                self._wait(thread, head.latest, post.clock)
        elif head.size % self._k == 0 and not head.has_gaps:
            self._score(thread, head.size)
        else:
            self._wait(thread, post.created_at.timestamp(), post.clock)

    def delete(self, delete: Delete) -> None:
        if thread_id := delete.thread_id or self._directory.thread_of(delete.id):
            self._erase(self._open(thread_id), delete.id, delete)
        elif not delete.if_known:
            self._bury(f"post:{delete.id}", math.inf, delete)

    def delete_author(self, delete: DeleteAuthor) -> None:
        up_to = delete.at.timestamp() if delete.at else math.inf
        for thread_id, post_id in self._directory.posts_by(delete.author_id):
            thread = self._open(thread_id)
            if any(node.created_at <= up_to for node in thread.find([post_id])):
                self._erase(thread, post_id, delete)
        self._bury(f"author:{delete.author_id}", up_to, delete)

    def advance(self, clock: str, now: float) -> None:
        for thread_id, _ in self._deadlines.pop_due(clock, now):
            self._meet_deadline(self._open(thread_id))
        if now < math.inf:  # a flush ends the waiting, but not the threads
            self._directory.forget_tombstones(clock, now)
            for thread_id, due in self._expiry.pop_due(clock, now):
                self._expire(self._open(thread_id), clock, due)

    def score_newly_watched(self) -> None:
        candidates = rescan(self.scorer.unwatched, self._watchlist, self._transaction)
        self._transaction.prefetch(
            key for name in candidates for key in (head_key(name), node_key(name, SOURCE))
        )
        for thread in map(self._open, candidates):
            # One with gaps has a deadline, and will be looked at then.
            if not thread.head.has_gaps and self.scorer.is_watched(thread):
                self._transaction.rank(self.scorer.unwatched, thread.id, None)
                self._score(thread, thread.head.size)

    def prefetch(self, messages: Sequence[Input]) -> None:
        waits: dict[str, float] = {}
        lives: dict[str, float] = {}
        keys: list[Key] = []
        for message in messages:
            if (now := _clock_reading(message)) is not None:
                for horizons in (waits, lives) if now < math.inf else (waits,):
                    horizons[message.clock] = max(now, horizons.get(message.clock, now))
            if isinstance(message, Post | Delete):
                keys += self._keys_for(message)
        for clock, horizon in waits.items():
            keys += map(head_key, self._deadlines.load(clock, horizon))
        for clock, horizon in lives.items():
            keys += map(head_key, self._expiry.load(clock, horizon))
            self._directory.timers.load(clock, horizon)
        self._transaction.prefetch(keys)

    def _keys_for(self, message: Post | Delete) -> Iterator[Key]:
        if message.thread_id:
            yield head_key(message.thread_id)
            yield number_key(message.thread_id, message.id)
        else:
            yield self._directory.location_key(message.id)
        if isinstance(message, Post):
            yield from self._directory.keys_for(message)
            if message.parent_id:
                yield number_key(message.thread_id, message.parent_id)

    def _open(self, thread_id: str) -> Thread:
        if thread_id not in self._threads:
            self._threads[thread_id] = Thread(thread_id, self._transaction)
        return self._threads[thread_id]

    def _admits(self, thread: Thread, post: Post) -> bool:
        head, number = thread.head, thread.number_of(post.id)
        if head.ended or number == DELETED or self._directory.refuses(post):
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

    def _score(self, thread: Thread, posts: int) -> None:
        self._clear_deadline(thread)
        self.scorer.request(thread, posts)

    def _wait(self, thread: Thread, since: float, clock: str) -> None:
        if thread.head.due is None:
            thread.head.due, thread.head.clock = since + self._detector.max_wait, clock
            self._deadlines.set(clock, thread.id, thread.head.due)

    def _clear_deadline(self, thread: Thread) -> None:
        if thread.head.due is not None:
            self._deadlines.set(thread.head.clock, thread.id, None)
            thread.head.due = None
            thread.save()

    def _meet_deadline(self, thread: Thread) -> None:
        head = thread.head
        head.latest = max(head.latest, head.due or 0)
        if head.has_gaps:
            thread.rebuild()
        self._score(thread, head.size)

    def _erase(self, thread: Thread, post_id: str, cause: Delete | DeleteAuthor) -> None:
        if thread.head.ended or thread.number_of(post_id) == DELETED:
            return
        now = max(thread.head.latest, cause.at.timestamp() if cause.at else 0)
        if thread.head.due is not None and thread.head.due <= now:
            self._meet_deadline(thread)
        self.scorer.settle(thread)  # scores from before the delete need the old tree
        if post_id == thread.id:
            self._end(thread, "deleted", now)
            head = thread.head
            thread.head = Head(ended=True, latest=now, revision=head.revision, model=head.model)
            thread.save()
        else:
            self._directory.remove(thread.id, thread.erase(post_id))
            if thread.head.has_gaps and thread.head.has_source:
                self._wait(thread, now, cause.clock)  # so that many deletes share one rebuild
        self._keep_alive(thread, cause)

    def _bury(self, name: str, up_to: float, cause: Delete | DeleteAuthor) -> None:
        clock, until = list(self._lifetimes(cause).items())[-1]  # the wall's, if it has a say
        self._directory.bury(name, up_to, clock, until)

    def _lifetimes(self, message: Content) -> dict[str, float]:
        """Until when, by each clock, a message keeps things alive. A replay's clock may stop."""
        times = {message.clock: message.at.timestamp()} if message.at else {}
        if message.kafka_time or not times:
            times[LIVE] = message.kafka_time or datetime.now(UTC).timestamp()
        return {clock: time + self._detector.expire_after for clock, time in times.items()}

    def _keep_alive(self, thread: Thread, message: Content) -> None:
        for clock, until in self._lifetimes(message).items():
            if until > thread.head.expiry.get(clock, 0):
                thread.head.expiry[clock] = until
                self._expiry.set(clock, thread.id, until)

    def _expire(self, thread: Thread, clock: str, now: float) -> None:
        if thread.head.has_source and thread.id in self._detector.desk.verdicts:
            thread.head.expiry[clock] = now + max(self._detector.expire_after, 86_400)
            self._expiry.set(clock, thread.id, thread.head.expiry[clock])
            thread.save()
            return
        if not thread.head.has_source:
            DROPPED.labels("source_never_came").inc(thread.head.size - 1)
        self.scorer.settle(thread)
        self._end(thread, "expired", now)
        del self._threads[thread.id]

    def _end(self, thread: Thread, reason: Literal["deleted", "expired"], now: float) -> None:
        self._clear_deadline(thread)
        for clock in thread.head.expiry:
            self._expiry.set(clock, thread.id, None)
        self._transaction.rank(self.scorer.unwatched, thread.id, None)
        self._directory.remove(thread.id, thread.drop())
        thread.head.revision += 1
        if thread.head.model:
            self.scorer.announce(
                Ended(
                    id=f"{thread.id}/{reason}",
                    thread_id=thread.id,
                    revision=thread.head.revision,
                    reason=reason,
                    at=datetime.fromtimestamp(now, UTC),
                )
            )
