"""Bluesky in, watched posts out. The cursor moves only past what has been confirmed."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from threading import Event

import httpx
from msgspec import Struct, msgpack

from stream.desk.desk import Desk
from stream.messages import Content
from stream.metrics import CONSUMED
from stream.patience import insist
from stream.settings import Settings
from stream.sources.appview import AppView
from stream.sources.followed import Followed
from stream.sources.frames import Position
from stream.sources.jetstream import Jetstream
from stream.sources.selector import Selector
from stream.stores.store import Changes, Store

CURSOR = "ingest", "cursor"


class _Cursor(Struct):
    server: str
    position: Position


class Ingest:
    def __init__(self, settings: Settings, desk: Desk, store: Store) -> None:
        self._store = store
        self._server = httpx.URL(settings.jetstream).netloc.decode()
        self._saved = self._load_cursor()
        self._followed = Followed(store, settings.expire_after)
        self._appview = AppView(settings.appview, settings.backfill_rate)
        self._selector = Selector(desk, self._followed, self._appview, settings.expire_after)
        self.jetstream = Jetstream(settings.jetstream, self._saved, settings.idle_timeout)

    def run(self, deliver: Callable[[Sequence[Content]], None], stop: Event) -> None:
        """`deliver` returns once its messages are safe. It is called when there are none, too."""
        with closing(self._appview):
            for events in self.jetstream.batches(stop):
                if events and not self._saved:  # or a crash now would resume from the live tip
                    insist(partial(self._save, Changes(), events[0].position), stop)
                messages = self._selector.select(events)
                if not insist(partial(deliver, messages), stop):
                    return
                insist(
                    partial(self._save, self._followed.take_changes(), self._selector.settled), stop
                )
                CONSUMED.labels("ingest").inc(len(events))

    def _load_cursor(self) -> Position | None:
        [stored] = self._store.read([CURSOR])
        if stored is None:
            return None
        cursor = msgpack.decode(stored, type=_Cursor)
        return cursor.position if cursor.server == self._server else Position(cursor.position[0])

    def _save(self, changes: Changes, position: Position | None) -> None:
        if position and position != self._saved:
            changes.fields[CURSOR] = msgpack.encode(_Cursor(self._server, position))
        if changes.fields:
            self._store.commit(changes)
            self._saved = position or self._saved
