"""Gathers a batch's requests for scores, and answers them all with one step of the model."""

from datetime import UTC, datetime

from stream.messages import Score, Source
from stream.thread import SOURCE, Thread
from stream.transaction import Transaction
from ttt_core.steps import Step, StepResult, StreamingModel


class Scorer:
    def __init__(self, model: StreamingModel, transaction: Transaction) -> None:
        self._model = model
        self._transaction = transaction
        self._requests: list[tuple[Thread, int, float]] = []
        self._furthest: dict[Thread, int] = {}

    def request(self, thread: Thread, posts: int) -> None:
        """Ask for the score of a thread's first `posts` posts."""
        self._requests.append((thread, posts, thread.head.latest))
        self._furthest[thread] = posts

    def owes(self, thread: Thread) -> bool:
        return thread in self._furthest

    def run(self) -> list[Score]:
        """Answer the requests, in the order they were made, and store the model's new state."""
        if not self._requests:
            return []
        steps = self._load_steps()
        results = dict(zip(steps, self._model.step(list(steps.values())), strict=True))
        unintroduced = {thread for thread, step in steps.items() if step.start == 0}
        scores = []
        for thread, posts, at in self._requests:
            probability = results[thread].probabilities[posts - 1 - steps[thread].start]
            scores.append(self._score(thread, posts, at, probability, thread in unintroduced))
            unintroduced.discard(thread)
        for thread, result in results.items():
            self._save(thread, result)
        self._requests, self._furthest = [], {}
        return scores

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
        return {
            thread: Step(
                weights=thread.head.model,
                state=thread.head.state,
                start=thread.head.read,
                posts=posts[thread],
                context={number: thread.node(number) for number in context[thread]},
            )
            for thread in posts
        }

    def _save(self, thread: Thread, result: StepResult) -> None:
        nodes = [(n, thread.node(n)) for n in range(thread.head.read, self._furthest[thread])]
        for (_, node), state, attention in zip(nodes, result.nodes, result.attention, strict=True):
            node.state, node.attention = state, attention
        thread.head.state, thread.head.read = result.state, self._furthest[thread]
        thread.save(nodes)

    def _score(
        self, thread: Thread, posts: int, at: float, probability: float, with_source: bool
    ) -> Score:
        head, source = thread.head, None
        if with_source:
            node = thread.node(SOURCE)
            source = Source(
                text=node.text, url=head.url, author_id=node.author_id, event=head.event
            )
        windows, in_open_window = divmod(posts, self._model.k)
        return Score(
            id=f"{thread.id}/{head.revision}/{posts}",
            thread_id=thread.id,
            revision=head.revision,
            posts=posts,
            window=windows,
            provisional=in_open_window > 0,
            probability=round(probability, 6),
            at=datetime.fromtimestamp(at, UTC),
            model=head.model,
            source=source,
        )
