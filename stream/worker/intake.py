"""How Faust reads Kafka for us: a fetch at a time, since each event costs it a quarter of a ms.

This overrides private parts of Faust's consumer, so pyproject.toml pins its minor version.
"""

import asyncio
import logging
from collections import Counter
from dataclasses import replace
from typing import Any

import aiokafka
import faust
import mode
from faust.transport.drivers.aiokafka import Consumer

from stream.broker import Broker, Record

FETCH = 2048  # records
MAX_WAITING = 4096  # records of a topic; with more, it is left on Kafka and the other goes on
PAUSE = 0.02


class _PromptConsumer(aiokafka.AIOKafkaConsumer):  # type: ignore[misc]
    """Faust fixes the long poll at 1.5 s, and a partition left out of one waits until it ends."""

    def __init__(self, *topics: str, **options: Any) -> None:
        super().__init__(*topics, **options | {"fetch_max_wait_ms": 30})


class BundlingConsumer(Consumer):  # type: ignore[misc]
    """Each event's value is a list of Records from one partition, and its offset is their last."""

    logger = logging.getLogger(Consumer.__module__ + ".bundling")  # as quiet as the rest of Faust

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.waiting = Counter[str]()  # by topic, the records that an agent has queued

    async def _getmany(self, active_partitions: set[Any], timeout: float) -> dict[Any, list[Any]]:
        wanted = {tp for tp in active_partitions if self.waiting[tp.topic] < MAX_WAITING}
        if not wanted:  # to aiokafka, none means all
            await asyncio.sleep(PAUSE)
            return {}
        fetched = await super()._getmany(wanted, timeout if wanted == active_partitions else PAUSE)
        return {
            tp: [replace(records[-1], value=[Record.of(record) for record in records])]
            for tp, records in fetched.items()
            if records
        }

    def _new_offset(self, tp: Any) -> int | None:
        """Faust would stop at the first offset that had no event of its own."""
        last = max(self._acked[tp], default=None)
        self._acked[tp].clear()
        self._acked_index[tp].clear()
        return None if last is None else last + 1

    async def _add_gap(self, tp: Any, offset_from: int, offset_to: int) -> None:
        """Nor need it remember those offsets."""


def faust_app(broker: Broker) -> faust.App:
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
    app = faust.App(
        broker.group,
        broker=[f"kafka://{server}" for server in broker.servers],
        broker_credentials=credentials,
        loop=asyncio.get_running_loop(),
        agent_supervisor=mode.CrashingSupervisor,  # any other restarts past unprocessed events
        broker_session_timeout=6,  # a dead worker's partitions move on after this long
        broker_heartbeat_interval=1,
        broker_commit_interval=1,
        broker_max_poll_records=FETCH,
        stream_wait_empty=False,  # the checkpoint makes it safe to hand over mid-batch
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
    )
    app.transport.Consumer = BundlingConsumer
    return app
