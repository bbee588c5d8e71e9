"""Gathers a batch's requests for scores, and answers them all with one step of the model."""

from collections import defaultdict
from datetime import UTC, datetime
from typing import NamedTuple

from stream.desk.watchlist import Watchlist
from stream.messages import Ended, Finding, Score, Source
from stream.stores.transaction import Transaction
from stream.thread import SOURCE, Thread
from ttt_core.steps import Step, StepResult, StreamingModel

WEIGHTIEST = 3


def unwatched_index(shard: str) -> str:
    """The threads that were refused a score, for a new subscription to look through."""
    return f"unwatched:{shard}"


class _Request(NamedTuple):
    thread: Thread
    posts: int
    at: float


class Scorer:
    def __init__(
        self, model: StreamingModel, watchlist: Watchlist, transaction: Transaction
    ) -> None:
        self.threads: dict[str, Thread] = {}  # those that any of the batch's shards has opened
        self._model = model
        self._watchlist = watchlist
        self._transaction = transaction
        self._queue: list[_Request | Ended] = []
        self._furthest: dict[Thread, int] = {}
        self._findings: list[Finding] = []

    def request(self, thread: Thread, posts: int) -> None:
        """Ask for the score of a thread's first `posts` posts."""
        if posts > self._furthest.get(thread, thread.head.read):
            self._queue.append(_Request(thread, posts, thread.head.latest))
            self._furthest[thread] = posts

    def announce(self, ended: Ended) -> None:
        self._queue.append(ended)

    def settle(self, thread: Thread) -> None:
        """Answer now whatever needs this thread's tree."""
        if thread in self._furthest:
            self.finish()

    def is_watched(self, thread: Thread) -> bool:
        if self._watchlist.watches_everything:
            return True
        source = thread.node(SOURCE)
        return bool(self._watchlist.matches(source.text, source.author_id))

    def finish(self) -> list[Finding]:
        """Every finding so far, in the order that they were asked for."""
        self._set_aside_unwatched()
        steps = self._load_steps()
        results = dict(zip(steps, self._model.step(list(steps.values())), strict=True))
        for item in self._queue:
            if isinstance(item, Ended):
                self._findings.append(item)
            elif (thread := item.thread) in steps:
                source = None if thread.head.read else self._source(thread)
                self._take_in(thread, item.posts, steps[thread].start, results[thread])
                self._findings.append(self._score(thread, item.at, source))
        self._queue, self._furthest = [], {}
        return self._findings

    def _set_aside_unwatched(self) -> None:
        if not self._watchlist.watches_everything:
            self._transaction.prefetch(thread.node_key(SOURCE) for thread in self._furthest)
            for thread in [thread for thread in self._furthest if not self.is_watched(thread)]:
                own = thread.transaction
                own.rank(unwatched_index(own.shard), thread.id, own.count("rank"))
                del self._furthest[thread]

    def _load_steps(self) -> dict[Thread, Step]:
        """Fetch the unread posts, then only those earlier ones that the model asks for."""
        for thread in self._furthest:
            weights = self._model.weights_for(thread.head.event)
            if thread.head.model != weights:
                thread.start_revision()
                thread.head.model = weights
        unread = {thread: range(thread.head.read, end) for thread, end in self._furthest.items()}
        self._transaction.prefetch(t.node_key(n) for t in unread for n in unread[t])
        posts = {thread: [thread.node(n) for n in unread[thread]] for thread in unread}
        context = {t: self._model.context(t.head.read, posts[t]) for t in posts}
        self._transaction.prefetch(t.node_key(n) for t in context for n in context[t])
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

    def _take_in(self, thread: Thread, posts: int, start: int, result: StepResult) -> None:
        """Store what a step that began at `start` says of the first `posts` posts."""
        head = thread.head
        nodes = [(number, thread.node(number)) for number in range(head.read, posts)]
        causes = []  # if a model scores only now and then, its attention shares out each shift
        for number, node in nodes:
            row = number - start
            node.state, node.attention = result.nodes[row], result.attention[row]
            causes += [node] * (number != SOURCE)
            if (probability := result.probabilities[row]) is not None:
                each = (probability - head.probability) / (sum(c.attention for c in causes) or 1)
                for cause in causes:
                    cause.shift = round(each * cause.attention, 6)
                    head.weightiest.append((abs(cause.shift), cause.id))
                head.probability, causes = probability, []
        head.weightiest = sorted(head.weightiest, reverse=True)[:WEIGHTIEST]
        head.state, head.read = result.state, posts
        thread.save(nodes)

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
