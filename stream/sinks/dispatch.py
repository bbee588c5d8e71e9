"""Runs a courier for each of the operator's sinks."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from threading import Event, Thread

from stream.desk.desk import Desk
from stream.patience import insist
from stream.settings import Settings
from stream.sinks.alertmanager import Alertmanager
from stream.sinks.chat import Discord, Slack
from stream.sinks.courier import Courier
from stream.sinks.sink import Sink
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
PATIENCE = 5.0  # when finishing, a sink that asks for a longer pause is given up


class Dispatch:
    def __init__(
        self,
        settings: Settings,
        desk: Desk,
        store: Store,
        on_duty: Callable[[], bool] = lambda: True,
    ) -> None:
        self._on_duty = on_duty
        self._stop, self._finishing = Event(), Event()
        self._couriers = [
            Courier(name, KINDS[s.kind](s, settings.page_url), desk, store)
            for name, s in settings.sinks.items()
        ]
        self._threads = [
            Thread(target=insist, args=[partial(self._run, courier), self._stop], daemon=True)
            for courier in self._couriers
        ]

    @contextmanager
    def running(self) -> Iterator["Dispatch"]:
        for thread in self._threads:
            thread.start()
        try:
            yield self
        finally:
            self._stop.set()
            for thread in self._threads:
                thread.join(2)

    def finish(self) -> None:
        """Wait until each sink that answers has had everything, its overflow included."""
        self._finishing.set()
        for thread in self._threads:
            thread.join()

    def _run(self, courier: Courier) -> None:
        while not self._stop.is_set():
            finishing, was_ready = self._finishing.is_set(), courier.line.is_ready
            if self._on_duty() and courier.work(finishing):
                continue
            pause = courier.line.ready_at - time.monotonic()
            if finishing and pause > PATIENCE:
                log.error("Gave up on sink %s, which may have missed alerts.", courier.name)
                break
            if finishing and was_ready and pause <= 0:
                break
            self._stop.wait(IDLE)
        courier.line.close()
