"""Joins Jetstream and the AppView into one `Source`."""

from collections.abc import Iterator
from threading import Event as Flag

from stream.settings import Settings
from stream.sources.bluesky.appview import AppView
from stream.sources.bluesky.jetstream import Jetstream
from stream.sources.source import Event, Fetched
from stream.stores.records import Position


class Bluesky:
    """The `Source` of `ttt ingest bluesky`. A post's id is its AT URI, and an author's is a DID."""

    def __init__(self, settings: Settings) -> None:
        self._jetstream = Jetstream(settings.jetstream, settings.idle_timeout)
        self._appview = AppView(settings.appview, settings.backfill_rate)
        self.server = self._jetstream.server

    @property
    def is_connected(self) -> bool:
        return self._jetstream.is_connected

    def batches(self, position: Position | None, stop: Flag) -> Iterator[list[Event]]:
        return self._jetstream.batches(position, stop)

    def request(self, post_id: str, whole_thread: bool) -> bool:
        return self._appview.request(post_id, whole_thread)

    def fetched(self) -> Iterator[Fetched]:
        return self._appview.fetched()

    def author_of(self, post_id: str) -> str:
        return post_id.removeprefix("at://").partition("/")[0]

    def close(self) -> None:
        self._appview.close()
