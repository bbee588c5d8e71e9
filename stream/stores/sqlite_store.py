"""The store of the embedded mode."""

import math
import sqlite3
import weakref
from collections.abc import Collection, Mapping, Sequence
from threading import Lock

from msgspec import structs

from stream.stores.store import (
    NO_CHECKPOINTS,
    Address,
    Changes,
    Checkpoint,
    Checkpoints,
    Conflict,
    has_moved,
)

SETUP = """
PRAGMA cache_size = -131072; -- KiB
PRAGMA secure_delete = ON;
PRAGMA journal_mode = MEMORY;
CREATE TABLE fields (name TEXT, field TEXT, value BLOB, PRIMARY KEY (name, field));
CREATE TABLE ranks (name TEXT, member TEXT, rank REAL, PRIMARY KEY (name, member)) WITHOUT ROWID;
CREATE INDEX in_order ON ranks (name, rank, member);
"""


class SqliteStore:
    """A `Store` in a private SQLite database.

    It lives in memory, spills to a temporary file when it is large, and ends with the process.
    """

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        # It is closed when the store is discarded, but not at exit, when a sender may be using it.
        weakref.finalize(self, self._database.close).atexit = False
        self._database.executescript(SETUP)
        self._lock = Lock()  # The page and the senders use it from threads of their own.
        self._checkpoints: dict[str, Checkpoint] = {}

    def read(self, addresses: Sequence[Address]) -> list[bytes | None]:
        query = "SELECT value FROM fields WHERE name = ? AND field = ?"
        with self._lock:
            cursor = self._database.cursor()
            return [(cursor.execute(query, one).fetchone() or [None])[0] for one in addresses]

    def hashes(self, names: Sequence[str]) -> list[dict[str, bytes]]:
        query = "SELECT field, value FROM fields WHERE name = ?"
        with self._lock:
            return [dict(self._database.execute(query, [name])) for name in names]

    def ranked(
        self,
        index: str,
        up_to: float = math.inf,
        *,
        skip: int = 0,
        count: int = -1,
        descending: bool = False,
    ) -> dict[str, float]:
        order = "DESC" if descending else "ASC"
        query = (
            "SELECT member, rank FROM ranks WHERE name = ? AND rank <= ? "
            f"ORDER BY rank {order}, member {order} LIMIT ? OFFSET ?"
        )
        with self._lock:
            return dict(self._database.execute(query, [index, up_to, count, skip]))

    def ranked_many(self, limits: Mapping[str, float], count: int = -1) -> list[dict[str, float]]:
        return [self.ranked(index, up_to, count=count) for index, up_to in limits.items()]

    def size(self, index: str) -> int:
        query = "SELECT count(*) FROM ranks WHERE name = ?"
        with self._lock:
            return int(self._database.execute(query, [index]).fetchone()[0])

    def checkpoints(self, shards: Collection[str]) -> dict[str, Checkpoint]:
        return {shard: self._checkpoints.get(shard, Checkpoint()) for shard in shards}

    def commit(
        self,
        changes: Changes,
        before: Checkpoints = NO_CHECKPOINTS,
        after: Checkpoints = NO_CHECKPOINTS,
    ) -> None:
        with self._lock, self._database as database:
            if has_moved(before, self.checkpoints(before)):
                raise Conflict(*before)
            for table, column, writes in [
                ("fields", "field", changes.fields.items()),
                ("ranks", "member", changes.ranks.items()),
            ]:
                database.executemany(
                    f"DELETE FROM {table} WHERE name = ? AND {column} = ?",
                    (key for key, value in writes if value is None),
                )
                database.executemany(
                    f"REPLACE INTO {table} VALUES (?, ?, ?)",
                    ((*key, value) for key, value in writes if value is not None),
                )
            self._checkpoints |= after

    def confirm(self, checkpoints: Checkpoints) -> None:
        with self._lock:
            for shard, now in self.checkpoints(checkpoints).items():
                if now.position == checkpoints[shard].position:
                    self._checkpoints[shard] = structs.replace(now, outbox=[])
