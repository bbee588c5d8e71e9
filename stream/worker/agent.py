"""The Faust agents. This is the only module that knows Faust."""

import asyncio
import logging
import signal
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from typing import Any

import aiokafka
import faust
import mode

from stream.broker import Broker, Record
from stream.patience import insist
from stream.stores.store import Store
from stream.worker.partition import Partition
from stream.worker.stages import Stage

log = logging.getLogger(__name__)

TAKE = 256  # events that Faust hands over at a time
TAKE_WITHIN = 0.01
BACKLOG = 16  # takes that may queue while the model is busy; then the intake waits
TEND_EVERY = 1.0
IDLE = 0.25


class Worker:
    def __init__(
        self, stages: Sequence[Stage], broker: Broker, open_store: Callable[[str], Store]
    ) -> None:
        self.owned: dict[str, list[int]] = {}  # each stage's partitions, once it has joined
        self.broker = broker
        self.open_store = open_store
        self.stopping = threading.Event()
        self._stages = stages

    def run(self) -> None:
        """Run until SIGINT or SIGTERM."""
        # Each torch operation gives up the GIL, and by default waits 5 ms to get it back.
        sys.setswitchinterval(0.0005)
        asyncio.run(self._serve())

    async def _serve(self) -> None:
        app = _app(self.broker)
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
        if app.crash_reason:
            raise app.crash_reason


class _PromptConsumer(aiokafka.AIOKafkaConsumer):  # type: ignore[misc]
    """Faust fixes the long poll at 1.5 s, and a partition left out of one waits until it ends."""

    def __init__(self, *topics: str, **options: Any) -> None:
        super().__init__(*topics, **options | {"fetch_max_wait_ms": 30})


def _app(broker: Broker) -> faust.App:
    aiokafka.AIOKafkaConsumer = _PromptConsumer
    security, credentials = broker.security, None
    if "sasl_mechanism" in security:
        credentials = faust.SASLCredentials(
            username=security["sasl_plain_username"],
            password=security["sasl_plain_password"],
            mechanism=security["sasl_mechanism"],
            ssl_context=security.get("ssl_context"),
        )
    elif "ssl_context" in security:
        credentials = faust.SSLCredentials(security["ssl_context"])
    return faust.App(
        broker.group,
        broker=[f"kafka://{server}" for server in broker.servers],
        broker_credentials=credentials,
        loop=asyncio.get_running_loop(),
        agent_supervisor=mode.CrashingSupervisor,  # any other restarts past unprocessed events
        broker_session_timeout=6,  # a dead worker's partitions move on after this long
        broker_heartbeat_interval=1,
        broker_commit_interval=1,
        broker_max_poll_records=TAKE * 4,
        stream_buffer_maxsize=TAKE * 4,
        stream_wait_empty=False,  # the checkpoint makes it safe to hand over mid-batch
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
    )


class _Agent:
    """Faust fills a queue while the model works, so batches grow with the load."""

    def __init__(self, app: faust.App, stage: Stage, worker: Worker) -> None:
        self._app = app
        self._stage = stage
        self._worker = worker
        self._queue: asyncio.Queue[Sequence[Any]] = asyncio.Queue(BACKLOG)
        self._thread = ThreadPoolExecutor(1)  # each that runs torch keeps buffers of its own
        # Raw bytes, because a decoding error inside Faust can end an agent silently.
        topic = app.topic(stage.topic.name, key_serializer="raw", value_serializer="raw")
        app.agent(topic, name=stage.name)(self._take)

    async def _take(self, stream: Any) -> None:
        async for events in stream.noack().noack_take(TAKE, within=TAKE_WITHIN):
            await self._queue.put(events)

    async def work(self) -> None:
        next_tending = 0.0
        while True:
            events = await self._next_batch()
            batches: defaultdict[int, list[Record]] = defaultdict(list)
            for message in (event.message for event in events):
                batches[message.partition].append(
                    Record(message.offset, message.key, message.value or b"", message.timestamp)
                )
            if len(batches) > 1:
                await self._insist(partial(self._stage.read_ahead, chain(*batches.values())))
            for number, records in batches.items():
                await self._insist(partial(self._partition(number).apply, records))
            for event in events:
                event.ack()
            if time.monotonic() > next_tending:
                await self._insist(partial(self._tend, self._assigned()))
                next_tending = time.monotonic() + TEND_EVERY

    def _tend(self, numbers: list[int]) -> None:
        partitions = [self._partition(number) for number in numbers]
        for partition in partitions:
            partition.tend()
        # A rescan gets about half of the time, and new posts the rest.
        until = time.monotonic() + TEND_EVERY
        while partitions and time.monotonic() < until:
            partitions = [partition for partition in partitions if partition.rescan()]

    def _partition(self, number: int) -> Partition:
        store = self._worker.open_store(f"{self._stage.name}:{number}")
        return Partition(self._stage, number, store, self._worker.broker)

    async def _next_batch(self) -> list[Any]:
        try:
            async with asyncio.timeout(IDLE):
                events = list(await self._queue.get())
        except TimeoutError:
            return []
        while not self._queue.empty():
            events += self._queue.get_nowait()
        return events

    def _assigned(self) -> list[int]:
        name, topic = self._stage.name, self._stage.topic.name
        if not self._app.flow_control.is_active():
            self._worker.owned.pop(name, None)
            return []
        owned = sorted(tp.partition for tp in self._app.consumer.assignment() if tp.topic == topic)
        if owned != self._worker.owned.get(name):
            log.info("%s: working on partitions %s of %s", name, owned, topic)
            self._worker.owned[name] = owned
        return owned

    async def _insist(self, job: Callable[[], None]) -> None:
        loop = asyncio.get_running_loop()
        if not await loop.run_in_executor(self._thread, insist, job, self._worker.stopping):
            raise asyncio.CancelledError
