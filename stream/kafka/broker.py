"""Kafka through kafka-python: creating topics, producing, and reading outside a group."""

import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import OffsetSpec
from kafka.errors import (
    CoordinatorLoadInProgressError,
    CoordinatorNotAvailableError,
    KafkaError,
    KafkaTimeoutError,
    NotCoordinatorError,
    TopicAlreadyExistsError,
)
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from stream.kafka.kafka_python_internals import forget_coordinators
from stream.kafka.security import security_options
from stream.kafka.topics import Record, Topic
from stream.messages import Input
from stream.settings import Settings
from stream.stores.store import Outgoing
from ttt_core.errors import TttError

READ_TIMEOUT = 30.0
DAY_MS = 86_400_000


class Broker:
    """A connection to Kafka. Making one creates any of ttt's topics that are missing."""

    def __init__(self, settings: Settings) -> None:
        self.servers = [server.strip() for server in settings.broker.split(",")]
        self.group = settings.namespace
        self.security = security_options(settings)
        self.options = {
            "bootstrap_servers": self.servers,
            "reconnect_backoff_max_ms": 1000,
            **self.security,
        }
        try:
            self._admin = KafkaAdminClient(**self.options, bootstrap_timeout_ms=3000)
        except (KafkaError, ValueError, OSError):
            raise TttError(
                f"Cannot reach Kafka at {settings.broker}. Start it (deploy/servers.sh start), "
                "name another with --broker HOST:PORT, or check the kafka_* settings."
            ) from None
        kept = {
            # A backlog must survive for a day, even if threads expire sooner.
            "retention.ms": max(int(settings.expire_after * 1000), DAY_MS),
            # Kafka deletes only closed segments, so old posts go only if segments close daily.
            "segment.ms": DAY_MS,
            "message.timestamp.type": "LogAppendTime",
        }
        with self.explaining_failures():
            self.posts = self._ensure("posts", settings.partitions, kept)
            self.scores = self._ensure("scores", 1, kept)  # One partition means only one Alerter.
            self.risks = self._ensure("risks", 1, kept)
            self.alerts = self._ensure("alerts", 1, kept)
            self.dead_letters = self._ensure("dead-letters", 1, kept)
            self.control = self._ensure("control", 1, {"cleanup.policy": "compact"})
            self._producer = KafkaProducer(
                **self.options, linger_ms=50, batch_size=2**18, metrics_enabled=False
            )

    def send(self, messages: Iterable[Input]) -> None:
        """Publish messages to the posts topic, each to the partitions that it belongs on."""
        self.publish(copy for message in messages for copy in self.posts.address(message))

    def publish(self, messages: Iterable[Outgoing]) -> int:
        """Return once Kafka has confirmed every message, and say how many there were."""
        receipts = [
            self._producer.send(m.topic, m.value, m.key, partition=m.partition) for m in messages
        ]
        if receipts:
            self._producer.flush()
        for receipt in receipts:
            receipt.get()
        return len(receipts)

    def committed(self, topic: Topic, partitions: Iterable[int]) -> dict[int, int]:
        """For each partition, an offset up to which the workers have acknowledged."""
        wanted = [TopicPartition(topic.name, partition) for partition in partitions]
        while_coordinator_moves = Retrying(
            retry=retry_if_exception_type((CoordinatorLoadInProgressError, NotCoordinatorError)),
            wait=wait_fixed(0.1),
            stop=stop_after_delay(READ_TIMEOUT),
            reraise=True,
        )
        found = while_coordinator_moves(self._group_offsets, wanted)
        return {p.partition: max(0, int(found[p].offset)) if p in found else 0 for p in wanted}

    def ends(self, topic: Topic) -> list[int]:
        """For each partition, the offset that its next message will get."""
        wanted = {TopicPartition(topic.name, p): OffsetSpec.LATEST for p in range(topic.partitions)}
        found = self._admin.list_partition_offsets(wanted, timeout_ms=5000)
        return [int(found[partition].offset) for partition in wanted]

    def poll(
        self, topic: Topic, partition: int, start: int
    ) -> Generator[tuple[list[Record], int], None, None]:
        """Yield batches without end, even empty ones, each with the next offset to be read."""
        wanted = TopicPartition(topic.name, partition)
        with self._consumer() as consumer:
            consumer.assign([wanted])
            consumer.seek(wanted, start)
            while True:
                records = consumer.poll(timeout_ms=200).get(wanted, [])
                yield list(map(Record.of, records)), consumer.position(wanted) or start

    def read(self, topic: Topic, partition: int, start: int, stop: int) -> Iterator[list[Record]]:
        """Whatever Kafka still has of the offsets from `start` up to `stop`."""
        if start >= stop:
            return
        give_up = time.monotonic() + READ_TIMEOUT
        with closing(self.poll(topic, partition, start)) as batches:
            for records, reached in batches:
                if records:
                    yield [record for record in records if record.offset < stop]
                    give_up = time.monotonic() + READ_TIMEOUT
                if reached >= stop:
                    return
                if time.monotonic() > give_up:
                    raise KafkaTimeoutError(f"no answer for {topic.name} partition {partition}")

    @contextmanager
    def follow(self, topics: Iterable[Topic], from_start: bool) -> Iterator[Iterator[Record]]:
        """An endless stream of the topics' messages. It misses none sent after entry."""
        wanted = [TopicPartition(t.name, p) for t in topics for p in range(t.partitions)]
        with self._consumer() as consumer:
            consumer.assign(wanted)
            offsets = consumer.beginning_offsets if from_start else consumer.end_offsets
            for partition, offset in offsets(wanted).items():
                consumer.seek(partition, offset)
            yield map(Record.of, consumer)

    @contextmanager
    def explaining_failures(self) -> Iterator[None]:
        """Turn a Kafka error inside the block into a message for the user."""
        try:
            yield
        except KafkaError as error:
            raise TttError(
                f"Kafka at {','.join(self.servers)} failed: {error}. Check the broker's log."
            ) from None

    def close(self) -> None:
        self._producer.close(timeout=5)
        self._admin.close()

    def _group_offsets(self, wanted: list[TopicPartition]) -> Any:
        try:
            return self._admin.list_group_offsets({self.group: wanted})[self.group]
        except CoordinatorNotAvailableError:  # A cluster has none until a group first uses it.
            return {}
        except KafkaError:
            forget_coordinators(self._admin)
            raise

    def _consumer(self) -> closing[KafkaConsumer]:
        return closing(
            KafkaConsumer(**self.options, enable_auto_commit=False, auto_offset_reset="earliest")
        )

    def _ensure(self, suffix: str, partitions: int, configs: dict[str, Any]) -> Topic:
        name = f"{self.group}.{suffix}"
        options = {"num_partitions": partitions, "configs": {k: str(v) for k, v in configs.items()}}
        if name not in self._admin.list_topics():
            with suppress(TopicAlreadyExistsError):  # Another process may be starting too.
                self._admin.create_topics({name: options})
            self._admin.wait_for_topics([name])
        [found] = self._admin.describe_topics([name])
        return Topic(name, str(found["topic_id"]), len(found["partitions"]))


@contextmanager
def open_broker(settings: Settings) -> Iterator[Broker]:
    with closing(Broker(settings)) as broker, broker.explaining_failures():
        yield broker
