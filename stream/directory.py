"""Finds a shard's posts by id or by author, and remembers what was erased before it came."""

from collections.abc import Iterable, Iterator

from msgspec import json

from stream.messages import Post
from stream.stores.store import Key
from stream.stores.transaction import Transaction
from stream.thread import Node
from stream.timers import Timers


class Directory:
    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self._tombstones = f"erased:{transaction.shard}"
        self.timers = Timers("tombstones", transaction)

    def keys_for(self, post: Post) -> Iterator[Key]:
        """What `refuses` will read."""
        yield self._tombstones, f"post:{post.id}"
        if post.author_id:
            yield self._tombstones, f"author:{post.author_id}"

    def refuses(self, post: Post) -> bool:
        erased_up_to = (self._transaction.get(key, float) for key in self.keys_for(post))
        return any(time and post.created_at.timestamp() <= time for time in erased_up_to)

    def add(self, post: Post) -> None:
        self._transaction.put(self.location_key(post.id), post.thread_id)
        if post.author_id:
            self._transaction.put(self._author_key(post.author_id, post.thread_id, post.id), 0)

    def remove(self, thread_id: str, nodes: Iterable[Node]) -> None:
        for node in nodes:
            self._transaction.put(self.location_key(node.id), None)
            if node.author_id:
                self._transaction.put(self._author_key(node.author_id, thread_id, node.id), None)

    def location_key(self, post_id: str) -> Key:
        return f"locations:{self._transaction.shard}", post_id

    def thread_of(self, post_id: str) -> str | None:
        return self._transaction.get(self.location_key(post_id), str)

    def posts_by(self, author_id: str) -> list[tuple[str, str]]:
        """Each one's thread and id."""
        table, _ = self._author_key(author_id, "", "")
        return [json.decode(f, type=tuple[str, str]) for f in self._transaction.fields(table)]

    def bury(self, name: str, up_to: float, clock: str, until: float) -> None:
        """Refuse `post:ID`, or the posts of `author:ID`, if made by the time `up_to`."""
        key = self._tombstones, name
        self._transaction.put(key, max(up_to, self._transaction.get(key, float) or 0.0))
        self.timers.set(clock, name, until)

    def forget_tombstones(self, clock: str, now: float) -> None:
        for name, _ in self.timers.pop_due(clock, now):
            self._transaction.put((self._tombstones, name), None)

    def _author_key(self, author_id: str, thread_id: str, post_id: str) -> Key:
        table = f"author:{self._transaction.shard}:{author_id}"
        return table, json.encode([thread_id, post_id]).decode()
