"""Gathers a batch's requests for scores, and answers them all with one step of the model."""

from collections import defaultdict
from datetime import UTC, datetime
from typing import Any, NamedTuple

from stream.decisions.watchlist import Watchlist
from stream.detector.thread import SOURCE, Thread
from stream.detector.unwatched import Unwatched
from stream.messages import Ended, Score, Source, ThreadUpdate
from stream.stores.transaction import Transaction
from ttt_core.model import Model
from ttt_core.steps import Step, StepResult
from ttt_core.text.read_ahead import ReadAhead

WEIGHTIEST_REPLIES = 3  # How many replies a score names as having moved it most.


class _Request(NamedTuple):
    thread: Thread
    posts: int
    at: float
    shard: str


class Scorer:
    """Holds one batch's requests for scores until `finish`, because one large step is quickest."""

    def __init__(
        self,
        model: Model[Any],
        read_ahead: ReadAhead,
        watchlist: Watchlist,
        transaction: Transaction,
    ) -> None:
        self.watchlist = watchlist
        self._model = model
        self._read_ahead = read_ahead
        self._transaction = transaction
        self._queue: list[_Request | Ended] = []
        self._last_request: dict[Thread, _Request] = {}
        self._updates: list[ThreadUpdate] = []

    def request(self, thread: Thread, posts: int, shard: str) -> None:
        """Ask for the score of a thread's first `posts` posts, unless it was asked for before."""
        earlier = self._last_request.get(thread)
        if posts > (earlier.posts if earlier else thread.head.read):
            self._last_request[thread] = _Request(thread, posts, thread.head.latest, shard)
            self._queue.append(self._last_request[thread])

    def announce(self, ended: Ended) -> None:
        """Report that a thread has ended, after the scores that have been asked for so far."""
        self._queue.append(ended)

    def finish_before_erasing(self, thread: Thread) -> None:
        """If a pending score needs this thread's posts, make all pending scores before they go."""
        if thread in self._last_request:
            self.finish()

    def is_watched(self, thread: Thread) -> bool:
        if self.watchlist.watches_everything:
            return True
        source = thread.node(SOURCE)
        return self.watchlist.watches(source.text, source.author_id)

    def finish(self) -> list[ThreadUpdate]:
        """Step the model, and return all of the batch's updates in the order they were asked."""
        self._set_aside_unwatched()
        steps = self._load_steps()
        stepped = self._model.step(list(steps.values()), self._read_ahead)
        results = dict(zip(steps, stepped, strict=True))
        for item in self._queue:
            if isinstance(item, Ended):
                self._updates.append(item)
            elif (thread := item.thread) in steps:
                source = None if thread.head.read else self._source(thread)
                self._record(thread, item.posts, steps[thread].start, results[thread])
                self._updates.append(self._score(thread, item.at, source))
        self._queue, self._last_request = [], {}
        return self._updates

    def _set_aside_unwatched(self) -> None:
        if self.watchlist.watches_everything:
            return
        for thread in self._last_request:
            thread.prefetch([SOURCE])
        for thread in [thread for thread in self._last_request if not self.is_watched(thread)]:
            Unwatched(self._last_request.pop(thread).shard, self._transaction).add(thread.id)

    def _load_steps(self) -> dict[Thread, Step]:
        """Load each thread's unread posts, and then the few earlier ones that the model asks for.

        Each loop covers all threads before the next begins, so each takes one trip to the store.
        """
        unread = {}
        for thread, request in self._last_request.items():
            if thread.head.model != (weights := self._model.weights_for(thread.head.event)):
                thread.start_revision(weights)
            unread[thread] = range(thread.head.read, request.posts)
            thread.prefetch(unread[thread])
        posts, context = {}, {}
        for thread, numbers in unread.items():
            posts[thread] = [thread.node(number) for number in numbers]
            context[thread] = self._model.context(thread.head.read, posts[thread])
            thread.prefetch(context[thread])
        wanted = defaultdict(list)
        for request in (item for item in self._queue if isinstance(item, _Request)):
            wanted[request.thread].append(request.posts)
        return {
            thread: Step(
                weights=thread.head.model,
                state=thread.head.state,
                start=thread.head.read,
                posts=posts[thread],
                context={number: thread.node(number) for number in context[thread]},
                wanted=wanted[thread],
            )
            for thread in posts
        }

    def _record(self, thread: Thread, posts: int, start: int, result: StepResult) -> None:
        """Store the result of a step that began at `start`, as far as the first `posts` posts."""
        head = thread.head
        nodes, probability, weightiest = [], head.probability, list(head.weightiest)
        # The paper's models do not score after every post. Each change in the probability is
        # then shared among the replies since the last score, in proportion to their attention.
        replies = []
        for number in range(head.read, posts):
            row = number - start
            nodes.append(node := thread.node(number))
            node.state, node.attention = result.nodes[row], result.attention[row]
            if number != SOURCE:
                replies.append(node)
            if (after := result.probabilities[row]) is not None:
                share = (after - probability) / (sum(reply.attention for reply in replies) or 1)
                for reply in replies:
                    reply.shift = round(share * reply.attention, 6)
                    weightiest.append((abs(reply.shift), reply.id))
                probability, replies = after, []
        weightiest = sorted(weightiest, reverse=True)[:WEIGHTIEST_REPLIES]
        thread.record_step(nodes, result.state, probability, weightiest)

    def _source(self, thread: Thread) -> Source:
        head, node = thread.head, thread.node(SOURCE)
        return Source(
            text=node.text,
            url=head.url,
            author_id=node.author_id,
            event=head.event,
            language=head.language,
            language_known=self._model.knows(head.language),
        )

    def _score(self, thread: Thread, at: float, source: Source | None) -> Score:
        head = thread.head
        windows, in_open_window = divmod(head.read, self._model.k)
        return Score(
            id=f"{thread.id}/{head.revision}/{head.read}",
            thread_id=thread.id,
            revision=head.revision,
            posts=head.read,
            window=windows,
            provisional=in_open_window > 0,
            probability=round(head.probability, 6),
            at=datetime.fromtimestamp(at, UTC),
            model=head.model,
            source=source,
            weightiest=tuple(post_id for _, post_id in head.weightiest),
        )
