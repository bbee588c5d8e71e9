"""Expiry, limits and erasure."""

from random import Random

import pytest

from stream.decisions.messages import Verdict
from stream.detector import detector
from stream.messages import Delete, DeleteAuthor, Flush, Tick
from stream.stores.sqlite_store import SqliteStore
from tests.threads import (
    alerts_of,
    assert_same,
    at,
    busy_stream,
    everything_in,
    pipeline,
    plain_trees,
    post,
    random_batches,
    random_posts,
    scores_of,
    watching_all,
)

LIFE = 1000
pytestmark = pytest.mark.usefixtures("with_and_without_prefetching")
seeds = pytest.mark.parametrize("seed", range(6))


@pytest.fixture
def decisions():
    return watching_all(1e-6, 0)


@pytest.fixture
def running(model, decisions):
    return pipeline(model, decisions=decisions, expire_after=LIFE)


def test_an_idle_thread_expires_and_a_late_reply_raises_no_alert(running):
    running.process([post("t"), post("a", seconds=500)])
    assert alerts_of(running.process([Tick(at=at(499 + LIFE)), Flush()])) == []
    [resolved] = running.process([Tick(at=at(10**5))])
    assert (resolved.reason, resolved.at) == ("expired", at(500 + LIFE))
    late = [post(f"r{n}", seconds=10**5) for n in range(20)]
    assert running.process([*late, Flush()]) == []


@seeds
@pytest.mark.parametrize("clock", [None, "replay"])
def test_in_the_end_nothing_is_left(running, seed, clock):
    dice = Random(seed)
    messages = [*busy_stream(dice), post("orphan", "never")]
    messages = [message.model_copy(update={"replay": clock}) for message in messages]
    outputs = [out for batch in random_batches(messages, dice) for out in running.process(batch)]
    outputs += running.process([Tick(replay=clock, at=at(10**6))])
    tables = running.store._database.execute("SELECT name FROM fields UNION SELECT name FROM ranks")
    assert {name for [name] in tables} <= {"rescans", "shard:local"}
    states = [alert.state for alert in alerts_of(outputs)]
    assert states.count("firing") == states.count("resolved")


def test_a_finished_replay_expires_by_the_wall_clock(running):
    arrived = at(10**8).timestamp()
    running.process([post("t", replay="r", kafka_time=arrived), Flush(replay="r")])
    assert running.process([Tick(at=at(10**8 + LIFE - 1))]) == []
    assert [alert.reason for alert in running.process([Tick(at=at(10**8 + LIFE))])] == ["expired"]
    assert "expiry" not in everything_in(running.store)


@seeds
def test_batching_changes_nothing_while_threads_expire(touchy_model, seed):
    dice = Random(seed)
    messages = [*busy_stream(dice, replay="r"), Flush(replay="r")]
    at_once = pipeline(touchy_model, expire_after=80).process(messages)
    running = pipeline(touchy_model, expire_after=80)
    outputs = [out for batch in random_batches(messages, dice) for out in running.process(batch)]
    assert [output.id for output in outputs] == [output.id for output in at_once]
    assert_same(outputs, at_once)


def test_a_verdict_keeps_a_thread_but_not_from_erasure(running, decisions):
    running.process([post("t", text="secret")])
    decisions.record(Verdict(thread_id="t", label="rumour"))
    assert running.process([Tick(at=at(10**7))]) == []
    assert "secret" in everything_in(running.store)
    running.process([Delete(id="t")])
    assert "secret" not in everything_in(running.store)


@seeds
def test_an_erased_author_leaves_no_trace_and_cannot_come_back(touchy_model, seed):
    dice = Random(seed)
    posts = [
        p.model_copy(update={"author_id": "gone", "text": "secret"}) if dice.random() < 0.3 else p
        for p in random_posts(dice, threads=6)
    ]
    messages = list(posts)
    messages.insert(dice.randrange(len(posts)), DeleteAuthor(author_id="gone"))
    running = pipeline(touchy_model)
    batches = random_batches([*messages, *posts, Flush()], dice)
    last = {s.thread_id: s for batch in batches for s in scores_of(running.process(batch))}
    assert "secret" not in everything_in(running.store)
    for thread, tree in plain_trees(p for p in posts if not p.author_id).items():
        afresh = touchy_model.score_from_scratch(tree)[-1]
        assert last[thread].probability == pytest.approx(afresh, abs=1e-4)


def test_an_erased_author_may_post_again_later(running):
    running.process([DeleteAuthor(author_id="u", at=at(10))])
    posts = [post(name, name, seconds=s, author_id="u") for name, s in [("old", 5), ("new", 15)]]
    assert [score.thread_id for score in scores_of(running.process(posts))] == ["new"]


def test_a_firehose_delete_of_an_unknown_post_leaves_nothing(running):
    running.process([Delete(id="stranger", if_known=True)])
    assert "stranger" not in everything_in(running.store)


def test_past_a_limit_a_post_is_refused_with_the_reason(running, monkeypatch):
    monkeypatch.setattr(detector, "MAX_POSTS", 5)
    monkeypatch.setattr(detector, "MAX_WAITING", 2)
    refused = {}
    posts = [post("t"), *(post(f"r{n}") for n in range(5)), *(post(f"w{n}", "u") for n in range(3))]
    outputs = running.process(
        [*posts, post("u", "u"), Flush()], lambda post, why: refused.update({post.id: why})
    )
    assert refused == {
        "r4": "its thread already has 5 posts, the limit",
        "w2": "2 replies, the limit, wait for its source",
    }
    assert {score.thread_id: score.posts for score in scores_of(outputs)} == {"t": 5, "u": 3}


@pytest.mark.parametrize(
    ("replies", "parent"),
    [(10_000, lambda n: f"r{n - 1}"), (20, lambda n: f"r{n}"), (20, lambda n: f"r{n ^ 1}")],
    ids=["chain", "own parent", "cycle"],
)
def test_odd_trees_are_scored_and_rebuilt(model, replies, parent):
    posts = [post("t"), *(post(f"r{n}", parent=parent(n), text="?") for n in range(replies))]
    store = SqliteStore()
    pipeline(model, store).process(posts)
    [score] = scores_of(pipeline(model, store).process([Delete(id="r3"), Flush()]))[-1:]
    assert (score.revision, score.posts) == (1, replies)
