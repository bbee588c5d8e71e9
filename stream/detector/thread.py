"""A thread's reply tree as it is stored: a small head, and one node for each post."""

from collections.abc import Iterable
from typing import Any

from msgspec import structs

from stream.messages import Post
from stream.stores import schema
from stream.stores.records import Head, Node
from stream.stores.transaction import Transaction

SOURCE = 0  # The source's number. It is kept free if replies arrive first.
DELETED = -1  # Replaces a deleted post's number, so that the post is refused if it comes again.


class Thread:
    """Reads and changes one thread in a transaction. Every method stores what it changes."""

    def __init__(self, thread_id: str, transaction: Transaction) -> None:
        self.id = thread_id
        self._heads = transaction.table(schema.HEADS)
        self._nodes = transaction.table(schema.NODES, thread_id)
        self._numbers = transaction.table(schema.POST_NUMBERS, thread_id)
        self.head = self._heads.get(thread_id) or Head()

    def node(self, number: int) -> Node:
        node = self._nodes.get(number)
        if node is None:
            raise LookupError(f"post {number} of thread {self.id!r} is missing from the store")
        return node

    def nodes(self, start: int = 0, stop: int | None = None) -> list[tuple[int, Node]]:
        """Posts in order, with their numbers. A scoring step must never ask for all of them."""
        return self._existing(range(self.head.size)[start:stop])

    def number_of(self, post_id: str) -> int | None:
        return self._numbers.get(post_id)

    def find(self, post_ids: Iterable[str]) -> list[tuple[int, Node]]:
        """Those of these posts that are in the tree, with their numbers."""
        self._numbers.prefetch(post_ids := list(post_ids))
        return self._existing([n for n in map(self.number_of, post_ids) if n is not None])

    def prefetch(self, numbers: Iterable[int]) -> None:
        self._nodes.prefetch(numbers)

    def add(self, post: Post) -> None:
        time = post.created_at.timestamp()
        self.advance_time(time)
        if post.is_source:
            self._change(has_source=True, event=post.event, url=post.url, language=post.language)
        self._attach(Node(post.id, post.parent_id, SOURCE, time, post.author_id, post.text))

    def advance_time(self, time: float) -> None:
        if time > self.head.latest:
            self._change(latest=time)

    def set_deadline(self, due: float, clock: str) -> None:
        self._change(due=due, clock=clock)

    def clear_deadline(self) -> None:
        self._change(due=None)

    def set_expiry(self, clock: str, time: float) -> None:
        self._change(expiry=self.head.expiry | {clock: time})

    def start_revision(self, weights: str) -> None:
        """Forget what the model has read, so that `weights` read the thread from its start."""
        revision = self.head.revision + bool(self.head.read)
        self._change(revision=revision, model=weights, state=b"", read=0, weightiest=[])

    def record_step(
        self,
        nodes: list[Node],
        state: bytes,
        probability: float,
        weightiest: list[tuple[float, str]],
    ) -> None:
        """Store the next posts that the model has read, and its state after them."""
        for number, node in enumerate(nodes, self.head.read):
            self._nodes.put(number, node)
        read = self.head.read + len(nodes)
        self._change(read=read, state=state, probability=probability, weightiest=weightiest)

    def erase(self, post_id: str) -> list[Node]:
        """Forget a reply, even one that has not come yet. Returns it, if it was in the tree.

        The reply leaves a gap in the numbers until `rebuild` is called.
        """
        erased = self.find([post_id])
        for number, _ in erased:
            self._nodes.put(number, None)
        self._numbers.put(post_id, DELETED)
        self._change(has_gaps=self.head.has_gaps or bool(erased))
        return [node for _, node in erased]

    def rebuild(self) -> None:
        """Grow the tree again, as if the deleted replies had never come."""
        remaining = self.nodes()
        for number, node in remaining:
            self._nodes.put(number, None)
            self._numbers.put(node.id, None)
        self._change(size=1, has_gaps=False)
        for _, node in remaining:
            self._attach(node)
        self.start_revision(self.head.model)

    def drop(self) -> list[Node]:
        """Remove every trace of the thread from the store. Returns the posts that it had."""
        for post_id in self._numbers.ids():
            self._numbers.put(post_id, None)
        dropped = self.nodes()
        for number, _ in dropped:
            self._nodes.put(number, None)
        self._heads.put(self.id, None)
        self.head = Head()
        return [node for _, node in dropped]

    def mark_deleted(self, time: float, revision: int, weights: str) -> None:
        """After `drop`, leave a head behind that refuses the thread's posts if they come again."""
        self._change(deleted=True, latest=time, revision=revision, model=weights)

    def _attach(self, node: Node) -> None:
        number = SOURCE
        if node.id != self.id:
            number = self.head.size
            self._change(size=number + 1)
            # Only an earlier post can be a parent, so no cycle can form.
            parent = self.number_of(node.declared_parent) if node.declared_parent else None
            node.parent = SOURCE if parent in (None, DELETED) else parent
        self._numbers.put(node.id, number)
        self._nodes.put(number, node)

    def _existing(self, numbers: range | list[int]) -> list[tuple[int, Node]]:
        self._nodes.prefetch(numbers)
        return [(number, node) for number in numbers if (node := self._nodes.get(number))]

    def _change(self, **fields: Any) -> None:
        self.head = structs.replace(self.head, **fields)
        self._heads.put(self.id, self.head)


class Threads(dict[str, Thread]):
    """The threads that a batch has opened, by id. Looking one up opens it.

    A batch must have only one `Thread` for each id, because each holds the thread's latest head.
    """

    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction

    def __missing__(self, thread_id: str) -> Thread:
        thread = self[thread_id] = Thread(thread_id, self._transaction)
        return thread

    def prefetch_with_sources(self, thread_ids: Iterable[str]) -> None:
        for thread_id in thread_ids:
            self._transaction.table(schema.HEADS).prefetch([thread_id])
            self._transaction.table(schema.NODES, thread_id).prefetch([SOURCE])

    def prefetch_whole(self, thread_ids: Iterable[str]) -> None:
        """Hint that these threads will be dropped, which reads all that is stored of them."""
        for thread_id in thread_ids:
            self._transaction.table(schema.POST_NUMBERS, thread_id).prefetch_ids()
