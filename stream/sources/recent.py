"""The firehose's latest posts, by thread, in case someone comes to watch them."""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field

from stream.sources.bluesky import Skeet, author_of

MAX_POSTS = 100_000  # about half an hour of Bluesky
MAX_REPLIES = 1000  # to a thread; the rest can be fetched
MAX_DELETES = 100_000


@dataclass(slots=True)
class Held:
    source: Skeet | None = None
    replies: dict[str, Skeet] = field(default_factory=dict)
    has_gaps: bool = False  # some replies came before we listened, or were not kept
    source_sought: bool = False


class Recent:
    def __init__(self) -> None:
        self._threads: OrderedDict[str, Held] = OrderedDict()
        self._root_of: dict[str, str] = {}
        self._deleted: OrderedDict[str, None] = OrderedDict()  # posts and authors

    def __iter__(self) -> Iterator[tuple[str, Held]]:
        return reversed(self._threads.items())

    def get(self, root: str) -> Held | None:
        return self._threads.get(root)

    def text_of(self, uri: str) -> str | None:
        held = self._threads.get(self._root_of.get(uri, ""), Held())
        skeet = held.replies.get(uri, held.source)
        return skeet.post.text if skeet else None

    def is_deleted(self, uri: str) -> bool:
        """The AppView is cached, and may still serve such a post."""
        return uri in self._deleted or author_of(uri) in self._deleted

    def add(self, skeet: Skeet) -> Held:
        post = skeet.post
        held = self._threads.setdefault(post.thread_id, Held(has_gaps=not post.is_source))
        self._threads.move_to_end(post.thread_id)
        if post.is_source:
            held.source = held.source or skeet
        elif len(held.replies) < MAX_REPLIES:
            held.replies.setdefault(post.id, skeet)
        else:
            held.has_gaps = True
            return held
        self._root_of[post.id] = post.thread_id
        while len(self._root_of) > MAX_POSTS or len(self._threads) > MAX_POSTS:
            self.pop(next(iter(self._threads)))
        return held

    def pop(self, root: str) -> Held:
        held = self._threads.pop(root, Held())
        for uri in (root, *held.replies):
            self._root_of.pop(uri, None)
        return held

    def delete(self, uri: str) -> None:
        self._remember_deleted(uri)
        root = self._root_of.pop(uri, None)
        if root == uri:
            self.pop(root)
        elif root and root in self._threads:
            self._threads[root].replies.pop(uri, None)

    def delete_author(self, did: str) -> None:
        for uri in [uri for uri in self._root_of if uri.startswith(f"at://{did}/")]:
            self.delete(uri)
        self._remember_deleted(did)

    def _remember_deleted(self, name: str) -> None:
        self._deleted[name] = None
        if len(self._deleted) > MAX_DELETES:
            self._deleted.popitem(last=False)
