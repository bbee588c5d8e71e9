"""Holds a feed's latest posts, in case someone begins to watch their threads."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from stream.sources.incoming import IncomingPost

MAX_POSTS = 100_000  # This is about half an hour of Bluesky.
MAX_REPLIES = 1000  # In one thread. The rest can be fetched if they are needed.
MAX_DELETES = 100_000


@dataclass(slots=True)
class HeldThread:
    """The posts that we have of a thread which is not followed."""

    source: IncomingPost | None = None
    replies: dict[str, IncomingPost] = field(default_factory=dict)
    lacks_replies: bool = False  # Some replies came before we listened, or were not kept.
    source_requested: bool = False


class Recent:
    """The selector's memory of threads that nobody watches yet, and of what has been deleted.

    A thread is known by its root, the id of its source. The least active threads are dropped first.
    """

    def __init__(self, author_of: Callable[[str], str]) -> None:
        self._author_of = author_of
        self._threads: OrderedDict[str, HeldThread] = OrderedDict()
        self._root_of: dict[str, str] = {}
        self._deleted: OrderedDict[str, None] = OrderedDict()  # The ids of posts and of authors.

    def __iter__(self) -> Iterator[tuple[str, HeldThread]]:
        return reversed(self._threads.items())

    def get(self, root: str) -> HeldThread | None:
        return self._threads.get(root)

    def text_of(self, post_id: str) -> str | None:
        held = self._threads.get(self._root_of.get(post_id, ""), HeldThread())
        incoming = held.replies.get(post_id, held.source)
        return incoming.post.text if incoming else None

    def is_deleted(self, post_id: str) -> bool:
        """A platform's cache may still serve a deleted post when we fetch its thread."""
        return post_id in self._deleted or self._author_of(post_id) in self._deleted

    def add(self, incoming: IncomingPost) -> HeldThread:
        post = incoming.post
        held = self._threads.setdefault(
            post.thread_id, HeldThread(lacks_replies=not post.is_source)
        )
        self._threads.move_to_end(post.thread_id)
        if post.is_source:
            held.source = held.source or incoming
        elif len(held.replies) < MAX_REPLIES:
            held.replies.setdefault(post.id, incoming)
        else:
            held.lacks_replies = True
            return held
        self._root_of[post.id] = post.thread_id
        while len(self._root_of) > MAX_POSTS or len(self._threads) > MAX_POSTS:
            self.pop(next(iter(self._threads)))
        return held

    def pop(self, root: str) -> HeldThread:
        held = self._threads.pop(root, HeldThread())
        for post_id in (root, *held.replies):
            self._root_of.pop(post_id, None)
        return held

    def delete(self, post_id: str) -> None:
        self._remember_deleted(post_id)
        root = self._root_of.pop(post_id, None)
        if root == post_id:
            self.pop(root)
        elif root and root in self._threads:
            self._threads[root].replies.pop(post_id, None)

    def delete_author(self, author_id: str) -> None:
        for post_id in [
            post_id for post_id in self._root_of if self._author_of(post_id) == author_id
        ]:
            self.delete(post_id)
        self._remember_deleted(author_id)

    def _remember_deleted(self, name: str) -> None:
        self._deleted[name] = None
        if len(self._deleted) > MAX_DELETES:
            self._deleted.popitem(last=False)
