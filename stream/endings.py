"""How posts and threads leave the store: by erasure, or by expiry."""

import math
from datetime import UTC, datetime
from typing import Literal

from stream.desk.desk import Desk
from stream.directory import Directory
from stream.messages import LIVE, Content, Delete, DeleteAuthor, Ended
from stream.metrics import DROPPED
from stream.schedule import Schedule
from stream.scorer import unwatched_index
from stream.stores.transaction import Transaction
from stream.thread import DELETED, Head, Thread, head_key
from stream.timers import Timers


class Endings:
    def __init__(
        self, schedule: Schedule, desk: Desk, expire_after: float, transaction: Transaction
    ) -> None:
        self.directory = Directory(transaction)
        self.expiry = Timers("expiry", transaction)
        self._schedule = schedule
        self._desk = desk
        self._expire_after = expire_after
        self._transaction = transaction

    def advance(self, clock: str, now: float) -> None:
        self.directory.forget_tombstones(clock, now)
        while expired := list(self.expiry.pop_due(clock, now)):  # a verdict sets a timer again
            doomed = (name for name, _ in expired if name not in self._desk.verdicts)
            self._transaction.prefetch_tables(head_key(name)[0] for name in doomed)
            for thread_id, due in expired:
                self._expire(self._schedule.open(thread_id), clock, due)

    def delete(self, delete: Delete) -> None:
        if thread_id := delete.thread_id or self.directory.thread_of(delete.id):
            self._erase(self._schedule.open(thread_id), delete.id, delete)
        elif not delete.if_known:
            self._bury(f"post:{delete.id}", math.inf, delete)

    def delete_author(self, delete: DeleteAuthor) -> None:
        up_to = delete.at.timestamp() if delete.at else math.inf
        for thread_id, post_id in self.directory.posts_by(delete.author_id):
            thread = self._schedule.open(thread_id)
            if any(node.created_at <= up_to for node in thread.find([post_id])):
                self._erase(thread, post_id, delete)
        self._bury(f"author:{delete.author_id}", up_to, delete)

    def keep_alive(self, thread: Thread, message: Content) -> None:
        for clock, until in self._lifetimes(message).items():
            if until > thread.head.expiry.get(clock, 0):
                thread.head.expiry[clock] = until
                self.expiry.set(clock, thread.id, until)

    def _erase(self, thread: Thread, post_id: str, cause: Delete | DeleteAuthor) -> None:
        if thread.head.ended or thread.number_of(post_id) == DELETED:
            return
        now = max(thread.head.latest, cause.at.timestamp() if cause.at else 0)
        self._schedule.meet_overdue_deadline(thread, now)
        self._schedule.scorer.settle(thread)  # scores from before the delete need the old tree
        if post_id == thread.id:
            self._end(thread, "deleted", now)
            head = thread.head
            thread.head = Head(ended=True, latest=now, revision=head.revision, model=head.model)
            thread.save()
        else:
            self.directory.remove(thread.id, thread.erase(post_id))
            if thread.head.has_gaps and thread.head.has_source:
                self._schedule.wait(
                    thread, now, cause.clock
                )  # so that many deletes share one rebuild
        self.keep_alive(thread, cause)

    def _bury(self, name: str, up_to: float, cause: Delete | DeleteAuthor) -> None:
        clock, until = list(self._lifetimes(cause).items())[-1]  # the wall's, if it has a say
        self.directory.bury(name, up_to, clock, until)

    def _lifetimes(self, message: Content) -> dict[str, float]:
        """Until when, by each clock, a message keeps things alive. A replay's clock may stop."""
        times = {message.clock: message.at.timestamp()} if message.at else {}
        if message.kafka_time or not times:
            times[LIVE] = message.kafka_time or datetime.now(UTC).timestamp()
        return {clock: time + self._expire_after for clock, time in times.items()}

    def _expire(self, thread: Thread, clock: str, now: float) -> None:
        if thread.head.has_source and thread.id in self._desk.verdicts:
            thread.head.expiry[clock] = now + max(self._expire_after, 86_400)
            self.expiry.set(clock, thread.id, thread.head.expiry[clock])
            thread.save()
            return
        if not thread.head.has_source:
            DROPPED.labels("source_never_came").inc(thread.head.size - 1)
        self._schedule.scorer.settle(thread)
        self._end(thread, "expired", now)
        self._schedule.forget(thread)

    def _end(self, thread: Thread, reason: Literal["deleted", "expired"], now: float) -> None:
        self._schedule.clear_deadline(thread)
        for clock in thread.head.expiry:
            self.expiry.set(clock, thread.id, None)
        self._transaction.rank(unwatched_index(self._transaction.shard), thread.id, None)
        self.directory.remove(thread.id, thread.drop())
        thread.head.revision += 1
        if thread.head.model:
            self._schedule.scorer.announce(
                Ended(
                    id=f"{thread.id}/{reason}",
                    thread_id=thread.id,
                    revision=thread.head.revision,
                    reason=reason,
                    at=datetime.fromtimestamp(now, UTC),
                )
            )
