"""Takes records from Faust in batches, with one agent for each stage."""

import asyncio
import logging
import signal
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import faust

from stream.kafka.broker import Broker
from stream.kafka.topics import Record
from stream.retry import retry_until_done
from stream.stores.store import Store
from stream.worker.faust_app import faust_app
from stream.worker.faust_internals import assigned_partitions, raise_if_crashed
from stream.worker.partitions import Partitions
from stream.worker.stage import Stage

log = logging.getLogger(__name__)

UPKEEP_EVERY = 1.0  # Seconds.
IDLE_WAIT = 0.25  # The longest wait for records, after which upkeep gets its turn.
BATCH = 2048  # A batch ends with the event that brings it to this many records.
GATHER = 0.002  # Seconds to wait, so that all the events of one fetch join the same batch.


class Worker:
    """Runs stages as agents of one Faust app, on whichever partitions Kafka assigns to it."""

    def __init__(self, stages: Sequence[Stage], broker: Broker, store: Store) -> None:
        self.owned: dict[str, list[int]] = {}  # Each stage's partitions, once it has joined.
        self.broker = broker
        self.store = store
        self.stopping = threading.Event()
        self._stages = stages

    def run(self) -> None:
        """Run until SIGINT or SIGTERM."""
        asyncio.run(self._serve())

    async def _serve(self) -> None:
        app = faust_app(self.broker)
        agents = [_Agent(app, stage, self) for stage in self._stages]
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)

        async def consume() -> None:
            await app.start()
            await app.wait_until_stopped()

        working = [asyncio.create_task(agent.work()) for agent in agents]
        ends: list[asyncio.Task[Any]] = [asyncio.create_task(j) for j in (consume(), stop.wait())]
        done, _ = await asyncio.wait([*working, *ends], return_when=asyncio.FIRST_COMPLETED)
        self.stopping.set()
        for task in working:
            task.cancel()
        await app.stop()
        for task in done:
            task.result()
        raise_if_crashed(app)


class _Agent:
    """Feeds one stage. Faust fills a queue while the stage works, so batches grow with the load.

    The stage runs on a thread of its own, which leaves the event loop free for Kafka's heartbeats.
    """

    def __init__(self, app: faust.App, stage: Stage, worker: Worker) -> None:
        self._app = app
        self._stage = stage
        self._worker = worker
        self._partitions = Partitions(stage, worker.store, worker.broker)
        self._events: deque[Any] = deque()
        self._has_events = asyncio.Event()
        # It is always the same thread, because torch keeps buffers for each thread that calls it.
        self._thread = ThreadPoolExecutor(1)
        # We take raw bytes, because a decoding error inside Faust can end an agent silently.
        topic = app.topic(stage.topic.name, key_serializer="raw", value_serializer="raw")
        app.agent(topic, name=stage.name)(self._take)

    async def _take(self, stream: Any) -> None:
        """Queue Faust's events. `BundlingConsumer` makes each one's value a list of Records."""
        async for event in stream.noack().events():
            self._events.append(event)
            self._has_events.set()
            # The consumer stops fetching a topic while too many of its records are waiting.
            self._app.consumer.waiting[self._stage.topic.name] += len(event.message.value)

    async def work(self) -> None:
        next_upkeep = 0.0
        while True:
            if events := await self._next_batch():
                await self._run_in_thread(partial(self._apply, events, list(self._events)))
                for event in events:
                    event.ack()
            if time.monotonic() > next_upkeep:
                if numbers := self._assigned():
                    await self._run_in_thread(partial(self._upkeep, numbers))
                next_upkeep = time.monotonic() + UPKEEP_EVERY

    def _apply(self, events: list[Any], coming: list[Any]) -> None:
        batches: defaultdict[int, list[Record]] = defaultdict(list)
        for event in events:
            batches[event.message.partition] += event.message.value
        self._stage.expect(record for event in coming for record in event.message.value)
        self._partitions.apply(batches)

    def _upkeep(self, numbers: list[int]) -> None:
        self._partitions.upkeep(numbers)
        # A rescan gets about half of the time, and new posts the rest.
        until = time.monotonic() + UPKEEP_EVERY
        while numbers and time.monotonic() < until:
            numbers = self._partitions.rescan(numbers)

    async def _next_batch(self) -> list[Any]:
        if not self._events:
            self._has_events.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(IDLE_WAIT):
                    await self._has_events.wait()
        await asyncio.sleep(GATHER)
        events, records = [], 0
        while self._events and records < BATCH:
            events.append(event := self._events.popleft())
            records += len(event.message.value)
        self._app.consumer.waiting[self._stage.topic.name] -= records
        return events

    def _assigned(self) -> list[int]:
        name, topic = self._stage.name, self._stage.topic.name
        if (owned := assigned_partitions(self._app, topic)) is None:
            self._worker.owned.pop(name, None)
            return []
        if owned != self._worker.owned.get(name):
            log.info("%s: working on partitions %s of %s", name, owned, topic)
            self._worker.owned[name] = owned
        return owned

    async def _run_in_thread(self, job: Callable[[], None]) -> None:
        """Run a job on the stage's thread, and repeat it while Kafka or Redis is unreachable."""
        loop = asyncio.get_running_loop()
        if not await loop.run_in_executor(
            self._thread, retry_until_done, job, self._worker.stopping
        ):
            raise asyncio.CancelledError
