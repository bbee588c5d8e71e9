"""Holds recorded posts, and gives them back in time order."""

import json
import math
import sqlite3
import weakref
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import Any

from replay.order import parents_first
from stream.messages import CONTENT, Content, Delete, DeleteAuthor, Post
from ttt_core.config import event_key, primary_language
from ttt_core.errors import TttError

FindThread = Callable[[str], str | None]  # Takes a post's id, and gives its thread's.

SKIPS_SHOWN = 5
SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE messages (type, id, thread, parent, event, time, month_first_time, body);
CREATE TABLE notes (json);
"""
# A "loose" reply names only its parent. Each gets the thread of its nearest ancestor that has one.
# If that ancestor is missing, and no earlier thread has it, its id stands in for the thread's.
FIND_THREADS = """
CREATE INDEX IF NOT EXISTS by_id ON messages (id);
CREATE INDEX IF NOT EXISTS by_parent ON messages (parent);
CREATE TEMP VIEW IF NOT EXISTS loose AS
    SELECT rowid AS row, id, parent FROM messages WHERE type = 'post' AND thread IS NULL;
WITH RECURSIVE found (row, id, thread) AS (
    SELECT loose.row, loose.id, coalesce(above.thread, earlier_thread(loose.parent), loose.parent)
    FROM loose LEFT JOIN messages AS above ON above.id = loose.parent AND above.type = 'post'
    WHERE above.id IS NULL OR above.thread IS NOT NULL
    UNION SELECT loose.row, loose.id, found.thread FROM found JOIN loose ON loose.parent = found.id
) UPDATE messages SET thread = found.thread FROM found WHERE messages.rowid = found.row;
UPDATE messages SET thread = parent WHERE type = 'post' AND thread IS NULL; -- These are in a cycle.
"""
SOURCES = "FROM messages WHERE type = 'post' AND id = thread"


@dataclass
class Skipped:
    """The rows of the input that gave no post."""

    count: int = 0
    first: list[str] = field(default_factory=list)  # The first few places, each with its reason.
    by_design: dict[str, int] = field(default_factory=dict)  # Counts of retweets and the like.

    def add(self, where: str, why: object) -> None:
        self.count += 1
        if len(self.first) < SKIPS_SHOWN:
            self.first.append(f"{where}: {why}")

    def leave_out(self, what: str) -> None:
        self.by_design[what] = self.by_design.get(what, 0) + 1

    def notes(self) -> Iterator[str]:
        """Sentences that tell the user of them."""
        yield from (f"Skipped {reason}" for reason in self.first)
        if self.count > len(self.first):
            yield f"Skipped {self.count:,} records in all."
        yield from (f"Left out {what}: {count:,}." for what, count in self.by_design.items())


class Recording:
    """Posts and deletes, with any labels that came along. Readers fill it, and a Player plays it.

    It is a private SQLite database, so input that is larger than memory is sorted on disk.
    """

    def __init__(self, messages: Iterable[Content] = ()) -> None:
        self.is_rumour: dict[str, bool] = {}  # By thread.
        self.claims: dict[str, str] = {}  # By thread.
        self.skipped = Skipped()
        # Whichever Python thread discards the recording also closes its database.
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._database.executescript(SCHEMA)
        self._latest = [0.0, 0.0]
        for message in messages:
            self.add(message)

    def add(
        self, message: Content, month_first: datetime | None = None, lacks_thread: bool = False
    ) -> None:
        """`find_threads` later finds a missing thread, and `settle_dates` weighs `month_first`."""
        times = self._latest  # A delete with no time follows every line above it.
        if message.at:
            times = [message.at.timestamp(), (month_first or message.at).timestamp()]
            self._latest = list(map(max, times, self._latest))
        fields = vars(message)
        self._database.execute(
            "INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (
                message.type,
                fields.get("id"),
                None if lacks_thread else fields.get("thread_id"),
                fields.get("parent_id"),
                fields.get("event"),
                times[0],
                times[1] if times[1] != times[0] else None,
                message.model_dump_json(exclude_defaults=True),
            ),
        )

    def settle_dates(self, month_first: bool) -> None:
        """Decide the dates whose day and month were in doubt."""
        self._database.execute(
            "UPDATE messages SET time = iif(?, month_first_time, time), month_first_time = NULL "
            "WHERE month_first_time NOT NULL",
            [month_first],
        )
        self._latest = [self._latest[month_first]] * 2

    def find_threads(self, earlier_thread: FindThread | None = None) -> None:
        """Find the thread of each reply that names none, by following its parents."""
        if self._value("SELECT count(*) FROM messages WHERE type = 'post' AND thread IS NULL"):
            self._database.create_function("earlier_thread", 1, earlier_thread or (lambda _: None))
            self._database.executescript(FIND_THREADS)

    def __len__(self) -> int:
        return self._value("SELECT count(*) FROM messages")

    def __iter__(self) -> Iterator[Content]:
        """In time order. Ties go thread by thread with parents first, and deletes come last."""
        rows = self._database.execute(
            "SELECT time, type, thread, body FROM messages "
            "ORDER BY time, type != 'post', length(thread), thread, rowid"
        )
        for (_, kind, _), ties in groupby(rows, key=lambda row: row[:3]):
            messages = [_message(*row) for row in ties]
            yield from parents_first(messages) if kind == "post" and messages[1:] else messages

    def remaining_posts(self) -> Iterator[Post]:
        """The posts that the recording does not delete, in time order and without repeats."""
        query = "SELECT time, type, thread, body FROM messages WHERE type != 'post' ORDER BY time"
        deletes = [_message(*row) for row in self._database.execute(query)]
        gone = {(delete.thread_id, delete.id) for delete in deletes if isinstance(delete, Delete)}
        erased_up_to: dict[str | None, float] = {}
        for delete in (delete for delete in deletes if isinstance(delete, DeleteAuthor)):
            up_to = delete.at.timestamp() if delete.at else math.inf
            erased_up_to[delete.author_id] = max(up_to, erased_up_to.get(delete.author_id, up_to))
        for post in (message for message in self if isinstance(message, Post)):
            is_erased = post.created_at.timestamp() <= erased_up_to.get(post.author_id, -1)
            if not is_erased and gone.isdisjoint([(post.thread_id, post.id), (None, post.id)]):
                gone.add((post.thread_id, post.id))
                yield post

    @property
    def sources(self) -> dict[str, Post]:
        """Each thread's source post. Of a repeated one, the first counts."""
        query = f"SELECT min(time), type, thread, body {SOURCES} GROUP BY thread ORDER BY 1, 3"
        return {row[2]: _message(*row) for row in self._database.execute(query)}

    def labelled_languages(self) -> tuple[str, ...]:
        """The languages of at least 5% of the labelled sources. A missing one counts as English."""
        sources = (post for post in self.sources.values() if post.id in self.is_rumour)
        counts = Counter(primary_language(post.language or "en") for post in sources)
        return tuple(sorted(name for name, n in counts.items() if 20 * n >= counts.total()))

    def count_replies_without_source(self) -> int:
        posts = "SELECT count(*) FROM messages WHERE type = 'post'"
        return self._value(f"{posts} AND thread NOT IN (SELECT id {SOURCES})")

    def ids_with_several_texts(self) -> list[str]:
        """The ids that different posts of one thread share. A plain repeat is not listed."""
        query = """
            WITH repeated AS (SELECT id FROM messages GROUP BY id HAVING count(*) > 1)
            SELECT id FROM messages WHERE type = 'post' AND id IN repeated
            GROUP BY thread, id HAVING count(DISTINCT json_extract(body, '$.text')) > 1
        """
        return [id for [id] in self._database.execute(query)]

    def threads_silent_for(self, seconds: float) -> list[str]:
        """The threads that have a source, and a reply that follows a silence at least this long."""
        query = """
            WITH long_lived AS (
                SELECT thread FROM messages GROUP BY thread
                HAVING max(time) - min(time) >= :seconds AND max(type = 'post' AND id = thread)
            )
            SELECT DISTINCT thread FROM (
                SELECT id, type, thread,
                    time - lag(time) OVER (PARTITION BY thread ORDER BY time) AS silence
                FROM messages WHERE thread IN long_lived
            ) WHERE type = 'post' AND id != thread AND silence >= :seconds
        """
        return [thread for [thread] in self._database.execute(query, {"seconds": seconds})]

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
