"""Fetches from Bluesky's AppView what the firehose did not bring, at a limited rate."""

import logging
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from threading import Event, Thread
from typing import Any

import httpx
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt

from stream.messages import InvalidMessage
from stream.metrics import DROPPED
from stream.retry import Stopped, failure_of, sleep_unless
from stream.sources.bluesky.records import read_view
from stream.sources.incoming import IncomingPost
from stream.sources.source import Fetched

log = logging.getLogger(__name__)

POSTS_PER_CALL = 25
MAX_WAITING = 5000
ATTEMPTS = 4
MAX_ASKED_PAUSE = 300
# The last three of these come from a body that is not a JSON object.
FAILURES = httpx.HTTPError, ValueError, TypeError, RecursionError


class AppView:
    """Queues requests for posts and threads, and makes the calls on a background thread."""

    def __init__(self, url: str, calls_per_second: float) -> None:
        self._client = httpx.Client(base_url=url, timeout=10)
        self._interval = 1 / calls_per_second if calls_per_second else 0.0  # 0 turns it off.
        # The least wait before the next call: a Retry-After, or the back-off after giving up.
        self._asked_pause = 0.0
        self._posts: deque[str] = deque()
        self._threads: deque[str] = deque()
        self._answers: deque[Fetched] = deque()
        self._stop = Event()
        if self._interval:
            Thread(target=self._work, daemon=True).start()

    def request(self, uri: str, whole_thread: bool) -> bool:
        """Returns whether an answer will come."""
        waiting = self._threads if whole_thread else self._posts
        if self._interval and len(waiting) < MAX_WAITING:
            waiting.append(uri)
            return True
        DROPPED.labels("no_backfill").inc()
        return False

    def fetched(self) -> Iterator[Fetched]:
        while self._answers:
            yield self._answers.popleft()

    def close(self) -> None:
        self._stop.set()

    def _work(self) -> None:
        with self._client, suppress(Stopped):
            while not self._stop.wait(0 if self._threads or self._posts else 0.05):
                if self._threads:
                    uri = self._threads.popleft()
                    body = self._call("getPostThread", uri=uri, depth=1000, parentHeight=0)
                    self._answers.append(
                        Fetched(uri, True, _read(_views_under(body.get("thread"))))
                    )
                if uris := list(islice(_drain(self._posts), POSTS_PER_CALL)):
                    found = _read(self._call("getPosts", uris=uris).get("posts") or ())
                    for uri in uris:
                        own = [incoming for incoming in found if incoming.post.id == uri]
                        self._answers.append(Fetched(uri, False, own))

    def _call(self, method: str, **query: Any) -> dict[str, Any]:
        """The body of the answer, or an empty one if the post is gone or the calls keep failing."""
        retrying = Retrying(
            retry=retry_if_exception_type(FAILURES),
            wait=self._back_off,
            sleep=sleep_unless(self._stop),
            stop=stop_after_attempt(ATTEMPTS),
            retry_error_callback=self._give_up,
        )
        body = retrying(self._get, method, query)
        sleep_unless(self._stop)(max(self._interval, self._asked_pause))
        return body

    def _get(self, method: str, query: dict[str, Any]) -> dict[str, Any]:
        self._asked_pause = 0
        response = self._client.get(f"/xrpc/app.bsky.feed.{method}", params=query)
        if (asked := response.headers.get("retry-after", "")).isdecimal():
            self._asked_pause = min(int(asked), MAX_ASKED_PAUSE)
        if response.status_code == 400:  # This is how it answers for a post that is gone.
            return {}
        return dict(response.raise_for_status().json())

    def _back_off(self, attempt: RetryCallState) -> float:
        return max(self._interval * 4.0 ** (attempt.attempt_number - 1), self._asked_pause)

    def _give_up(self, attempt: RetryCallState) -> dict[str, Any]:
        DROPPED.labels("no_backfill").inc()
        cause = type(failure_of(attempt)).__name__
        log.warning("The AppView failed (%s), so some threads lack their earlier posts.", cause)
        self._asked_pause = self._back_off(attempt)  # The next call must back off too.
        return {}


def _drain(waiting: deque[str]) -> Iterator[str]:
    while waiting:
        yield waiting.popleft()


def _views_under(root: Any) -> Iterator[Any]:
    """The posts of a thread, parents first. A blocked or missing post gives None."""
    nodes = deque([root])
    while nodes:
        if isinstance(node := nodes.popleft(), dict):
            nodes += node.get("replies") or ()
            yield node.get("post")


def _read(views: Any) -> list[IncomingPost]:
    found = []
    for view in views:
        with suppress(InvalidMessage):
            found.append(read_view(view))
    return found
