"""A process's connections to Kafka and Redis, and what they say of the whole deployment."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

import redis

from stream.broker import Broker, Topic
from stream.desk.kafka_desk import KafkaDesk
from stream.metrics import LAG, UNDELIVERED
from stream.settings import Settings
from stream.sinks.queue import order_of
from stream.stores.redis_store import RedisStore, connect
from stream.stores.store import shard_of


@dataclass
class Cluster:
    settings: Settings
    broker: Broker
    desk: KafkaDesk
    client: redis.Redis

    @property
    def store(self) -> RedisStore:
        return RedisStore(self.client, self.settings.namespace)

    def lag(self, stage: str, topic: Topic) -> int:
        ends = self.broker.ends(topic)
        applied = self.store.checkpoints([shard_of(stage, n) for n in range(len(ends))]).values()
        return max(0, sum(ends) - sum(c.offset for c in applied if c.topic_id == topic.id))

    def measure(self) -> None:
        """Bring the gauges up to date. It fails if Kafka or Redis is away."""
        for stage, topic in {"detector": self.broker.posts, "alerter": self.broker.scores}.items():
            LAG.labels(stage).set(self.lag(stage, topic))
        for sink in self.settings.sinks:
            UNDELIVERED.labels(sink).set(self.store.size(order_of(sink)))


@contextmanager
def open_desk(settings: Settings) -> Iterator[tuple[Broker, KafkaDesk]]:
    with ExitStack() as held:
        broker = held.enter_context(closing(Broker(settings)))
        held.enter_context(broker.explaining_failures())
        yield broker, held.enter_context(closing(KafkaDesk(broker, settings.built_in())))


@contextmanager
def open_cluster(settings: Settings) -> Iterator[Cluster]:
    with (
        connect(settings.redis, settings.namespace) as client,
        open_desk(settings) as (broker, desk),
    ):
        yield Cluster(settings, broker, desk, client)
