"""Picks the watched threads out of a live feed."""

import time
from collections.abc import Sequence

from stream.decisions.in_force import Decisions
from stream.messages import Content, Delete, DeleteAuthor
from stream.metrics import DROPPED
from stream.sources.followed import Followed
from stream.sources.incoming import IncomingPost
from stream.sources.recent import HeldThread, Recent
from stream.sources.source import Event, Fetched, Source
from stream.stores.records import Position


class Selector:
    """Decides which of a feed's posts to pass on, and fetches what their threads lack.

    A watched thread is passed on whole. So its source, the post that the source quotes, and any
    replies from before we listened may have to be fetched first.
    """

    def __init__(
        self, source: Source, decisions: Decisions, followed: Followed, max_age: float
    ) -> None:
        self._decisions = decisions
        self._watchlist = decisions.watchlist
        self._followed = followed
        self._live_source = source
        self._max_age = max_age
        self._recent = Recent(source.author_of)
        self._latest: Position | None = None
        # The open requests, by post id and whether they are for its whole thread. Each has the
        # feed's position when it was made, and the threads that wait for its answer.
        self._requests: dict[tuple[str, bool], tuple[Position | None, set[str]]] = {}
        self._passed: list[Content] = []

    @property
    def safe_position(self) -> Position | None:
        """Where a restart may resume. Every earlier post was passed on, or found unwatched."""
        held_at = (position for position, _ in self._requests.values() if position)
        return min(
            held_at, key=lambda position: position.seq or position.time_us, default=self._latest
        )

    def select(self, events: Sequence[Event]) -> list[Content]:
        if self._watchlist is not self._decisions.watchlist:
            self._watchlist = self._decisions.watchlist
            for root, held in list(self._recent):
                self._consider(root, held)
        for answer in self._live_source.fetched():
            self._take_answer(answer)
        for self._latest, change in events:
            if isinstance(change, IncomingPost):
                self._take_post(change)
            elif isinstance(change, Delete):
                self._recent.delete(change.id)
                self._followed.remove(change.id)
                self._passed.append(change)  # An earlier run may have passed its post on.
            elif isinstance(change, DeleteAuthor):
                self._recent.delete_author(change.author_id)
                self._passed.append(change)
        passed, self._passed = self._passed, []
        return passed

    def _take_post(self, incoming: IncomingPost) -> None:
        post = incoming.post
        if self._recent.is_deleted(post.id) or self._recent.is_deleted(post.thread_id):
            DROPPED.labels("erased").inc()
        elif not self._followed.renew(post.thread_id, self._watchlist, time.time()):
            held = self._recent.add(incoming)
            if post.is_source or not held.source:
                self._consider(post.thread_id, held)
        elif not post.is_source:
            self._passed.append(post)

    def _consider(self, root: str, held: HeldThread) -> None:
        """Ask for the next thing that a thread lacks, or else pass it on if it is watched."""
        if not self._decisions.subscriptions and self._watchlist.watches_everything:
            return  # Nobody has said what to watch, and a whole firehose is too much to score.
        if not held.source:
            held.source_requested = held.source_requested or self._request(root, False, root)
            return
        if quoted := held.source.quotes:
            text = self._recent.text_of(quoted)
            if text is None and self._request(quoted, False, root):
                return
            held.source = held.source.with_quoted_text(text or "")
        source = held.source.post
        names = self._watchlist.matches(source.text, source.author_id)
        if not names or (held.lacks_replies and self._request(root, True, root)):
            return
        self._recent.pop(root)
        self._followed.add(root, names, time.time())
        self._passed.append(held.source.with_language())
        self._passed += [reply.post for reply in held.replies.values()]

    def _request(self, post_id: str, whole_thread: bool, waiter: str) -> bool:
        if (post_id, whole_thread) not in self._requests:
            if not self._live_source.request(post_id, whole_thread):
                return False
            self._requests[post_id, whole_thread] = self._latest, set()
        self._requests[post_id, whole_thread][1].add(waiter)
        return True

    def _take_answer(self, answer: Fetched) -> None:
        found = [
            incoming for incoming in answer.posts if not self._recent.is_deleted(incoming.post.id)
        ]
        requested_at, waiters = self._requests[answer.post_id, answer.whole_thread]
        # A request that follows from this answer must hold the cursor back just as far.
        latest, self._latest = self._latest, requested_at
        for root in sorted(waiters):
            if held := self._recent.get(root):
                self._fill(root, held, answer, found)
        del self._requests[answer.post_id, answer.whole_thread]
        self._latest = latest

    def _fill(
        self, root: str, held: HeldThread, answer: Fetched, found: list[IncomingPost]
    ) -> None:
        if answer.whole_thread:
            replies = (p for p in found if p.post.thread_id == root and not p.post.is_source)
            earlier = {p.post.id: p for p in sorted(replies, key=lambda p: p.post.created_at)}
            held.replies, held.lacks_replies = earlier | held.replies, False
        elif held.source and held.source.quotes == answer.post_id:
            held.source = held.source.with_quoted_text(found[0].post.text if found else "")
        elif found and found[0].post.is_source and self._is_fresh(found[0]):
            self._recent.add(found[0])
        self._consider(root, held)

    def _is_fresh(self, incoming: IncomingPost) -> bool:
        """A reply to a thread that has expired must not bring it back as news."""
        return time.time() - incoming.post.created_at.timestamp() < self._max_age
