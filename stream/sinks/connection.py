"""Makes HTTP requests to one sink, no faster than the sink allows."""

import logging
import random
import time
from contextlib import suppress

import httpx

from stream.metrics import DELIVERIES

log = logging.getLogger(__name__)

TIMEOUT = 15.0
MAX_PAUSE = 300.0
MAX_ASKED_PAUSE = 3600.0
REVOKED = {401, 403, 404, 410}  # These end delivery, since Discord bans those who keep asking.
TRY_AGAIN = {408, 425, 429}


class SinkConnection:
    """An HTTP client that knows when its sink may next be asked. It never waits by itself.

    That follows from the sink's minimum interval, its rate limits, and back-off after failures.
    """

    def __init__(self, name: str, min_interval: float) -> None:
        self.ready_at = 0.0  # By the monotonic clock.
        self._name = name
        self._min_interval = min_interval
        self._failures = 0
        self._client = httpx.Client(follow_redirects=False)

    @property
    def is_ready(self) -> bool:
        return time.monotonic() >= self.ready_at

    def send(self, request: httpx.Request) -> bool:
        """Returns False if the request should be made again later, and True if it is settled."""
        request.extensions["timeout"] = httpx.Timeout(TIMEOUT).as_dict()
        try:
            response = self._client.send(request)
        except httpx.HTTPError as error:
            return self._failed(type(error).__name__)  # Its text may hold the secret address.
        status = response.status_code
        if status in REVOKED:
            DELIVERIES.labels(self._name, "failed").inc()
            log.error("Sink %s answered %d. Correct its address and restart.", self._name, status)
            self.ready_at = float("inf")
            return False
        if not response.is_success and (status in TRY_AGAIN or not response.is_client_error):
            return self._failed(f"HTTP {status}", _asked_pause(response))
        if not response.is_success:
            log.error("Sink %s refused a message with %d, so it is dropped.", self._name, status)
        DELIVERIES.labels(self._name, "delivered" if response.is_success else "refused").inc()
        self._failures = 0
        self.ready_at = time.monotonic() + max(self._min_interval, _asked_pause(response))
        return True

    def close(self) -> None:
        self._client.close()

    def _failed(self, cause: str, asked: float = 0.0) -> bool:
        pause = max(
            asked, min(2.0**self._failures, MAX_PAUSE) * random.uniform(0.5, 1), self._min_interval
        )
        self._failures = min(self._failures + 1, 20)
        self.ready_at = time.monotonic() + pause
        DELIVERIES.labels(self._name, "failed").inc()
        log.warning("Sink %s failed (%s); trying again in %.0f s", self._name, cause, pause)
        return False


def _asked_pause(response: httpx.Response) -> float:
    """How long the sink asks us to wait, by Retry-After or by Discord's own forms of it."""
    asked = [response.headers.get("retry-after")]
    if response.headers.get("x-ratelimit-remaining") == "0":
        asked.append(response.headers.get("x-ratelimit-reset-after"))
    if response.status_code == 429:
        with suppress(ValueError, AttributeError):
            asked.append(response.json().get("retry_after"))
    pause = 0.0
    for seconds in filter(None, asked):
        with suppress(ValueError, TypeError):
            pause = max(pause, float(seconds))
    return min(pause, MAX_ASKED_PAUSE)
