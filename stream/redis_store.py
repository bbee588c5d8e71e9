"""The store that lives in Redis: a hash for each table, a sorted set for each clock."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, cast

import redis
from msgspec import msgpack
from redis.backoff import NoBackoff
from redis.client import Pipeline
from redis.retry import Retry

from stream.store import Changes, Checkpoint, Conflict, Key, Outgoing
from ttt_core.errors import TttError

FORMAT_VERSION = 1


def connect(url: str, namespace: str) -> redis.Redis:
    """A client for a Redis that answers, and whose state this version can read."""
    try:
        # The worker retries whole batches, so the client need not retry commands.
        client = redis.Redis.from_url(
            url, socket_connect_timeout=3, socket_timeout=30, retry=Retry(NoBackoff(), 0)
        )
    except ValueError:
        raise TttError("The Redis address is not a URL. Write it as redis://HOST:PORT/0.") from None
    try:
        client.set(f"{namespace}:format_version", FORMAT_VERSION, nx=True)
        version = int(cast(bytes, client.get(f"{namespace}:format_version")))
    except redis.RedisError as error:
        raise TttError(
            f"Cannot use Redis: {str(error).rstrip('.')}. "
            "Start it (deploy/servers.sh start) or name another with --redis."
        ) from None
    if version > FORMAT_VERSION:
        raise TttError(f"Redis holds state in format {version}, from a newer ttt. Upgrade ttt.")
    return client


class RedisStore:
    def __init__(self, client: redis.Redis, namespace: str, shard: str) -> None:
        self.shard = shard
        self._client = client
        self._prefix = f"{namespace}:"
        self._checkpoint_key = f"{namespace}:checkpoint:{shard}"

    def read(self, keys: Sequence[Key]) -> list[bytes | None]:
        tables: defaultdict[str, list[str]] = defaultdict(list)
        for table, name in keys:
            tables[table].append(name)
        pipeline = self._client.pipeline(transaction=False)
        for table, names in tables.items():
            pipeline.hmget(self._prefix + table, names)
        answers = dict(zip(tables, map(iter, pipeline.execute()), strict=True))
        return [next(answers[table]) for table, _ in keys]

    def due(self, clock: str, until: float) -> dict[str, float]:
        found: Any = self._client.zrangebyscore(self._clock(clock), "-inf", until, withscores=True)
        return {thread.decode(): due for thread, due in found}

    def checkpoint(self) -> Checkpoint:
        stored: Any = self._client.hmget(self._checkpoint_key, ["position", "outbox"])
        if stored[0] is None:
            return Checkpoint()
        topic_id, offset = stored[0].decode().split("@")
        return Checkpoint(topic_id, int(offset), msgpack.decode(stored[1], type=list[Outgoing]))

    def commit(self, changes: Changes, before: Checkpoint, after: Checkpoint) -> None:
        with self._client.pipeline() as pipeline:
            pipeline.watch(self._checkpoint_key)
            stored: Any = pipeline.hget(self._checkpoint_key, "position")
            if (stored.decode() if stored else Checkpoint().position) != before.position:
                raise Conflict(self.shard)
            pipeline.multi()
            self._queue_fields(pipeline, changes)
            self._queue_deadlines(pipeline, changes)
            pipeline.hset(
                self._checkpoint_key,
                mapping={"position": after.position, "outbox": msgpack.encode(after.outbox)},
            )
            try:
                pipeline.execute()
            except redis.WatchError:
                raise Conflict(self.shard) from None

    def _queue_fields(self, pipeline: Pipeline, changes: Changes) -> None:
        tables: defaultdict[str, dict[Any, bytes]] = defaultdict(dict)
        for (table, name), value in changes.fields.items():
            if value is None:
                pipeline.hdel(self._prefix + table, name)
            else:
                tables[table][name] = value
        for table, values in tables.items():
            pipeline.hset(self._prefix + table, mapping=values)

    def _queue_deadlines(self, pipeline: Pipeline, changes: Changes) -> None:
        for (clock, thread), due in changes.deadlines.items():
            if due is None:
                pipeline.zrem(self._clock(clock), thread)
            else:
                pipeline.zadd(self._clock(clock), {thread: due})

    def _clock(self, clock: str) -> str:
        return f"{self._prefix}deadlines:{self.shard}:{clock}"
