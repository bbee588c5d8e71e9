"""Ingest against a local Jetstream and AppView."""

import threading
from contextlib import closing, contextmanager
from datetime import UTC, datetime

import pytest
from kafka.errors import KafkaTimeoutError

from stream.decisions.in_force import Decisions
from stream.decisions.messages import Subscription
from stream.messages import Post
from stream.settings import Settings
from stream.sources import recent
from stream.sources.bluesky.jetstream import Jetstream
from stream.sources.bluesky.records import read_record
from stream.sources.bluesky.source import Bluesky
from stream.sources.ingest import Ingest
from stream.stores.records import Position
from stream.stores.sqlite_store import SqliteStore
from tests.servers import wait_for
from tests.stand_ins import V1, V2, uri
from tests.threads import at

versions = pytest.mark.parametrize("path", [V1, V2], ids=["v1", "v2"])


class Listener:
    def __init__(self, bluesky):
        self.bluesky, self.store, self.decisions = bluesky, SqliteStore(), Decisions()
        self.decisions.record(Subscription(name="fire", words=["fire"]))
        self.passed, self.is_down, self.refusals = [], False, 0

    def deliver(self, messages):
        if self.is_down and messages:
            self.refusals += 1
            raise KafkaTimeoutError
        self.passed += messages

    @contextmanager
    def running(self, path=V1, **more):
        places = {"jetstream": self.bluesky.jetstream(path), "appview": self.bluesky.url}
        settings, stop = Settings(**{**places, "backfill_rate": 200, **more}), threading.Event()
        ingest = Ingest(Bluesky(settings), self.decisions, self.store, settings.expire_after)
        before = len(self.bluesky.connections)
        thread = threading.Thread(target=ingest.run, args=[self.deliver, stop])
        thread.start()
        try:
            wait_for(lambda: len(self.bluesky.connections) > before, 20, 0.01)
            yield
        finally:
            stop.set()
            thread.join()

    def names(self):
        posts = (message for message in self.passed if isinstance(message, Post))
        return list(dict.fromkeys(post.id.rpartition("/")[2] for post in posts))

    def until(self, name):
        wait_for(lambda: name in self.names(), 20, 0.01)


@pytest.fixture
def listener(bluesky):
    return Listener(bluesky)


@versions
def test_a_watched_thread_passes_with_its_replies_and_deletes(listener, bluesky, path):
    began = datetime.now(UTC)
    with listener.running(path):
        root, other = bluesky.post("root", "Fire at the dock"), bluesky.post("other", "Lunch")
        bluesky.post("reply", "", root, author="b", langs=["tr"])
        bluesky.post("aside", "fire", other)
        bluesky.emit("a", "commit", operation="create", rkey="bad", record={"text": 7})
        bluesky.emit(
            "a", "commit", operation="delete", rkey="like", collection="app.bsky.feed.like"
        )
        bluesky.delete("reply", "b")
        for status in ("deactivated", "deleted"):
            bluesky.emit("c", "account", active=False, status=status, seq=10**10)
        bluesky.post("last", "fire")
        listener.until("last")
    source, reply, delete, account, _ = listener.passed
    assert (source.id, source.url) == (root, "https://bsky.app/profile/did:plc:a/post/root")
    assert (reply.thread_id, reply.parent_id, reply.author_id) == (root, root, "did:plc:b")
    assert (delete.id, delete.thread_id, account.author_id) == (reply.id, None, "did:plc:c")
    assert began <= source.created_at <= datetime.now(UTC)


@versions
def test_nothing_is_lost_to_a_cut_a_silence_or_a_restart(listener, bluesky, path):
    with listener.running(path, idle_timeout=0.3, backfill_rate=0):
        root = bluesky.post("root", "fire")
        listener.until("root")
        bluesky.cut()
        bluesky.post("after-cut", "?", root)
        listener.until("after-cut")
        bluesky.silent, before = True, len(bluesky.connections)
        wait_for(lambda: len(bluesky.connections) > before, 20, 0.01)
        bluesky.silent, listener.is_down = False, True
        bluesky.post("unconfirmed", "?", root)
        wait_for(lambda: listener.refusals, 20, 0.01)
    listener.is_down = False
    bluesky.post("while-down", "?", root)
    with listener.running(path, backfill_rate=0):
        listener.until("while-down")
    assert listener.names() == ["root", "after-cut", "unconfirmed", "while-down"]


def test_a_sequence_number_that_is_too_old_gives_way_to_a_time(listener, bluesky):
    with listener.running(V2):
        bluesky.post("first", "fire")
        listener.until("first")
    bluesky.floor = 2
    bluesky.post("second", "fire")
    with listener.running(V2):
        listener.until("second")
    assert bluesky.connections[-1].cursor > 10**15


def test_a_place_with_no_sequence_number_can_meet_its_own_event_again(bluesky):
    bluesky.post("first", "fire")
    time_us, stop = bluesky.events[0][0], threading.Event()
    stream = Jetstream(bluesky.jetstream(V2), idle_timeout=30)
    with closing(stream.batches(Position(time_us), stop)) as batches:
        assert [event.position for event in next(filter(None, batches))] == [(time_us, 1)]


def test_a_thread_from_before_we_listened_is_fetched_in_order(listener, bluesky):
    parent = root = bluesky.post("root", "fire", heard=False, age=100)
    for n in range(8):
        parent = bluesky.post(f"r{n}", "?", root, parent, heard=False, age=50)
    bluesky.post("deleted", "?", root, heard=False)
    stale = bluesky.post("stale", "fire", heard=False, age=40 * 86_400)
    dull = bluesky.post("dull", "lunch", heard=False)
    bluesky.script["xrpc"].append((503, {}, {}))
    with listener.running():
        bluesky.delete("deleted")
        for n, thread in enumerate([stale, dull, uri("missing")]):
            bluesky.post(f"unwanted{n}", "?", thread)
        bluesky.post("live", "?", root, parent)
        listener.until("live")
    assert listener.names() == ["root", *(f"r{n}" for n in range(8)), "live"]
    assert sum("uri" in request.query for request in bluesky.got["xrpc"]) == 1


def test_the_cursor_waits_for_backfill(listener, bluesky):
    root = bluesky.post("root", "fire", heard=False)
    bluesky.script["xrpc"].append((429, {"retry-after": "60"}, {}))
    with listener.running(V2):
        bluesky.post("held", "?", root)
        bluesky.post("later", "fire")
        listener.until("later")
        wait_for(lambda: not bluesky.script["xrpc"], 20, 0.01)  # or the next run is refused
    assert listener.names() == ["later"]
    with listener.running(V2):
        listener.until("held")
    assert len(bluesky.got["xrpc"]) == 3  # the refusal, the source and the thread: no hasty retry


def test_a_new_subscription_finds_recent_threads(listener, bluesky, monkeypatch):
    monkeypatch.setattr(recent, "MAX_POSTS", 4)
    with listener.running(backfill_rate=0):
        bluesky.post("forgotten", "flood")
        root = bluesky.post("root", "flood")
        for name in ("kept", "deleted"):
            bluesky.post(name, "?", root)
        bluesky.post("erased", "flood", author="b")
        bluesky.delete("deleted")
        bluesky.emit("b", "account", active=False, status="deleted")
        bluesky.post("mark", "fire")
        listener.until("mark")
        listener.decisions.record(Subscription(name="flood", words=["flood"]))
        listener.until("kept")
    assert listener.names() == ["mark", "root", "kept"]


def test_the_claim_may_be_in_a_card_a_picture_or_a_quoted_post(listener, bluesky):
    old = bluesky.post("old", "fire, quoted", heard=False)
    card = {"external": {"title": "Fire", "description": "Docks burn", "uri": "https://e.org"}}
    with listener.running():
        bluesky.post("card", "look", embed=card)
        bluesky.post("picture", "", embed={"images": [{"alt": "a fire"}, {"alt": ""}]})
        bluesky.post("quote", "wow", embed={"record": {"record": {"uri": old}}, "media": {}})
        listener.until("quote")
    texts = [post.text for post in listener.passed]
    assert texts == ["look\nFire\nDocks burn", "a fire", "wow\nfire, quoted"]


@pytest.mark.parametrize(
    ("text", "declared", "language"),
    [
        ("Police say the bridge has been closed since noon", ["tr"], "en"),
        ("橋は正午から閉鎖されていると警察が発表しました", None, "ja"),
        ("Die Brücke ist seit Mittag gesperrt, sagt die Polizei", ["de-AT"], "de"),
        ("ok", ["es", "en-US"], "en"),
        ("🔥 https://example.org/abc/def", None, None),
    ],
)
def test_a_sources_language(text, declared, language):
    incoming = read_record(uri("x"), {"text": text, "langs": declared}, at(0))
    assert incoming.with_language().language == language
