"""A thread's reply tree as it is stored: a small head, and one node a post."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from stream.messages import LIVE, Post
from stream.stores.store import Key
from stream.stores.transaction import Transaction

SOURCE = 0  # the source's number, kept free for it while early replies take theirs
DELETED = -1  # stands for a deleted post's number, so that it cannot come back


class Head(Struct, omit_defaults=True):
    size: int = 1  # the next post's number
    has_source: bool = False
    event: str | None = None
    url: str | None = None
    language: str | None = None
    latest: float = 0.0  # the thread's own time, which never runs backwards
    clock: str = LIVE
    due: float | None = None
    expiry: dict[str, float] = {}  # by clock
    revision: int = 0
    has_gaps: bool = False  # posts were deleted, and the rebuild is still to come
    ended: bool = False
    model: str = ""  # the weights that made `state`, and each node's; empty if never scored
    state: bytes = b""
    read: int = 0  # how many posts `state` has taken in
    probability: float = 0.0  # after those
    weightiest: list[tuple[float, str]] = []  # the largest shifts, and their replies


class Node(Struct, array_like=True):
    id: str
    declared_parent: str | None
    parent: int
    created_at: float
    author_id: str | None
    text: str
    state: bytes = b""
    attention: float = 0.0
    shift: float = 0.0  # how far the probability moved when the model read it


def head_key(thread_id: str) -> Key:
    return f"thread:{thread_id}", "head"


def node_key(thread_id: str, number: int) -> Key:
    return f"thread:{thread_id}", str(number)


def number_key(thread_id: str, post_id: str) -> Key:
    return f"thread:{thread_id}", f"id:{post_id}"


class Thread:
    def __init__(self, thread_id: str, transaction: Transaction) -> None:
        self.id = thread_id
        self.transaction = transaction
        self.head = transaction.get(head_key(thread_id), Head) or Head()

    def node_key(self, number: int) -> Key:
        return node_key(self.id, number)

    def node(self, number: int) -> Node:
        node = self.transaction.get(self.node_key(number), Node)
        if node is None:
            raise LookupError(f"post {number} of thread {self.id!r} is missing from the store")
        return node

    def nodes(self, start: int = 0, stop: int | None = None) -> Iterator[tuple[int, Node]]:
        """Posts in order, with their numbers. No step may afford the whole tree."""
        numbers = range(self.head.size)[start:stop]
        self.transaction.prefetch(map(self.node_key, numbers))
        found = [(number, self.transaction.get(self.node_key(number), Node)) for number in numbers]
        return ((number, node) for number, node in found if node)

    def number_of(self, post_id: str) -> int | None:
        return self.transaction.get(number_key(self.id, post_id), int)

    def find(self, post_ids: Iterable[str]) -> list[Node]:
        """Those of these posts that are in the tree."""
        self.transaction.prefetch(keys := [number_key(self.id, name) for name in post_ids])
        numbers = (self.transaction.get(key, int) for key in keys)
        self.transaction.prefetch(keys := [self.node_key(n) for n in numbers if n is not None])
        return [node for key in keys if (node := self.transaction.get(key, Node))]

    def save(self, nodes: Iterable[tuple[int, Node]] = ()) -> None:
        self.transaction.put(head_key(self.id), self.head)
        for number, node in nodes:
            self.transaction.put(self.node_key(number), node)

    def add(self, post: Post) -> None:
        head, time = self.head, post.created_at.timestamp()
        head.latest = max(head.latest, time)
        if post.is_source:
            head.has_source = True
            head.event, head.url, head.language = post.event, post.url, post.language
        self._attach(Node(post.id, post.parent_id, SOURCE, time, post.author_id, post.text))

    def erase(self, post_id: str) -> list[Node]:
        """Forget a reply, whether or not it has come yet. It leaves a gap until `rebuild`."""
        if erased := self.find([post_id]):
            self.transaction.put(self.node_key(self.number_of(post_id) or 0), None)
            self.head.has_gaps = True
        self.transaction.put(number_key(self.id, post_id), DELETED)
        self.save()
        return erased

    def rebuild(self) -> None:
        """Grow the tree again, as if the deleted posts had never come."""
        nodes = [node for _, node in self.nodes()]
        for number in range(self.head.size):
            self.transaction.put(self.node_key(number), None)
        for node in nodes:
            self.transaction.put(number_key(self.id, node.id), None)
        self.head.size, self.head.has_gaps = 1, False
        for node in nodes:
            self._attach(node)
        self.start_revision()

    def drop(self) -> list[Node]:
        """Remove every trace of the thread from the store. Returns its posts."""
        table, _ = head_key(self.id)
        fields = self.transaction.fields(table)
        nodes = [self.node(int(field)) for field in fields if field.isdecimal()]
        for field in fields:
            self.transaction.put((table, field), None)
        return nodes

    def start_revision(self) -> None:
        """Make the model read the thread afresh."""
        if self.head.read:
            self.head.revision += 1
        self.head.state, self.head.read, self.head.weightiest = b"", 0, []
        self.save()

    def _attach(self, node: Node) -> None:
        if node.id == self.id:
            number = SOURCE
        else:
            number, self.head.size = self.head.size, self.head.size + 1
            # Only an earlier post can be a parent, so no cycle can form.
            parent = self.number_of(node.declared_parent) if node.declared_parent else None
            node.parent = SOURCE if parent in (None, DELETED) else parent
        self.transaction.put(number_key(self.id, node.id), number)
        self.save([(number, node)])
