"""Repeats a job while Kafka or Redis is unreachable."""

import logging
from collections.abc import Callable
from threading import Event

from kafka.errors import KafkaError
from redis import RedisError
from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_exponential

from stream.metrics import RETRIES
from stream.stores.store import Conflict

log = logging.getLogger(__name__)

FIRST_PAUSE, MAX_PAUSE = 0.1, 5.0


class Stopped(Exception):
    """The process was told to stop while it waited to try again."""


def sleep_unless(stop: Event) -> Callable[[float], None]:
    """A `sleep` for tenacity. It raises Stopped as soon as `stop` is set, so no attempt follows."""

    def sleep(seconds: float) -> None:
        if stop.wait(seconds):
            raise Stopped

    return sleep


def retry_until_done(job: Callable[[], object], stop: Event) -> bool:
    """Run a job, which must be safe to repeat, until it succeeds. False if stopped before that."""
    retrying = Retrying(
        retry=retry_if_exception_type((Conflict, RedisError, KafkaError)),
        wait=wait_exponential(FIRST_PAUSE, MAX_PAUSE),
        sleep=sleep_unless(stop),
        before_sleep=_report,
    )
    try:
        retrying(job)
    except Stopped:
        return False
    return True


def failure_of(attempt: RetryCallState) -> BaseException | None:
    return attempt.outcome.exception() if attempt.outcome else None


def _report(attempt: RetryCallState) -> None:
    error = failure_of(attempt)
    if isinstance(error, Conflict):
        log.debug("%s: another worker wrote first", error)
    else:
        RETRIES.inc()
        log.warning("%s; trying again in %.1f s", error, attempt.upcoming_sleep)
