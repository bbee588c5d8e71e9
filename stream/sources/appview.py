"""Fetches from Bluesky's AppView what the firehose did not bring, at a limited rate."""

import logging
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from threading import Event, Thread
from typing import Any, NamedTuple

import httpx

from stream.messages import InvalidMessage
from stream.metrics import DROPPED
from stream.sources.bluesky import Skeet, read_view

log = logging.getLogger(__name__)

POSTS_TO_A_CALL = 25
MAX_WAITING = 5000
ATTEMPTS = 4


class Answer(NamedTuple):
    uri: str
    is_thread: bool
    found: list[Skeet]  # nothing if it is gone, or could not be fetched


class AppView:
    def __init__(self, url: str, calls_per_second: float) -> None:
        self._client = httpx.Client(base_url=url, timeout=10)
        self._pause = 1 / calls_per_second if calls_per_second else None
        self._posts: deque[str] = deque()
        self._threads: deque[str] = deque()
        self._answers: deque[Answer] = deque()
        self._stop = Event()
        if self._pause:
            Thread(target=self._work, daemon=True).start()

    def ask(self, uri: str, whole_thread: bool) -> bool:
        """True if an answer will come."""
        waiting = self._threads if whole_thread else self._posts
        if self._pause and len(waiting) < MAX_WAITING:
            waiting.append(uri)
            return True
        DROPPED.labels("no_backfill").inc()
        return False

    def answers(self) -> Iterator[Answer]:
        while self._answers:
            yield self._answers.popleft()

    def close(self) -> None:
        self._stop.set()

    def _work(self) -> None:
        with self._client:
            while not self._stop.wait(0 if self._threads or self._posts else 0.05):
                if self._threads:
                    uri = self._threads.popleft()
                    body = self._call("getPostThread", uri=uri, depth=1000, parentHeight=0)
                    self._answers.append(Answer(uri, True, _read(_views_under(body.get("thread")))))
                if uris := list(islice(_drain(self._posts), POSTS_TO_A_CALL)):
                    found = _read(self._call("getPosts", uris=uris).get("posts") or ())
                    for uri in uris:
                        own = [skeet for skeet in found if skeet.post.id == uri]
                        self._answers.append(Answer(uri, False, own))

    def _call(self, method: str, **query: Any) -> dict[str, Any]:
        for attempt in range(ATTEMPTS):
            if self._stop.is_set():  # closing cuts a pause short, so a call now could come too soon
                return {}
            pause = (self._pause or 0) * 4**attempt
            try:
                response = self._client.get(f"/xrpc/app.bsky.feed.{method}", params=query)
                if response.status_code == 400:  # as for a post that is gone
                    return {}
                if (asked := response.headers.get("retry-after", "")).isdecimal():
                    pause = max(pause, min(int(asked), 300))
                return dict(response.raise_for_status().json())
            except (httpx.HTTPError, ValueError, TypeError, RecursionError) as error:
                cause = type(error).__name__
            finally:
                self._stop.wait(pause)
        DROPPED.labels("no_backfill").inc()
        log.warning("The AppView failed (%s), so some threads lack their earlier posts.", cause)
        return {}


def _drain(waiting: deque[str]) -> Iterator[str]:
    while waiting:
        yield waiting.popleft()


def _views_under(root: Any) -> Iterator[Any]:
    """Parents first. A blocked or missing post's node has no view."""
    nodes = deque([root])
    while nodes:
        if isinstance(node := nodes.popleft(), dict):
            nodes += node.get("replies") or ()
            yield node.get("post")


def _read(views: Any) -> list[Skeet]:
    found = []
    for view in views:
        with suppress(InvalidMessage):
            found.append(read_view(view))
    return found
