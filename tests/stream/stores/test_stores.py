"""One contract for both stores."""

import math
from random import Random
from unittest.mock import patch

import pytest

from stream.messages import Flush, Tick
from stream.stores.redis_store import RedisStore, connect
from stream.stores.sqlite_store import SqliteStore
from stream.stores.store import Changes, Checkpoint, Conflict, Outgoing
from tests.threads import (
    assert_same,
    at,
    disturbed,
    pipeline,
    post,
    random_batches,
    random_posts,
    scores_of,
)
from ttt_core.errors import TttError

START = {"a": Checkpoint(), "b": Checkpoint()}


@pytest.fixture(params=["local", "redis"])
def store(request):
    if request.param == "local":
        return SqliteStore()
    namespace = request.getfixturevalue("settings").namespace
    return RedisStore(request.getfixturevalue("redis_client"), namespace)


def test_fields_are_written_and_removed(store):
    a, b, c = ("one", "a"), ("two:é", "b"), ("one", "c")
    store.commit(Changes({a: b"1", b: b"", c: b"\xff"}))
    assert store.read([c, b, ("none", "a"), a, c]) == [b"\xff", b"", None, b"1", b"\xff"]
    store.commit(Changes({a: None, b: b"2"}))
    assert store.read([a, b]) == [None, b"2"]
    assert store.read([]) == []


def test_a_table_is_listed(store):
    store.commit(Changes({("t", "é"): b"1", ("t", "b"): b"2", ("u", "c"): b"3"}))
    assert store.hashes(["t", "none"]) == [{"é": b"1", "b": b"2"}, {}]


def test_an_index_is_read_in_order(store):
    early = 1420632000.123456
    ranks = {("i", "b"): 2e9, ("i", "a"): early, ("i", "c"): 2e9, ("other", "d"): 1.0}
    store.commit(Changes(ranks=ranks))
    assert store.ranked("i", early) == {"a": early}
    assert list(store.ranked("i")) == ["a", "b", "c"]
    assert list(store.ranked("i", skip=1, count=1, descending=True)) == ["b"]
    store.commit(Changes(ranks={("i", "a"): None, ("i", "c"): 0.0}))
    assert (list(store.ranked("i")), store.size("i")) == (["c", "b"], 2)


def test_several_indexes_are_read_each_up_to_its_limit(store):
    store.commit(Changes(ranks={(i, m): rank for i in "ij" for rank, m in enumerate("cba")}))
    assert store.ranked_many({"j": 0, "none": 9, "i": 1}) == [{"c": 0}, {}, {"c": 0, "b": 1}]
    assert store.ranked_many({"i": math.inf}, count=2) == [{"c": 0, "b": 1}]
    assert store.ranked_many({}) == []


def test_a_late_worker_cannot_confirm_the_next_owners_outbox(store):
    first, second = (
        {"a": Checkpoint("topic", 5, n, [Outgoing("scores", None, b"")])} for n in (1, 2)
    )
    store.commit(Changes(), START, first)
    store.commit(Changes(), first, second)
    store.confirm(first)
    assert store.checkpoints(["a"]) == second
    store.confirm(second)
    assert store.checkpoints(["a"]) == {"a": Checkpoint("topic", 5, 2)}


def test_an_outbox_does_not_outlive_its_checkpoint(settings, redis_client):
    store = RedisStore(redis_client, settings.namespace)
    first = {"a": Checkpoint("topic", 5, 1, [Outgoing("scores", None, b"a post's text")])}
    store.commit(Changes(), START, first)
    store.commit(Changes(), {"a": Checkpoint("topic", 5, 1)}, {"a": Checkpoint("topic", 6, 2)})
    assert store.hashes(["checkpoint:a"]) == [{"position": b"topic@6@2"}]


@pytest.mark.parametrize("moved", START)
def test_nothing_is_written_if_any_checkpoint_has_moved(store, moved):
    first = {moved: Checkpoint("topic", 5, 1, [Outgoing("scores", b"key", b"value", 2)])}
    store.commit(Changes({("t", "a"): b"first"}), {moved: START[moved]}, first)
    late = dict.fromkeys(START, Checkpoint("topic", 9))
    with pytest.raises(Conflict):
        store.commit(Changes({("t", "a"): b"late"}, {("", "t"): 1}), START, late)
    assert (store.checkpoints(START), store.read([("t", "a")])) == (START | first, [b"first"])
    assert store.ranked("") == {}


def test_the_stages_give_the_same_results_on_it(store, touchy_model):
    dice = Random(0)
    messages = [*disturbed(random_posts(dice), dice), Flush()]
    running = pipeline(touchy_model, store)
    outputs = [out for batch in random_batches(messages, dice) for out in running.process(batch)]
    assert_same(outputs, pipeline(touchy_model).process(messages))


@pytest.mark.counts_trips
def test_threads_that_expire_together_are_fetched_together(settings, redis_client, model):
    def trips_to_expire(threads):
        store = RedisStore(redis_client, f"{settings.namespace}-{threads}")
        running = pipeline(model, store, expire_after=1000)
        running.process([post(f"t{n}", f"t{n}", text=f"word{n}") for n in range(threads)])
        with patch.object(redis_client, "pipeline", wraps=redis_client.pipeline) as trips:
            running.process([Tick(at=at(10**5))])
        assert not redis_client.keys(f"{settings.namespace}-{threads}:thread:*")
        return trips.call_count

    assert trips_to_expire(30) == trips_to_expire(1)


@pytest.mark.counts_trips
def test_new_threads_fetch_their_claims_together(settings, redis_client, model):
    def trips_to_join(threads):
        running = pipeline(model, RedisStore(redis_client, f"{settings.namespace}-{threads}"))
        for name in ("old", "new"):
            sources = [post(f"{name}{n}", f"{name}{n}", text=f"{n}word") for n in range(threads)]
            with patch.object(redis_client, "pipeline", wraps=redis_client.pipeline) as trips:
                claims = {score.claim_id for score in scores_of(running.process(sources))}
        assert len(claims) == threads == running.store.size("claims-by-risk:")
        return trips.call_count

    assert trips_to_join(30) == trips_to_join(1)


def test_a_writer_that_slips_in_before_the_transaction_wins(settings, redis_client, monkeypatch):
    slow, quick = (RedisStore(redis_client, settings.namespace) for _ in range(2))
    winner = START | {"b": Checkpoint("topic", 1)}

    def slip_in(writes):
        quick.commit(Changes(), after={"b": winner["b"]})
        return quick._by_key(writes)

    monkeypatch.setattr(slow, "_by_key", slip_in)
    with pytest.raises(Conflict):
        slow.commit(Changes({("t", "a"): b"late"}), START, {"a": Checkpoint("topic", 9)})
    assert (quick.checkpoints(START), quick.read([("t", "a")])) == (winner, [None])


def test_state_from_a_newer_version_is_left_alone(settings, redis_client):
    redis_client.set(f"{settings.namespace}:format_version", 99)
    with pytest.raises(TttError, match="Upgrade"):
        connect(settings.redis, settings.namespace)
