"""The first stage: posts in, scores out."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from stream.desk.desk import Desk
from stream.desk.rescan import is_rescanning, progress_key, rescan
from stream.endings import Endings
from stream.messages import (
    LIVE,
    Delete,
    DeleteAuthor,
    Finding,
    Flush,
    Input,
    Post,
    Tick,
)
from stream.metrics import DROPPED
from stream.schedule import Schedule
from stream.scorer import Scorer, unwatched_index
from stream.stores.store import Key, Store
from stream.stores.transaction import LOCAL, Transaction
from stream.thread import DELETED, SOURCE, Thread, head_key, node_key, number_key
from stream.timers import Horizons, Timers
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
        return self.process_shards({transaction.shard: messages}, transaction, on_refusal)

    def process_shards(
        self, shards: Mapping[str, Sequence[Input]], transaction: Transaction, on_refusal: OnRefusal
    ) -> list[Finding]:
        """Apply a batch for each shard. They share their reads, and one step of the model."""
        scorer = Scorer(self.model, self.desk.watchlist, transaction)
        batches = {
            _Batch(self, scorer, transaction.within(shard), on_refusal): messages
            for shard, messages in shards.items()
        }
        horizons: dict[tuple[Timers, str], float] = {}
        keys: list[Key] = []
        for batch, messages in batches.items():
            horizons |= batch.horizons(messages)
            keys += batch.keys(messages)
        transaction.prefetch([*keys, *map(head_key, Timers.load(horizons, transaction.store))])
        for batch, messages in batches.items():
            batch.apply(messages)
        return scorer.finish()

    def read_ahead(self, messages: Sequence[Input]) -> object:
        """Let idle cores begin on a coming batch's sources. Keep the result until it is done."""
        watchlist = self.desk.watchlist
        return self.model.read_ahead(
            [
                post.text
                for post in messages
                if isinstance(post, Post)
                and post.is_source
                and watchlist.matches(post.text, post.author_id)
            ]
        )

    def is_rescanning(self, store: Store, shard: str = LOCAL) -> bool:
        return is_rescanning(unwatched_index(shard), self.desk.watchlist, store)


def _clock_reading(message: Input) -> float | None:
    """A replay is sorted, so its posts tell the time. A live post speaks only for its thread."""
    if isinstance(message, Flush):
        return math.inf
    if message.at and (isinstance(message, Tick) or message.clock != LIVE):
        return message.at.timestamp()
    return None


class _Batch:
    def __init__(
        self, detector: Detector, scorer: Scorer, transaction: Transaction, on_refusal: OnRefusal
    ) -> None:
        self._k = detector.model.k
        self._watchlist = detector.desk.watchlist
        self._scorer = scorer
        self._transaction = transaction
        self._on_refusal = on_refusal
        self._unwatched = unwatched_index(transaction.shard)
        self._schedule = Schedule(scorer, detector.max_wait, transaction)
        self._endings = Endings(self._schedule, detector.desk, detector.expire_after, transaction)
        self._directory = self._endings.directory

    def horizons(self, messages: Sequence[Input]) -> Horizons:
        """How far these messages move each clock."""
        waits: dict[str, float] = {}
        lives: dict[str, float] = {}
        for message in messages:
            if (now := _clock_reading(message)) is not None:
                for reached in (waits, lives) if now < math.inf else (waits,):
                    reached[message.clock] = max(now, reached.get(message.clock, now))
        return {
            (timers, clock): now
            for timers, reached in [
                (self._schedule.deadlines, waits),
                (self._endings.expiry, lives),
                (self._directory.timers, lives),
            ]
            for clock, now in reached.items()
        }

    def keys(self, messages: Sequence[Input]) -> Iterator[Key]:
        """What these messages will read."""
        yield progress_key(self._unwatched)
        for message in messages:
            if isinstance(message, Post | Delete):
                yield from self._keys_for(message)

    def apply(self, messages: Sequence[Input]) -> None:
        self._score_newly_watched()
        for message in messages:
            if (now := _clock_reading(message)) is not None:
                self._advance(message.clock, now)
            if isinstance(message, Post):
                self._add(message)
            elif isinstance(message, Delete):
                self._endings.delete(message)
            elif isinstance(message, DeleteAuthor):
                self._endings.delete_author(message)

    def _add(self, post: Post) -> None:
        thread = self._schedule.open(post.thread_id)
        head = thread.head
        if not self._admits(thread, post):
            return
        self._schedule.meet_overdue_deadline(thread, post.created_at.timestamp())
        thread.add(post)
        self._directory.add(post)
        self._endings.keep_alive(thread, post)
        if not head.has_source:
            return
        if post.is_source:
            if head.has_gaps:
                thread.rebuild()
            # Replies that waited for the source may fill whole windows at once.
            for posts in sorted({1, *range(self._k, head.size + 1, self._k)}):
                self._schedule.score(thread, posts)
            if head.size > 1 and head.size % self._k:
                self._schedule.wait(thread, head.latest, post.clock)
        elif head.size % self._k == 0 and not head.has_gaps:
            self._schedule.score(thread, head.size)
        else:
            self._schedule.wait(thread, post.created_at.timestamp(), post.clock)

    def _advance(self, clock: str, now: float) -> None:
        for thread_id, _ in self._schedule.deadlines.pop_due(clock, now):
            self._schedule.meet_deadline(self._schedule.open(thread_id))
        if now < math.inf:  # a flush ends the waiting, but not the threads
            self._endings.advance(clock, now)

    def _score_newly_watched(self) -> None:
        candidates = rescan(self._unwatched, self._watchlist, self._transaction)
        self._transaction.prefetch(
            key for name in candidates for key in (head_key(name), node_key(name, SOURCE))
        )
        for thread in map(self._schedule.open, candidates):
            # One with gaps has a deadline, and will be looked at then.
            if not thread.head.has_gaps and self._scorer.is_watched(thread):
                self._transaction.rank(self._unwatched, thread.id, None)
                self._schedule.score(thread, thread.head.size)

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
