"""Nothing is lost: the commit order on real Kafka and Redis, cut short at each of its steps."""

import json
from contextlib import closing
from datetime import UTC, datetime
from random import Random
from unittest import mock

import pytest
from kafka import TopicPartition
from kafka.errors import CoordinatorLoadInProgressError, NotCoordinatorError
from kafka.protocol.metadata import CoordinatorType
from redis import Connection

from stream.detector.detector import Detector
from stream.kafka.broker import Broker
from stream.kafka.topics import Record
from stream.messages import Delete, Flush, Tick
from stream.stores.redis_store import RedisStore
from stream.stores.sqlite_store import SqliteStore
from stream.stores.store import Changes, Conflict, Outgoing
from stream.stores.transaction import Transaction
from stream.worker.detector_stage import DetectorStage
from stream.worker.partitions import Partitions
from tests.servers import messages_of, records_of, wait_for
from tests.threads import WAIT, assert_same, at, disturbed, post, random_posts, run


class Killed(BaseException):
    pass


@pytest.fixture
def take(touchy_model, settings, redis_client):
    def take(broker):
        store = RedisStore(redis_client, settings.namespace)
        return Partitions(DetectorStage(Detector(touchy_model, WAIT), broker), store, broker)

    return take


@pytest.fixture
def filled(broker, touchy_model):
    """Partition 0's records, and the scores that they should give."""
    posts = [p for p in random_posts(Random(1), 9) if broker.posts.partition_of(p.thread_id) == 0]
    broker.send([*posts, Flush()])
    return records_of(broker, broker.posts, 0), run(touchy_model, posts)


def on_kafka(broker):
    return {n: records_of(broker, broker.posts, n) for n in range(broker.posts.partitions)}


def consume_everything(broker, take):
    for _ in range(2):  # again, for what was forwarded
        take(broker).apply(on_kafka(broker))


@pytest.mark.parametrize("seed", range(3))
def test_partitions_give_the_same_scores_however_they_are_combined(
    broker, take, touchy_model, seed
):
    dice = Random(seed)
    posts = disturbed(random_posts(dice, 9), dice)
    broker.send([*posts, Flush()])
    left = on_kafka(broker)
    while left := {number: records for number, records in left.items() if records}:
        sizes = {n: dice.randint(1, 30) for n in dice.sample([*left], dice.randint(1, len(left)))}
        take(broker).apply({number: left[number][:size] for number, size in sizes.items()})
        left |= {number: left[number][size:] for number, size in sizes.items()}
    assert_same(messages_of(broker, broker.scores), run(touchy_model, posts))


def test_all_partitions_share_one_step_and_one_flush(broker, take, touchy_model, monkeypatch):
    broker.send([post(name, name) for name in "abcdefghij"])
    assert all(on_kafka(broker).values())
    for owner, name in [(touchy_model, "step"), (broker, "publish")]:
        monkeypatch.setattr(owner, name, mock.Mock(wraps=getattr(owner, name)))
    take(broker).apply(on_kafka(broker))
    assert (touchy_model.step.call_count, broker.publish.call_count) == (1, 1)
    assert len(messages_of(broker, broker.scores)) == 10


@pytest.mark.counts_trips
def test_more_partitions_take_no_more_trips_to_redis(broker, take):
    take(broker).rescan([0, 1, 2])  # which happens once, as does connecting
    broker.send([*(post(name, name) for name in "abcdefghij"), Tick(at=at(1))])
    records, trips, send = on_kafka(broker), [], Connection.send_packed_command
    for numbers in ([0], [1, 2]):
        with mock.patch.object(
            Connection, "send_packed_command", autospec=True, side_effect=send
        ) as sent:
            take(broker).apply({number: records[number] for number in numbers})
            take(broker).upkeep(numbers)
        trips.append(sent.call_count)
    assert trips[0] == trips[1]


@pytest.mark.parametrize("error", [CoordinatorLoadInProgressError, NotCoordinatorError])
def test_a_coordinator_that_is_taking_over_is_waited_for(broker, monkeypatch, error):
    answer = {broker.group: {TopicPartition(broker.posts.name, 0): mock.Mock(offset=7)}}
    asking = mock.Mock(side_effect=[error, answer, error])
    monkeypatch.setattr(broker._admin, "list_group_offsets", asking)
    known = broker._admin._manager.cluster._coordinators
    known[CoordinatorType.GROUP, broker.group] = "the former one"
    assert broker.committed(broker.posts, [0]) == {0: 7}
    assert broker._admin._manager.cluster.get_coordinator(broker.group) is None
    monkeypatch.setattr("stream.kafka.broker.READ_TIMEOUT", -1)
    with pytest.raises(error):
        broker.committed(broker.posts, [0])


def test_only_valid_sources_are_read_ahead(broker, touchy_model, monkeypatch):
    numbered = {"id": 7, "thread_id": 7, "created_at": 0, "text": "numbered"}
    odd = [b"\xff", b"", b"[" * 10**5, b'{"x":' * 10**5, b'{"id": "x", "thread_id": "x"}']
    messages = [post("t", text="source"), post("a"), Delete(id="t", thread_id="t"), Flush()]
    values = [*odd, *(message.encode() for message in messages), json.dumps(numbered).encode()]
    detector = Detector(touchy_model, WAIT)
    monkeypatch.setattr(detector.read_ahead, "expect", expect := mock.Mock())
    stage = DetectorStage(detector, broker)
    stage.expect(Record(0, None, value, 0) for value in values)
    stage.process({0: []}, Transaction(SqliteStore()))
    assert [list(texts) for texts in expect.call_args.args] == [[], ["source", "numbered"]]


def test_a_partition_gets_a_tick_for_what_is_due_and_not_too_much_at_once(
    broker, touchy_model, monkeypatch
):
    monkeypatch.setattr("stream.worker.detector_stage.TIMERS_PER_TICK", 2)
    store, began = SqliteStore(), datetime.now(UTC)
    timers = {
        ("deadlines", 0): [10, 20, 30],
        ("expiry", 0): [5],
        ("tombstones", 1): [10],
        ("deadlines", 2): [began.timestamp() + 3600],
    }
    for (kind, partition), times in timers.items():
        index = f"{kind}:detector:{partition}:"
        store.commit(Changes(ranks={(index, str(time)): time for time in times}))
    sent = DetectorStage(Detector(touchy_model, WAIT), broker).ticks([0, 1, 2], store)
    ticks = {message.partition: Tick.model_validate_json(message.value).at for message in sent}
    assert ticks.keys() == {0, 1}
    assert ticks[0].timestamp() == pytest.approx(20)
    assert ticks[1] >= began


@pytest.mark.parametrize("confirmed", [0, 2, 1000])
def test_the_next_owner_sends_what_a_dead_worker_stored(broker, take, filled, confirmed):
    records, expected = filled
    publish = broker.publish

    def die(messages):
        publish(list(messages)[:confirmed])
        raise Killed

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        patch.setattr(broker, "publish", die)
        take(broker).apply({0: records})
    take(broker).upkeep([0])
    assert_same(messages_of(broker, broker.scores), expected)


def test_records_that_faust_dropped_or_repeated_count_once(broker, take, filled):
    records, expected = filled
    take(broker).apply({0: records[3:6] + records[4:9] + records[15:16]})
    take(broker).apply({0: records[-1:]})
    take(broker).apply({0: records})
    scores = messages_of(broker, broker.scores)
    assert len(scores) == len(expected)
    assert_same(scores, expected)


def test_a_worker_that_froze_mid_batch_writes_nothing(broker, take, filled, monkeypatch):
    records, expected = filled
    frozen = take(broker)
    process = frozen._stage.process

    def overtaken(*arguments):
        outputs = process(*arguments)
        take(broker).apply({0: records})
        return outputs

    monkeypatch.setattr(frozen._stage, "process", overtaken)
    with pytest.raises(Conflict):
        frozen.apply({0: records[:10]})
    assert len(messages_of(broker, broker.scores)) == len(expected)


def test_a_topic_that_was_made_again_is_read_from_its_start(broker, take, filled, settings):
    take(broker).apply({0: filled[0]})
    broker._admin.delete_topics([broker.posts.name])
    with closing(Broker(settings)) as fresh:
        thread = next(name for name in "abcdefgh" if fresh.posts.partition_of(name) == 0)
        fresh.send([post(thread, thread)])
        consume_everything(fresh, take)
        assert messages_of(fresh, fresh.scores)[-1]["thread_id"] == thread


def test_a_partition_added_under_a_running_worker_is_forwarded_from(broker, take, settings):
    broker._admin.create_partitions({broker.posts.name: 4})
    wait_for(lambda: len(broker._admin.describe_topics([broker.posts.name])[0]["partitions"]) == 4)
    with closing(Broker(settings)) as fresh:
        fresh.publish([Outgoing(fresh.posts.name, b"t", post("t").encode(), 3)])
        take(broker).upkeep([0, 3])
        take(broker).apply({3: records_of(fresh, fresh.posts, 3)})
    consume_everything(broker, take)
    assert [score["id"] for score in messages_of(broker, broker.scores)] == ["t/0/1"]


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
