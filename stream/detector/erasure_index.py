"""Finds the posts that a delete means, and refuses posts that were deleted before they came."""

from collections.abc import Iterable

from stream.detector.timers import Timers
from stream.messages import Post
from stream.stores import schema
from stream.stores.records import Node
from stream.stores.transaction import Transaction


class ErasureIndex:
    """One shard's posts by id and by author, and its tombstones.

    A tombstone records that a post, or everything by an author, has been deleted. It is kept for
    as long as an idle thread, in case the deleted posts come later or come again.
    """

    def __init__(self, shard: str, transaction: Transaction) -> None:
        self._shard = shard
        self._transaction = transaction
        self._post_threads = transaction.table(schema.POST_THREADS, shard)
        self._tombstones = transaction.table(schema.TOMBSTONES, shard)
        self._tombstone_expiry = Timers(schema.TOMBSTONE_EXPIRY, shard, transaction)

    def add(self, post: Post) -> None:
        self._post_threads.put(post.id, post.thread_id)
        if post.author_id:
            posts = self._transaction.table(schema.AUTHOR_POSTS, self._shard, post.author_id)
            posts.put(schema.author_entry(post.thread_id, post.id), 0)

    def remove(self, thread_id: str, nodes: Iterable[Node]) -> None:
        for node in nodes:
            self._post_threads.put(node.id, None)
            if node.author_id:
                posts = self._transaction.table(schema.AUTHOR_POSTS, self._shard, node.author_id)
                posts.put(schema.author_entry(thread_id, node.id), None)

    def thread_of(self, post_id: str) -> str | None:
        return self._post_threads.get(post_id)

    def posts_by(self, author_id: str) -> list[tuple[str, str]]:
        """The thread's id and the post's id, for each of an author's posts."""
        posts = self._transaction.table(schema.AUTHOR_POSTS, self._shard, author_id)
        return [schema.parse_author_entry(entry) for entry in posts.ids()]

    def refuses(self, post: Post) -> bool:
        for tombstone in tombstones_for(post):
            if (up_to := self._tombstones.get(tombstone)) and post.created_at.timestamp() <= up_to:
                return True
        return False

    def add_tombstone(self, tombstone: str, up_to: float, clock: str, expiry: float) -> None:
        """Refuse the posts that it names, if they were made by `up_to`, until it expires."""
        self._tombstones.put(tombstone, max(up_to, self._tombstones.get(tombstone) or 0.0))
        self._tombstone_expiry.set(clock, tombstone, expiry)

    def expire_tombstones(self, clock: str, now: float) -> None:
        for tombstone, _ in self._tombstone_expiry.pop_due(clock, now):
            self._tombstones.put(tombstone, None)


def tombstones_for(post: Post) -> list[str]:
    """The names of the tombstones that would refuse this post."""
    if post.author_id:
        return [schema.post_tombstone(post.id), schema.author_tombstone(post.author_id)]
    return [schema.post_tombstone(post.id)]
