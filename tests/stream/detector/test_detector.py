import pytest

from stream.messages import Alert, Delete, Flush, Tick
from stream.stores.sqlite_store import SqliteStore
from tests.threads import (
    WAIT,
    at,
    everything_in,
    pipeline,
    plain_trees,
    post,
    scores_of,
    watching_all,
)

pytestmark = pytest.mark.usefixtures("with_and_without_prefetching")


@pytest.fixture
def store():
    return SqliteStore()


@pytest.fixture
def send(model, store):
    return lambda *messages: [s.id for s in scores_of(pipeline(model, store).process(messages))]


def test_a_reply_is_scored_once_it_has_waited(model):
    running = pipeline(model)
    running.process([post("t"), post("a", seconds=10), post("b", seconds=30)])
    assert running.process([Tick(at=at(9 + WAIT))]) == []
    [score] = scores_of(running.process([Tick(at=at(500))]))
    assert (score.posts, score.provisional, score.at) == (3, True, at(10 + WAIT))
    assert running.process([Flush()]) == []


def test_a_full_window_leaves_nothing_waiting(send):
    assert send(post("t"), *(post(f"r{n}") for n in range(7)), Flush()) == ["t/0/1", "t/0/8"]


def test_replies_wait_for_their_source(send):
    assert send(*(post(f"r{n}") for n in range(17)), Flush()) == []
    assert send(post("t")) == ["t/0/1", "t/0/8", "t/0/16"]
    assert send(Flush()) == ["t/0/18"]


def test_each_clock_moves_only_its_own_threads(send):
    send(post("t", replay="one"), post("a", replay="one"), post("u", "u"), post("b", "u"))
    assert send(Flush(replay="other")) == []
    assert send(Tick(at=at(10**6))) == ["u/0/2"]
    assert send(post("v", "v", seconds=WAIT, replay="one")) == ["t/0/2", "v/0/1"]


def test_a_live_post_does_not_move_other_threads(send):
    send(post("t"), post("a"))
    assert send(post("u", "u", seconds=10**6)) == ["u/0/1"]


def test_two_threads_may_use_the_same_reply_id(send):
    assert send(post("t"), post("u", "u"), post("1"), post("1", "u"), Flush())[2:] == [
        "t/0/2",
        "u/0/2",
    ]


def test_many_deletes_share_one_rebuild_and_erase_the_text_at_once(send, store):
    send(post("t"), *(post(f"r{n}", text=f"secret {n}.") for n in range(7)))
    assert "secret 1." in everything_in(store)
    assert send(Delete(id="r1", thread_id="t"), Delete(id="r2")) == []
    assert "secret 1." not in everything_in(store)
    assert "secret 2." not in everything_in(store)
    assert send(Flush()) == ["t/1/6"]


def test_deleting_the_source_ends_the_thread_and_its_alert(model, store):
    running = pipeline(model, store, watching_all(1e-6, 0))
    [_, fired] = running.process([post("t", text="secret"), post("a", text="secret")])
    [resolved] = running.process([Delete(id="t"), post("t"), post("b"), Flush()])
    assert isinstance(resolved, Alert)
    assert (resolved.alert_id, resolved.reason) == (fired.alert_id, "deleted")
    assert "secret" not in everything_in(store) + resolved.model_dump_json()


def test_another_model_reads_the_thread_afresh(model, touchy_model, store):
    posts = [post("t"), *(post(f"r{n}", parent=f"r{n - 1}") for n in range(11))]
    pipeline(model, store).process(posts[:9])
    [score] = scores_of(pipeline(touchy_model, store).process(posts[9:]))
    assert (score.revision, score.posts) == (1, 12)
    afresh = touchy_model.score_from_scratch(plain_trees(posts)["t"])[-1]
    assert score.probability == pytest.approx(afresh, abs=1e-4)
