"""What ingest needs from a live feed of posts."""

from collections.abc import Iterator
from threading import Event as Flag
from typing import NamedTuple, Protocol

from stream.messages import Delete, DeleteAuthor
from stream.sources.incoming import IncomingPost
from stream.stores.records import Position

Change = IncomingPost | Delete | DeleteAuthor


class Event(NamedTuple):
    """One item of a feed. Its `change` is None if it does not concern posts."""

    position: Position
    change: Change | None


class Fetched(NamedTuple):
    """The answer to one call of `Source.request`."""

    post_id: str
    whole_thread: bool
    posts: list[IncomingPost]  # This is empty if the post is gone, or could not be fetched.


class Source(Protocol):
    """A feed of all new posts on a platform, and a way to fetch older ones by id."""

    server: str  # Sequence numbers from one server mean nothing to another.

    @property
    def is_connected(self) -> bool: ...

    def batches(self, position: Position | None, stop: Flag) -> Iterator[list[Event]]:
        """The events from `position` on, or from now if it is None, until `stop` is set.

        It must yield several times a second, even if it has no events or no connection.
        """

    def request(self, post_id: str, whole_thread: bool) -> bool:
        """Begin to fetch a post, or its whole thread. Returns whether an answer will come."""

    def fetched(self) -> Iterator[Fetched]:
        """The answers that have come since the last call."""

    def author_of(self, post_id: str) -> str: ...

    def close(self) -> None: ...
