from threading import Event
from unittest.mock import Mock

import pytest
from kafka.errors import KafkaTimeoutError
from redis import ConnectionError as RedisAway

from stream.retry import retry_until_done
from stream.stores.store import Conflict


def test_pauses_double_up_to_a_limit():
    job = Mock(side_effect=[RedisAway(), KafkaTimeoutError(), Conflict()] * 3 + [None])
    stop = Mock(wait=Mock(return_value=False))
    assert retry_until_done(job, stop)
    pauses = [call.args[0] for call in stop.wait.call_args_list]
    assert pauses == pytest.approx([0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 5, 5, 5])


def test_an_outage_of_hours_is_waited_out():
    job = Mock(side_effect=[Conflict()] * 2000 + [None])
    assert retry_until_done(job, Mock(wait=Mock(return_value=False)))


def test_no_attempt_follows_a_stop():
    job, stop = Mock(side_effect=RedisAway()), Event()
    stop.set()
    assert not retry_until_done(job, stop)
    assert job.call_count == 1


def test_a_fault_of_our_own_is_not_retried():
    with pytest.raises(KeyError):
        retry_until_done(Mock(side_effect=[KeyError(), None]), Event())
