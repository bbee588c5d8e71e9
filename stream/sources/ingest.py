"""Reads a live feed, passes its watched posts on, and remembers how far it has got."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from threading import Event

from stream.decisions.in_force import Decisions
from stream.messages import Content
from stream.metrics import CONSUMED
from stream.retry import retry_until_done
from stream.sources.followed import Followed
from stream.sources.selector import Selector
from stream.sources.source import Source
from stream.stores import schema
from stream.stores.declarations import ONLY_ROW
from stream.stores.records import Cursor, Position
from stream.stores.store import Store
from stream.stores.transaction import Transaction


class Ingest:
    """The loop of `ttt ingest`. Its cursor moves only past posts that were safely delivered."""

    def __init__(
        self, source: Source, decisions: Decisions, store: Store, expire_after: float
    ) -> None:
        self._live_source = source
        self._store = store
        self._saved = self._load_position()
        self._followed = Followed(store, expire_after)
        self._selector = Selector(source, decisions, self._followed, expire_after)

    def run(self, deliver: Callable[[Sequence[Content]], None], stop: Event) -> None:
        """`deliver` must return only once its messages are safe. It is also called with none."""
        with closing(self._live_source):
            for events in self._live_source.batches(self._saved, stop):
                if events and not self._saved:
                    # Without a cursor, a restart after a crash would skip to the newest posts.
                    self._save(events[0].position, stop)
                messages = self._selector.select(events)
                if not retry_until_done(partial(deliver, messages), stop):
                    return
                self._save(self._selector.safe_position, stop)
                CONSUMED.labels("ingest").inc(len(events))

    def _load_position(self) -> Position | None:
        cursor = Transaction(self._store).table(schema.CURSOR).get(ONLY_ROW)
        if cursor is None:
            return None
        is_same_server = cursor.server == self._live_source.server
        return cursor.position if is_same_server else Position(cursor.position.time_us)

    def _save(self, position: Position | None, stop: Event) -> None:
        transaction = Transaction(self._store)
        self._followed.save_changes(transaction)
        if position and position != self._saved:
            transaction.table(schema.CURSOR).put(
                ONLY_ROW, Cursor(self._live_source.server, position)
            )
        changes = transaction.changes()
        if changes.fields and retry_until_done(partial(self._store.commit, changes), stop):
            self._saved = position or self._saved
