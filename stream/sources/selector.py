"""Picks the watched threads out of the firehose, and completes those that began before we did."""

import time
from collections.abc import Sequence

from stream.desk.desk import Desk
from stream.messages import Content, Delete, DeleteAuthor
from stream.metrics import DROPPED
from stream.sources.appview import Answer, AppView
from stream.sources.bluesky import Skeet
from stream.sources.followed import Followed
from stream.sources.frames import Event, Position
from stream.sources.recent import Held, Recent


class Selector:
    def __init__(self, desk: Desk, followed: Followed, appview: AppView, max_age: float) -> None:
        self._desk = desk
        self._watchlist = desk.watchlist
        self._followed = followed
        self._appview = appview
        self._max_age = max_age
        self._recent = Recent()
        self._latest: Position | None = None
        # By URI and kind of call: the position when it was asked for, and the threads that wait.
        self._asked: dict[tuple[str, bool], tuple[Position | None, set[str]]] = {}
        self._passed: list[Content] = []

    @property
    def settled(self) -> Position | None:
        """Everything before this has been passed on or found unwatched."""
        held_at = (position for position, _ in self._asked.values() if position)
        return min(held_at, key=lambda position: position.seq or position[0], default=self._latest)

    def select(self, events: Sequence[Event]) -> list[Content]:
        if self._watchlist is not self._desk.watchlist:
            self._watchlist = self._desk.watchlist
            for root, held in list(self._recent):
                self._consider(root, held)
        for answer in self._appview.answers():
            self._take_answer(answer)
        for self._latest, change in events:
            if isinstance(change, Skeet):
                self._take_post(change)
            elif isinstance(change, Delete):
                self._recent.delete(change.id)
                self._followed.remove(change.id)
                self._passed.append(change)  # an earlier run may have passed its post on
            elif isinstance(change, DeleteAuthor):
                self._recent.delete_author(change.author_id)
                self._passed.append(change)
        passed, self._passed = self._passed, []
        return passed

    def _take_post(self, skeet: Skeet) -> None:
        post = skeet.post
        if self._recent.is_deleted(post.id) or self._recent.is_deleted(post.thread_id):
            DROPPED.labels("erased").inc()
        elif not self._followed.renew(post.thread_id, self._watchlist, time.time()):
            held = self._recent.add(skeet)
            if post.is_source or not held.source:
                self._consider(post.thread_id, held)
        elif not post.is_source:
            self._passed.append(post)

    def _consider(self, root: str, held: Held) -> None:
        """Ask for the next thing that a thread lacks, or else pass it on if it is watched."""
        if not self._desk.subscriptions and self._watchlist.watches_everything:
            return  # nobody has said what to watch, and a firehose is too much to score whole
        if not held.source:
            held.source_sought = held.source_sought or self._ask(root, False, root)
            return
        if quoted := held.source.quotes:
            text = self._recent.text_of(quoted)
            if text is None and self._ask(quoted, False, root):
                return
            held.source = held.source.quoting(text or "")
        source = held.source.post
        names = self._watchlist.matches(source.text, source.author_id)
        if not names or (held.has_gaps and self._ask(root, True, root)):
            return
        self._recent.pop(root)
        self._followed.add(root, names, time.time())
        self._passed.append(held.source.finished())
        self._passed += [reply.post for reply in held.replies.values()]

    def _ask(self, uri: str, whole_thread: bool, waiter: str) -> bool:
        if (uri, whole_thread) not in self._asked:
            if not self._appview.ask(uri, whole_thread):
                return False
            self._asked[uri, whole_thread] = self._latest, set()
        self._asked[uri, whole_thread][1].add(waiter)
        return True

    def _take_answer(self, answer: Answer) -> None:
        found = [skeet for skeet in answer.found if not self._recent.is_deleted(skeet.post.id)]
        asked_at, waiters = self._asked[answer.uri, answer.is_thread]
        # Whatever a thread goes on to ask for holds the cursor where this call held it.
        latest, self._latest = self._latest, asked_at
        for root in sorted(waiters):
            if held := self._recent.get(root):
                self._fill(root, held, answer, found)
        del self._asked[answer.uri, answer.is_thread]
        self._latest = latest

    def _fill(self, root: str, held: Held, answer: Answer, found: list[Skeet]) -> None:
        if answer.is_thread:
            replies = (s for s in found if s.post.thread_id == root and not s.post.is_source)
            earlier = {s.post.id: s for s in sorted(replies, key=lambda s: s.post.created_at)}
            held.replies, held.has_gaps = earlier | held.replies, False
        elif held.source and held.source.quotes == answer.uri:
            held.source = held.source.quoting(found[0].post.text if found else "")
        elif found and found[0].post.is_source and self._is_fresh(found[0]):
            self._recent.add(found[0])
        self._consider(root, held)

    def _is_fresh(self, skeet: Skeet) -> bool:
        """A reply to a thread that has expired must not bring it back as news."""
        return time.time() - skeet.post.created_at.timestamp() < self._max_age
