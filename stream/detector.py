"""The first stage: posts in, scores out. It decides when a thread is scored."""

import math
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from stream.messages import LIVE, Delete, Ended, Finding, Flush, Input, Post, Tick
from stream.scorer import Scorer
from stream.store import Key
from stream.thread import DELETED, Thread, head_key, number_key
from stream.transaction import Transaction
from ttt_core.steps import StreamingModel


class Detector:
    def __init__(self, model: StreamingModel, max_wait: float) -> None:
        self.model = model
        self.max_wait = max_wait  # seconds that a post may go unscored in an open window

    def process(self, messages: Sequence[Input], transaction: Transaction) -> list[Finding]:
        """Apply a batch. How a stream is cut into batches never changes what comes out."""
        batch = _Batch(self, transaction)
        batch.prefetch(messages)
        for message in messages:
            if (now := _clock_reading(message)) is not None:
                for thread_id in transaction.pop_due(message.clock, now):
                    batch.meet_deadline(batch.open(thread_id))
            if isinstance(message, Post):
                batch.add(message)
            elif isinstance(message, Delete):
                batch.delete(message)
        return batch.finish()


def _clock_reading(message: Input) -> float | None:
    """A replay is sorted, so its posts tell the time. A live post speaks only for its thread."""
    if isinstance(message, Flush):
        return math.inf
    if message.at and (isinstance(message, Tick) or message.clock != LIVE):
        return message.at.timestamp()
    return None


class _Batch:
    def __init__(self, detector: Detector, transaction: Transaction) -> None:
        self._k = detector.model.k
        self._max_wait = detector.max_wait
        self._transaction = transaction
        self._scorer = Scorer(detector.model, transaction)
        self._threads: dict[str, Thread] = {}
        self._findings: list[Finding] = []

    def add(self, post: Post) -> None:
        thread = self.open(post.thread_id)
        head = thread.head
        if head.ended or thread.number_of(post.id) is not None or self._was_deleted(post.id):
            return
        if head.due is not None and head.due <= post.created_at.timestamp():
            self.meet_deadline(thread)
        thread.add(post)
        self._transaction.put(self._location_key(post.id), thread.id)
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
        location = self._transaction.get(self._location_key(delete.id), str)
        thread_id = delete.thread_id or location
        self._transaction.put(self._location_key(delete.id), "")
        if not thread_id:
            return
        thread = self.open(thread_id)
        if thread.head.ended or thread.number_of(delete.id) == DELETED:
            return
        now = max(thread.head.latest, delete.at.timestamp() if delete.at else 0)
        if thread.head.due is not None and thread.head.due <= now:
            self.meet_deadline(thread)
        if self._scorer.owes(thread):
            self._findings += self._scorer.run()  # scores from before the delete need the old tree
        if delete.id == thread.id:
            self._end(thread, now)
            return
        thread.erase(delete.id)
        if thread.head.has_gaps and thread.head.has_source:
            self._wait(thread, now, delete.clock)  # so that many deletes share one rebuild

    def meet_deadline(self, thread: Thread) -> None:
        head = thread.head
        head.latest = max(head.latest, head.due or 0)
        if head.has_gaps:
            thread.rebuild()
        self._score(thread, head.size)

    def finish(self) -> list[Finding]:
        return self._findings + self._scorer.run()

    def open(self, thread_id: str) -> Thread:
        if thread_id not in self._threads:
            self._threads[thread_id] = Thread(thread_id, self._transaction)
        return self._threads[thread_id]

    def prefetch(self, messages: Sequence[Input]) -> None:
        horizons: dict[str, float] = {}
        keys: list[Key] = []
        for message in messages:
            if (now := _clock_reading(message)) is not None:
                horizons[message.clock] = max(now, horizons.get(message.clock, now))
            if isinstance(message, Post | Delete):
                keys += self._keys_for(message)
        for clock, horizon in horizons.items():
            keys += map(head_key, self._transaction.load_deadlines(clock, horizon))
        self._transaction.prefetch(keys)

    def _keys_for(self, message: Post | Delete) -> Iterator[Key]:
        yield self._location_key(message.id)
        if message.thread_id:
            yield head_key(message.thread_id)
            yield number_key(message.thread_id, message.id)
        if isinstance(message, Post) and message.parent_id:
            yield number_key(message.thread_id, message.parent_id)

    def _score(self, thread: Thread, posts: int) -> None:
        thread.set_deadline(None, thread.head.clock)
        self._scorer.request(thread, posts)

    def _wait(self, thread: Thread, since: float, clock: str) -> None:
        if thread.head.due is None:
            thread.set_deadline(since + self._max_wait, clock)

    def _end(self, thread: Thread, now: float) -> None:
        was_scored = thread.head.has_source
        thread.set_deadline(None, LIVE)
        for node in thread.end():
            self._transaction.put(self._location_key(node.id), None)
        if was_scored:
            self._findings += self._scorer.run()
            self._findings.append(
                Ended(
                    id=f"{thread.id}/ended",
                    thread_id=thread.id,
                    revision=thread.head.revision,
                    reason="deleted",
                    at=datetime.fromtimestamp(now, UTC),
                )
            )

    def _location_key(self, post_id: str) -> Key:
        """Where a delete that names no thread finds it. An empty name marks a deleted post."""
        return f"locations:{self._transaction.shard}", post_id

    def _was_deleted(self, post_id: str) -> bool:
        return self._transaction.get(self._location_key(post_id), str) == ""
