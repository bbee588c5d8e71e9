"""Our only use of Faust's private parts. pyproject.toml pins the version that it fits.

Faust spends about a quarter of a millisecond on each event. So we make it deliver a whole fetch
from one partition as a single event.
"""

import asyncio
import logging
from collections import Counter
from dataclasses import replace
from typing import Any

import faust
from faust.transport.drivers.aiokafka import Consumer

from stream.kafka.topics import Record

MAX_WAITING = 4096  # A topic with this many records waiting is not fetched until it has fewer.
PAUSE = 0.02


class BundlingConsumer(Consumer):  # type: ignore[misc]
    """Makes each event's value a list of Records from one partition, with the offset of the last.

    The agents count in `waiting` the records that they have queued. A backlog then stays on
    Kafka, where it takes no memory and does not hold up the other topic.
    """

    # Faust sets the level of its own loggers, and this name puts ours among them.
    logger = logging.getLogger(Consumer.__module__ + ".bundling")

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.waiting = Counter[str]()  # By topic.

    async def _getmany(self, active_partitions: set[Any], timeout: float) -> dict[Any, list[Any]]:
        wanted = {tp for tp in active_partitions if self.waiting[tp.topic] < MAX_WAITING}
        if not wanted:  # aiokafka would take an empty set to mean every partition.
            await asyncio.sleep(PAUSE)
            return {}
        fetched = await super()._getmany(wanted, timeout if wanted == active_partitions else PAUSE)
        return {
            tp: [replace(records[-1], value=[Record.of(record) for record in records])]
            for tp, records in fetched.items()
            if records
        }

    def _new_offset(self, tp: Any) -> int | None:
        """Commit past the last acknowledged event.

        Faust itself would stop at the first offset that had no event of its own.
        """
        last = max(self._acked[tp], default=None)
        self._acked[tp].clear()
        self._acked_index[tp].clear()
        return None if last is None else last + 1

    async def _add_gap(self, tp: Any, offset_from: int, offset_to: int) -> None:
        """Do nothing. Faust would remember each offset that had no event, for `_new_offset`."""


def bundle_records(app: faust.App) -> None:
    app.transport.Consumer = BundlingConsumer


def assigned_partitions(app: faust.App, topic: str) -> list[int] | None:
    """This worker's partitions of a topic, or None while Kafka is assigning them."""
    if not app.flow_control.is_active():
        return None
    return sorted(tp.partition for tp in app.consumer.assignment() if tp.topic == topic)


def raise_if_crashed(app: faust.App) -> None:
    if app.crash_reason:
        raise app.crash_reason
