"""A thread's reply tree as it is stored: a small head, and one node a post."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from stream.messages import LIVE, Post
from stream.store import Key
from stream.transaction import Transaction

SOURCE = 0  # the source's number, kept free for it while early replies take theirs
DELETED = -1  # stands for a deleted post's number, so that it cannot come back


class Head(Struct, omit_defaults=True):
    size: int = 1  # the next post's number
    has_source: bool = False
    event: str | None = None
    url: str | None = None
    latest: float = 0.0  # the thread's own time, which never runs backwards
    clock: str = LIVE
    due: float | None = None
    revision: int = 0
    has_gaps: bool = False  # posts were deleted, and the rebuild is still to come
    ended: bool = False
    model: str = ""  # the weights that made `state`, and each node's
    state: bytes = b""
    read: int = 0  # how many posts `state` has taken in


class Node(Struct, array_like=True):
    id: str
    declared_parent: str | None
    parent: int
    created_at: float
    author_id: str | None
    text: str
    state: bytes = b""
    attention: float = 0.0


def head_key(thread_id: str) -> Key:
    return f"thread:{thread_id}", "head"


def number_key(thread_id: str, post_id: str) -> Key:
    return f"thread:{thread_id}", f"id:{post_id}"


class Thread:
    def __init__(self, thread_id: str, transaction: Transaction) -> None:
        self.id = thread_id
        self._transaction = transaction
        self.head = transaction.get(head_key(thread_id), Head) or Head()

    def node_key(self, number: int) -> Key:
        return f"thread:{self.id}", str(number)

    def node(self, number: int) -> Node:
        node = self._transaction.get(self.node_key(number), Node)
        if node is None:
            raise LookupError(f"post {number} of thread {self.id!r} is missing from the store")
        return node

    def nodes(self) -> Iterator[Node]:
        """The whole tree, in order. Only a rebuild may afford this."""
        keys = [self.node_key(number) for number in range(self.head.size)]
        self._transaction.prefetch(keys)
        return filter(None, [self._transaction.get(key, Node) for key in keys])

    def number_of(self, post_id: str) -> int | None:
        return self._transaction.get(number_key(self.id, post_id), int)

    def save(self, nodes: Iterable[tuple[int, Node]] = ()) -> None:
        self._transaction.put(head_key(self.id), self.head)
        for number, node in nodes:
            self._transaction.put(self.node_key(number), node)

    def add(self, post: Post) -> None:
        time = post.created_at.timestamp()
        self.head.latest = max(self.head.latest, time)
        if post.is_source:
            self.head.has_source, self.head.event, self.head.url = True, post.event, post.url
        self._attach(Node(post.id, post.parent_id, SOURCE, time, post.author_id, post.text))

    def erase(self, post_id: str) -> None:
        """Forget a post, whether or not it has come yet. It leaves a gap until `rebuild`."""
        number = self.number_of(post_id)
        self._transaction.put(number_key(self.id, post_id), DELETED)
        if number not in (None, DELETED):
            self._transaction.put(self.node_key(number), None)
            self.head.has_gaps = True
        self.save()

    def rebuild(self) -> None:
        """Grow the tree again, as if the deleted posts had never come."""
        nodes = self._uproot()
        self.head.size, self.head.has_gaps = 1, False
        for node in nodes:
            self._attach(node)
        self.start_revision()

    def end(self) -> list[Node]:
        """Drop the whole tree, and refuse all later posts. Returns what was dropped."""
        nodes = self._uproot()
        self.head = Head(ended=True, latest=self.head.latest, revision=self.head.revision + 1)
        self.save()
        return nodes

    def start_revision(self) -> None:
        """Make the model read the thread afresh."""
        if self.head.read:
            self.head.revision += 1
        self.head.state, self.head.read = b"", 0
        self.save()

    def set_deadline(self, due: float | None, clock: str) -> None:
        if self.head.due is not None:
            self._transaction.set_deadline(self.head.clock, self.id, None)
        if due is not None:
            self._transaction.set_deadline(clock, self.id, due)
        self.head.due, self.head.clock = due, clock
        self.save()

    def _attach(self, node: Node) -> None:
        if node.id == self.id:
            number = SOURCE
        else:
            number, self.head.size = self.head.size, self.head.size + 1
            # Only an earlier post can be a parent, so no cycle can form.
            parent = self.number_of(node.declared_parent) if node.declared_parent else None
            node.parent = SOURCE if parent in (None, DELETED) else parent
        self._transaction.put(number_key(self.id, node.id), number)
        self.save([(number, node)])

    def _uproot(self) -> list[Node]:
        nodes = list(self.nodes())
        for number in range(self.head.size):
            self._transaction.put(self.node_key(number), None)
        for node in nodes:
            self._transaction.put(number_key(self.id, node.id), None)
        return nodes
