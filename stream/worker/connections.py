"""Opens a process's connections to Kafka and Redis."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import redis

from stream.alerter.delivery_queue import DeliveryQueue
from stream.kafka.broker import Broker, open_broker
from stream.kafka.control_topic import KafkaDecisions, open_decisions
from stream.kafka.topics import Topic
from stream.metrics import LAG, UNDELIVERED
from stream.settings import Settings
from stream.stores.redis_store import RedisStore, connect
from stream.stores.store import shard_of
from stream.stores.transaction import Transaction


@dataclass
class Connections:
    """Kafka, Redis and people's decisions, as a worker, the page and ingest each need them."""

    settings: Settings
    broker: Broker
    decisions: KafkaDecisions
    redis: redis.Redis

    @property
    def store(self) -> RedisStore:
        return RedisStore(self.redis, self.settings.namespace)

    def lag(self, stage: str, topic: Topic) -> int:
        """How many of a topic's records no worker has applied yet."""
        ends = self.broker.ends(topic)
        applied = self.store.checkpoints([shard_of(stage, n) for n in range(len(ends))]).values()
        return max(0, sum(ends) - sum(c.offset for c in applied if c.topic_id == topic.id))

    def update_gauges(self) -> None:
        """Measure the whole deployment's backlogs. This fails if Kafka or Redis is unreachable."""
        for stage, topic in {"detector": self.broker.posts, "alerter": self.broker.scores}.items():
            LAG.labels(stage).set(self.lag(stage, topic))
        for sink in self.settings.sinks:
            UNDELIVERED.labels(sink).set(DeliveryQueue(sink, Transaction(self.store)).size())


@contextmanager
def open_connections(settings: Settings) -> Iterator[Connections]:
    with (
        connect(settings.redis, settings.namespace) as client,
        open_broker(settings) as broker,
        open_decisions(broker, settings) as decisions,
    ):
        yield Connections(settings, broker, decisions, client)
