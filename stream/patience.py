"""Waits out a Kafka or a Redis that is away."""

import logging
from collections.abc import Callable
from threading import Event

from kafka.errors import KafkaError
from redis import RedisError

from stream.metrics import RETRIES
from stream.stores.store import Conflict

log = logging.getLogger(__name__)

MAX_PAUSE = 5.0


def insist(job: Callable[[], object], stop: Event) -> bool:
    """Run a job that is safe to repeat until it succeeds. False if told to stop before that."""
    pause = 0.1
    while True:
        try:
            job()
            return True
        except Conflict as shards:
            log.debug("%s: another worker wrote first", shards)
        except (RedisError, KafkaError) as error:
            RETRIES.inc()
            log.warning("%s; trying again in %.1f s", error, pause)
        if stop.wait(pause):
            return False
        pause = min(2 * pause, MAX_PAUSE)
