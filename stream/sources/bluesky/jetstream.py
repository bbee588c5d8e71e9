"""Reads Bluesky's firehose from a Jetstream server."""

import logging
import random
import time
from collections.abc import Iterator
from threading import Event as Flag

import httpx
from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from stream.messages import InvalidMessage, decode_object
from stream.metrics import DROPPED, SILENCE
from stream.sources.bluesky.frames import ServerNotice, read_frame
from stream.sources.bluesky.records import POSTS
from stream.sources.source import Event
from stream.stores.records import Position

log = logging.getLogger(__name__)

BATCH = 2000
BATCH_WITHIN = 0.1
REWIND_US = 5_000_000  # We resume this much early, because times are not strictly in order.
MAX_PAUSE = 30.0
MAX_FRAME_BYTES = 1 << 22


class Jetstream:
    """A websocket client that reconnects after any failure, and resumes where it had got to."""

    def __init__(self, url: str, idle_timeout: float) -> None:
        self.is_connected = False
        self._url = httpx.URL(url)
        self.server = self._url.netloc.decode()
        self._is_v2 = "/xrpc/" in self._url.path
        self._position: Position | None = None
        self._idle_timeout = idle_timeout
        self._heard_at = time.monotonic()
        self._failures = 0
        SILENCE.labels("bluesky").set_function(lambda: time.monotonic() - self._heard_at)

    def batches(self, position: Position | None, stop: Flag) -> Iterator[list[Event]]:
        """Yields about ten batches a second, even when there is nothing to put in them."""
        self._position = position
        while not stop.is_set():
            try:
                # Compression is off, since version 2 refuses deflate.
                with connect(
                    self._address(), compression=None, max_size=MAX_FRAME_BYTES, close_timeout=1
                ) as socket:
                    log.info("Connected to %s", self._url.host)
                    self.is_connected = True
                    yield from self._read(socket, stop)
            except (WebSocketException, OSError) as error:
                self.is_connected = False
                yield from self._back_off(error, stop)

    def _address(self) -> str:
        url = self._url.copy_set_param("collections" if self._is_v2 else "wantedCollections", POSTS)
        if position := self._position:
            by_seq = self._is_v2 and position.seq is not None
            url = url.copy_set_param(
                "cursor", position.seq if by_seq else position.time_us - REWIND_US
            )
        return str(url)

    def _read(self, socket: ClientConnection, stop: Flag) -> Iterator[list[Event]]:
        listening_since = time.monotonic()
        while not stop.is_set():
            events: list[Event] = []
            until = time.monotonic() + BATCH_WITHIN
            try:
                while len(events) < BATCH and (left := until - time.monotonic()) > 0:
                    events += self._parse(socket.recv(left))
            except TimeoutError:
                if time.monotonic() - max(self._heard_at, listening_since) > self._idle_timeout:
                    raise TimeoutError(f"silent for {self._idle_timeout:g} s") from None
            # The position moves only here, because a failure above loses the unfinished batch.
            if events:
                if self._position and events[-1].position.time_us > self._position.time_us:
                    self._failures = 0
                self._position = events[-1].position
            yield events

    def _parse(self, frame: str | bytes) -> list[Event]:
        self._heard_at = time.monotonic()
        try:
            event = read_frame(decode_object(frame))
        except ServerNotice as notice:
            log.warning("Jetstream says %r", str(notice))
        except InvalidMessage as error:
            DROPPED.labels("invalid").inc()
            log.debug("Skipped an event: %r", str(error))
        else:
            self._position = self._position or event.position
            return [event]
        return []

    def _back_off(self, error: Exception, stop: Flag) -> Iterator[list[Event]]:
        refusal = error.response.body if isinstance(error, InvalidStatus) else b""
        if b"CursorTooOld" in refusal and self._position:
            log.warning("Jetstream no longer has our place. Some posts are lost.")
            # Given a time instead of a number, the server starts at the oldest event that it has.
            self._position = Position(self._position.time_us)
        pause = min(0.25 * 2**self._failures, MAX_PAUSE) * random.uniform(0.5, 1)
        self._failures = min(self._failures + 1, 10)
        log.warning("Jetstream at %s: %s; trying again in %.1f s", self._url.host, error, pause)
        until = time.monotonic() + pause
        while time.monotonic() < until and not stop.wait(BATCH_WITHIN):
            yield []
