"""The Faust agents. This is the only module that knows Faust."""

import asyncio
import logging
import signal
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import faust
import mode
from kafka.errors import KafkaError
from redis import RedisError

from stream.broker import Broker, Record
from stream.store import Conflict, Store
from stream.worker.partition import Partition
from stream.worker.stages import Stage

log = logging.getLogger(__name__)

TAKE = 256  # events that Faust hands over at a time
TAKE_WITHIN = 0.01
BACKLOG = 16  # takes that may queue while the model is busy; then the intake waits
TEND_EVERY = 1.0


def run_worker(stages: Sequence[Stage], broker: Broker, open_store: Callable[[str], Store]) -> None:
    """Run until SIGINT or SIGTERM."""
    asyncio.run(_serve(stages, broker, open_store))


async def _serve(
    stages: Sequence[Stage], broker: Broker, open_store: Callable[[str], Store]
) -> None:
    app = faust.App(
        broker.group,
        broker=[f"kafka://{server}" for server in broker.servers],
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
    agents = [_Agent(app, stage, broker, open_store) for stage in stages]
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)

    async def consume() -> None:
        await app.start()
        await app.wait_until_stopped()

    working = [asyncio.create_task(agent.work()) for agent in agents]
    ends: list[asyncio.Task[Any]] = [asyncio.create_task(job) for job in (consume(), stop.wait())]
    done, _ = await asyncio.wait([*working, *ends], return_when=asyncio.FIRST_COMPLETED)
    for task in working:
        task.cancel()
    await app.stop()
    for task in done:
        task.result()
    if app.crash_reason:
        raise app.crash_reason


class _Agent:
    """Faust fills a queue while the model works, so batches grow with the load."""

    def __init__(
        self, app: faust.App, stage: Stage, broker: Broker, open_store: Callable[[str], Store]
    ) -> None:
        self._app = app
        self._stage = stage
        self._queue: asyncio.Queue[Sequence[Any]] = asyncio.Queue(BACKLOG)
        self._owned: list[int] = []
        self._partition = lambda n: Partition(stage, n, open_store(f"{stage.name}:{n}"), broker)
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
            for number, records in batches.items():
                await self._insist(partial(self._partition(number).apply, records))
            for event in events:
                event.ack()
            if time.monotonic() > next_tending:
                for number in self._assigned():
                    await self._insist(self._partition(number).tend)
                next_tending = time.monotonic() + TEND_EVERY

    async def _next_batch(self) -> list[Any]:
        try:
            async with asyncio.timeout(TEND_EVERY):
                events = list(await self._queue.get())
        except TimeoutError:
            return []
        while not self._queue.empty():
            events += self._queue.get_nowait()
        return events

    def _assigned(self) -> list[int]:
        if not self._app.flow_control.is_active():
            return []
        topic = self._stage.topic.name
        owned = sorted(tp.partition for tp in self._app.consumer.assignment() if tp.topic == topic)
        if owned != self._owned:
            log.info("%s: working on partitions %s of %s", self._stage.name, owned, topic)
            self._owned = owned
        return owned

    async def _insist(self, job: Callable[[], None]) -> None:
        """Run a job off the event loop, again and again while Redis or Kafka is away."""
        pause = 0.1
        while True:
            try:
                return await asyncio.to_thread(job)
            except Conflict:
                log.debug("%s: another worker wrote first", self._stage.name)
            except (RedisError, KafkaError) as error:
                log.warning("%s: %s; trying again in %.1f s", self._stage.name, error, pause)
            await asyncio.sleep(pause)
            pause = min(2 * pause, 5.0)
