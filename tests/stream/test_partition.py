"""Nothing is lost: the commit order on real Kafka and Redis, cut short at each of its steps."""

import json
from contextlib import closing
from datetime import UTC, datetime
from random import Random

import pytest

from stream.alerter import Alerter
from stream.broker import Broker
from stream.detector import Detector
from stream.messages import Delete, Flush
from stream.stores.redis_store import RedisStore
from stream.stores.store import Conflict, Outgoing
from stream.worker.partition import Partition
from stream.worker.stages import AlerterStage, DetectorStage
from tests.servers import messages_of, records_of
from tests.stream.test_alerter import scores
from tests.threads import WAIT, assert_same, post, random_posts, run


class Killed(BaseException):
    pass


@pytest.fixture
def take(touchy_model, settings, redis_client):
    def take(broker, number):
        store = RedisStore(redis_client, settings.namespace, f"detector:{number}")
        return Partition(DetectorStage(Detector(touchy_model, WAIT), broker), number, store, broker)

    return take


@pytest.fixture
def filled(broker, touchy_model):
    """Partition 0's records, and the scores that they should give."""
    posts = [p for p in random_posts(Random(1), 9) if broker.posts.partition_of(p.thread_id) == 0]
    broker.send([*posts, Flush()])
    return records_of(broker, broker.posts, 0), run(touchy_model, posts)


def consume_everything(broker, take):
    for number in list(range(broker.posts.partitions)) * 2:  # again, for what was forwarded
        take(broker, number).apply(records_of(broker, broker.posts, number))


@pytest.mark.parametrize("confirmed", [0, 2, 1000])
def test_the_next_owner_sends_what_a_dead_worker_stored(broker, take, filled, confirmed):
    records, expected = filled
    publish = broker.publish

    def die(messages):
        publish(messages[:confirmed])
        raise Killed

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        patch.setattr(broker, "publish", die)
        take(broker, 0).apply(records)
    take(broker, 0).tend()
    assert_same(messages_of(broker, broker.scores), expected)


def test_records_that_faust_dropped_or_repeated_count_once(broker, take, filled):
    records, expected = filled
    take(broker, 0).apply(records[3:6] + records[4:9] + records[15:16])
    take(broker, 0).apply(records[-1:])
    take(broker, 0).apply(records)
    scores = messages_of(broker, broker.scores)
    assert len(scores) == len(expected)
    assert_same(scores, expected)


def test_a_worker_that_froze_mid_batch_writes_nothing(broker, take, filled, monkeypatch):
    records, expected = filled
    frozen = take(broker, 0)
    process = frozen._stage.process

    def overtaken(*arguments):
        outputs = process(*arguments)
        take(broker, 0).apply(records)
        return outputs

    monkeypatch.setattr(frozen._stage, "process", overtaken)
    with pytest.raises(Conflict):
        frozen.apply(records[:10])
    assert len(messages_of(broker, broker.scores)) == len(expected)


def test_a_topic_that_was_made_again_is_read_from_its_start(broker, take, filled, settings):
    take(broker, 0).apply(filled[0])
    broker._admin.delete_topics([broker.posts.name])
    with closing(Broker(settings)) as fresh:
        thread = next(name for name in "abcdefgh" if fresh.posts.partition_of(name) == 0)
        fresh.send([post(thread, thread)])
        consume_everything(fresh, take)
        assert messages_of(fresh, fresh.scores)[-1]["thread_id"] == thread


def test_an_invalid_event_is_set_aside_and_the_stream_goes_on(broker, take):
    own = broker.posts.partition_of("t")
    values = [b"\xff" * 900_000, b'{"id": "x"}', None, post("t").encode()]
    broker.publish(Outgoing(broker.posts.name, b"t", value, own) for value in values)
    consume_everything(broker, take)
    letters = messages_of(broker, broker.dead_letters)
    assert [(d["partition"], d["offset"]) for d in letters] == [(own, 0), (own, 1), (own, 2)]
    assert "thread_id: Field required" in letters[1]["reason"]
    assert json.loads(letters[1]["excerpt"]) == {"id": "x"}
    assert [score["id"] for score in messages_of(broker, broker.scores)] == ["t/0/1"]


def test_messages_on_the_wrong_partition_find_their_thread(broker, take):
    own = broker.posts.partition_of("t")
    messages = [post("t"), post("a"), post("b"), Delete(id="a"), Flush()]
    broker.publish(Outgoing(broker.posts.name, None, m.encode(), (own + 1) % 3) for m in messages)
    consume_everything(broker, take)
    last = messages_of(broker, broker.scores)[-1]
    assert (last["revision"], last["posts"]) == (1, 2)


def test_a_live_post_dated_in_the_future_counts_as_sent_now(broker, take):
    broker.send([post("t", seconds=100 * 365 * 86_400)])
    consume_everything(broker, take)
    [score] = messages_of(broker, broker.scores)
    assert datetime.fromisoformat(score["at"]) <= datetime.now(UTC)


def test_an_alerter_that_faust_starves_reads_ahead(broker, settings, redis_client, monkeypatch):
    monkeypatch.setattr("stream.worker.partition.URGENT_LAG", 2)
    broker.publish(Outgoing(broker.scores.name, None, s.encode()) for s in scores([0.1, 0.2, 0.9]))
    store = RedisStore(redis_client, settings.namespace, "alerter:0")
    Partition(AlerterStage(Alerter(lambda weights: 0.7), broker), 0, store, broker).tend()
    assert [alert["posts"] for alert in messages_of(broker, broker.alerts)] == [3]
