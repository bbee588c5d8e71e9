"""Runs a sender for each of the operator's sinks."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from threading import Event, Thread

from stream.decisions.in_force import Decisions
from stream.retry import retry_until_done
from stream.settings import Settings
from stream.sinks.alertmanager import Alertmanager
from stream.sinks.discord import Discord
from stream.sinks.sender import Sender
from stream.sinks.sink import Sink
from stream.sinks.slack import Slack
from stream.sinks.webhook import Webhook
from stream.stores.store import Store

log = logging.getLogger(__name__)

KINDS: dict[str, type[Sink]] = {
    "webhook": Webhook,
    "slack": Slack,
    "discord": Discord,
    "alertmanager": Alertmanager,
}
IDLE = 0.2
MAX_FINAL_PAUSE = 5.0  # When a run ends, a sink that needs a longer pause than this is given up.


class SenderThreads:
    """Gives each sink's sender a thread of its own, so that a dead sink holds up nothing else.

    They send only while `is_active` is true, which keeps two workers from sending the same alert.
    """

    def __init__(
        self,
        settings: Settings,
        decisions: Decisions,
        store: Store,
        is_active: Callable[[], bool] = lambda: True,
    ) -> None:
        self._is_active = is_active
        self._stop, self._finishing = Event(), Event()
        self._senders = [
            Sender(name, KINDS[s.kind](s, settings.page_url), decisions, store)
            for name, s in settings.sinks.items()
        ]
        self._threads = [
            Thread(
                target=retry_until_done, args=[partial(self._run, sender), self._stop], daemon=True
            )
            for sender in self._senders
        ]

    @contextmanager
    def running(self) -> Iterator["SenderThreads"]:
        for thread in self._threads:
            thread.start()
        try:
            yield self
        finally:
            self._stop.set()
            for thread in self._threads:
                thread.join(2)

    def finish(self) -> None:
        """Wait until each sink that answers has had its whole queue, and its last summary."""
        self._finishing.set()
        for thread in self._threads:
            thread.join()

    def _run(self, sender: Sender) -> None:
        while not self._stop.is_set():
            finishing, was_ready = self._finishing.is_set(), sender.connection.is_ready
            if self._is_active() and sender.work(finishing):
                continue
            pause = sender.connection.ready_at - time.monotonic()
            if finishing and pause > MAX_FINAL_PAUSE:
                log.error("Gave up on sink %s, which may have missed alerts.", sender.name)
                break
            if finishing and was_ready and pause <= 0:
                break
            self._stop.wait(IDLE)
        sender.connection.close()
