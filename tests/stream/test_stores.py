"""One contract for both stores."""

import math
from random import Random

import pytest

from stream.messages import Flush
from stream.redis_store import RedisStore, connect
from stream.store import Changes, Checkpoint, Conflict, MemoryStore, Outgoing
from tests.threads import assert_same, disturbed, pipeline, random_batches, random_posts
from ttt_core.errors import TttError

START = Checkpoint()


@pytest.fixture(params=["memory", "redis"])
def store(request):
    if request.param == "memory":
        return MemoryStore()
    namespace = request.getfixturevalue("settings").namespace
    return RedisStore(request.getfixturevalue("redis_client"), namespace, "shard")


def test_fields_are_written_and_removed(store):
    a, b, c = ("one", "a"), ("two:é", "b"), ("one", "c")
    store.commit(Changes({a: b"1", b: b"", c: b"\xff"}), START, START)
    assert store.read([c, b, ("none", "a"), a, c]) == [b"\xff", b"", None, b"1", b"\xff"]
    store.commit(Changes({a: None, b: b"2"}), START, START)
    assert store.read([a, b]) == [None, b"2"]
    assert store.read([]) == []


def test_deadlines_belong_to_a_clock(store):
    due = {("", "a"): 1420632000.123456, ("", "b"): 2e9, ("replay", "c"): 1.0}
    store.commit(Changes(deadlines=due), START, START)
    assert store.due("", 1420632000.123456) == {"a": 1420632000.123456}
    store.commit(Changes(deadlines={("", "a"): None}), START, START)
    assert store.due("", math.inf) == {"b": 2e9}


def test_the_second_writer_from_one_checkpoint_writes_nothing(store):
    first = Checkpoint("topic", 5, [Outgoing("scores", b"key", b"value", 2)])
    store.commit(Changes({("t", "a"): b"first"}), START, first)
    with pytest.raises(Conflict):
        store.commit(Changes({("t", "a"): b"late"}, {("", "t"): 1}), START, Checkpoint("topic", 9))
    assert (store.checkpoint(), store.read([("t", "a")])) == (first, [b"first"])
    assert store.due("", math.inf) == {}


def test_the_stages_give_the_same_results_on_it(store, touchy_model):
    dice = Random(0)
    messages = [*disturbed(random_posts(dice), dice), Flush()]
    running = pipeline(touchy_model, store)
    outputs = [out for batch in random_batches(messages, dice) for out in running.process(batch)]
    assert_same(outputs, pipeline(touchy_model).process(messages))


def test_a_writer_that_slips_in_before_the_transaction_wins(settings, redis_client, monkeypatch):
    slow, quick = (RedisStore(redis_client, settings.namespace, "shard") for _ in range(2))
    winner = Checkpoint("topic", 1)
    monkeypatch.setattr(slow, "_queue_deadlines", lambda *_: quick.commit(Changes(), START, winner))
    with pytest.raises(Conflict):
        slow.commit(Changes({("t", "a"): b"late"}), START, Checkpoint("topic", 9))
    assert (quick.checkpoint(), quick.read([("t", "a")])) == (winner, [None])


def test_state_from_a_newer_version_is_left_alone(settings, redis_client):
    redis_client.set(f"{settings.namespace}:format_version", 99)
    with pytest.raises(TttError, match="Upgrade"):
        connect(settings.redis, settings.namespace)
