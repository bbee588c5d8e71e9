"""Recorded posts, with any labels that came along.

They are kept in a private SQLite database, which sorts a file larger than memory on disk.
"""

import json
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import Any

from replay.order import parents_first
from stream.messages import CONTENT, Content, Post
from ttt_core.config import event_key, primary_language
from ttt_core.errors import TttError

SKIPS_SHOWN = 5
SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE messages (type, id, thread, parent, event, time, month_first_time, body);
CREATE TABLE notes (json);
"""
FIND_THREADS = """
CREATE INDEX IF NOT EXISTS by_id ON messages (id);
CREATE INDEX IF NOT EXISTS by_parent ON messages (parent);
CREATE TEMP VIEW IF NOT EXISTS loose AS
    SELECT rowid AS row, id, parent FROM messages WHERE type = 'post' AND thread IS NULL;
WITH RECURSIVE found (row, id, thread) AS (
    SELECT loose.row, loose.id, coalesce(above.thread, loose.parent)
    FROM loose LEFT JOIN messages AS above ON above.id = loose.parent AND above.type = 'post'
    WHERE above.id IS NULL OR above.thread IS NOT NULL
    UNION SELECT loose.row, loose.id, found.thread FROM found JOIN loose ON loose.parent = found.id
) UPDATE messages SET thread = found.thread FROM found WHERE messages.rowid = found.row;
UPDATE messages SET thread = parent WHERE type = 'post' AND thread IS NULL; -- a cycle
"""
SOURCES = "FROM messages WHERE type = 'post' AND id = thread"


@dataclass
class Skipped:
    count: int = 0
    first: list[str] = field(default_factory=list)  # where, and why
    by_design: dict[str, int] = field(default_factory=dict)  # such as retweets

    def add(self, where: str, why: object) -> None:
        self.count += 1
        if len(self.first) < SKIPS_SHOWN:
            self.first.append(f"{where}: {why}")

    def leave_out(self, what: str) -> None:
        self.by_design[what] = self.by_design.get(what, 0) + 1


class Recording:
    def __init__(self, messages: Iterable[Content] = ()) -> None:
        self.is_rumour: dict[str, bool] = {}  # by thread
        self.claims: dict[str, str] = {}  # by thread
        self.skipped = Skipped()
        self._database = sqlite3.connect("")
        self._database.executescript(SCHEMA)
        self._latest = [0.0, 0.0]
        for message in messages:
            self.add(message)

    def add(
        self, message: Content, month_first: datetime | None = None, loose: bool = False
    ) -> None:
        """A `loose` reply's thread is left to `find_threads`, and a date in doubt to `settle`."""
        times = self._latest  # a delete with no time follows every line above it
        if message.at:
            times = [message.at.timestamp(), (month_first or message.at).timestamp()]
            self._latest = list(map(max, times, self._latest))
        fields = vars(message)
        self._database.execute(
            "INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (
                message.type,
                fields.get("id"),
                None if loose else fields.get("thread_id"),
                fields.get("parent_id"),
                fields.get("event"),
                times[0],
                times[1] if times[1] != times[0] else None,
                message.model_dump_json(exclude_defaults=True),
            ),
        )

    def settle(self, month_first: bool) -> None:
        """Decide the dates whose day and month were in doubt."""
        self._database.execute(
            "UPDATE messages SET time = iif(?, month_first_time, time), month_first_time = NULL "
            "WHERE month_first_time NOT NULL",
            [month_first],
        )
        self._latest = [self._latest[month_first]] * 2

    def find_threads(self) -> None:
        """Follow each loose reply's parents up to a source, or to a post that is missing."""
        if self._value("SELECT count(*) FROM messages WHERE type = 'post' AND thread IS NULL"):
            self._database.executescript(FIND_THREADS)

    def __len__(self) -> int:
        return self._value("SELECT count(*) FROM messages")

    def __iter__(self) -> Iterator[Content]:
        """By time. At one time: thread by thread, parents first, and deletes last."""
        rows = self._database.execute(
            "SELECT time, type, thread, body FROM messages "
            "ORDER BY time, type != 'post', length(thread), thread, rowid"
        )
        for (_, kind, _), ties in groupby(rows, key=lambda row: row[:3]):
            messages = [_message(*row) for row in ties]
            yield from parents_first(messages) if kind == "post" and messages[1:] else messages

    @property
    def sources(self) -> dict[str, Post]:
        """Each thread's source post. Of a repeated one, the first counts."""
        query = f"SELECT min(time), type, thread, body {SOURCES} GROUP BY thread ORDER BY 1, 3"
        return {row[2]: _message(*row) for row in self._database.execute(query)}

    def labelled_languages(self) -> tuple[str, ...]:
        """Those of a twentieth or more of the labelled sources. None counts as English."""
        sources = (post for post in self.sources.values() if post.id in self.is_rumour)
        counts = Counter(primary_language(post.language or "en") for post in sources)
        return tuple(sorted(name for name, n in counts.items() if 20 * n >= counts.total()))

    def count_replies_without_source(self) -> int:
        posts = "SELECT count(*) FROM messages WHERE type = 'post'"
        return self._value(f"{posts} AND thread NOT IN (SELECT id {SOURCES})")

    def keep_events(self, names: Iterable[str]) -> "Recording":
        """Drop all other threads. The start of a name will do, if only one event begins so."""
        query = f"SELECT DISTINCT event {SOURCES} AND event NOT NULL ORDER BY event"
        known = [event for [event] in self._database.execute(query)]
        wanted = {_find_event(name, known) for name in names}
        sources = self._database.execute(f"SELECT id, event {SOURCES}")
        return self.keep_threads({id for id, event in sources if event_key(event or "") in wanted})

    def keep_threads(self, threads: Collection[str]) -> "Recording":
        self._database.create_function("is_kept", 1, threads.__contains__)
        self._database.execute("DELETE FROM messages WHERE thread NOT NULL AND NOT is_kept(thread)")
        self.is_rumour = {t: label for t, label in self.is_rumour.items() if t in threads}
        return self

    def save(self, path: Path) -> None:
        notes = json.dumps([self.is_rumour, self.claims, asdict(self.skipped)])
        with self._database:
            self._database.execute("INSERT INTO notes VALUES (?)", [notes])
        with closing(sqlite3.connect(path)) as file:
            self._database.backup(file)

    @classmethod
    def load(cls, path: Path) -> "Recording":
        recording = cls()
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as file:
            [notes] = file.execute("SELECT json FROM notes").fetchone()
            file.backup(recording._database)
        recording.is_rumour, recording.claims, skipped = json.loads(notes)
        recording.skipped = Skipped(**skipped)
        return recording

    def _value(self, query: str) -> int:
        return int(self._database.execute(query).fetchone()[0])


def _message(time: float, kind: str, thread: str | None, body: str) -> Any:
    fields = json.loads(body) | {"thread_id": thread}
    for name in fields.keys() & {"created_at", "at"}:
        fields[name] = datetime.fromtimestamp(time, UTC)
    return CONTENT[kind].model_validate(fields)


def _find_event(name: str, known: list[str]) -> str:
    wanted, keys = event_key(name), set(map(event_key, known))
    matches = {wanted} & keys or {key for key in keys if key.startswith(wanted)}
    if len(matches) != 1:
        remedy = f"Choose from: {', '.join(known)}" if known else "No source post names an event"
        raise TttError(f"There is no event {name!r}. {remedy}.")
    return matches.pop()
