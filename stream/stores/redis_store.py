"""The store that lives in Redis: a hash for each table, a sorted set for each index."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, cast

import redis
from msgspec import msgpack
from redis.backoff import NoBackoff
from redis.retry import Retry

from stream.stores.store import Changes, Checkpoint, Conflict, Key, Outgoing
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

    def table(self, name: str) -> dict[str, bytes]:
        found: Any = self._client.hgetall(self._prefix + name)
        return {field.decode(): value for field, value in found.items()}

    def ranked(
        self,
        index: str,
        up_to: float = math.inf,
        *,
        skip: int = 0,
        count: int = -1,
        descending: bool = False,
    ) -> dict[str, float]:
        key, page = self._prefix + index, (skip, count)
        found: Any = (
            self._client.zrevrangebyscore(key, up_to, -math.inf, *page, withscores=True)
            if descending
            else self._client.zrangebyscore(key, -math.inf, up_to, *page, withscores=True)
        )
        return {member.decode(): rank for member, rank in found}

    def size(self, index: str) -> int:
        return self._client.zcard(self._prefix + index)

    def checkpoint(self) -> Checkpoint:
        stored: Any = self._client.hmget(self._checkpoint_key, ["position", "outbox"])
        if stored[0] is None:
            return Checkpoint()
        topic_id, offset, serial = stored[0].decode().split("@")
        outbox = msgpack.decode(stored[1], type=list[Outgoing])
        return Checkpoint(topic_id, int(offset), int(serial), outbox)

    def commit(self, changes: Changes, before: Checkpoint, after: Checkpoint) -> None:
        with self._client.pipeline() as pipeline:
            pipeline.watch(self._checkpoint_key)
            stored: Any = pipeline.hget(self._checkpoint_key, "position")
            if (stored.decode() if stored else Checkpoint().position) != before.position:
                raise Conflict(self.shard)
            pipeline.multi()
            for name, (kept, removed) in self._by_key(changes.fields).items():
                if removed:
                    pipeline.hdel(name, *removed)
                if kept:
                    pipeline.hset(name, mapping=kept)
            for name, (kept, removed) in self._by_key(changes.ranks).items():
                if removed:
                    pipeline.zrem(name, *removed)
                if kept:
                    pipeline.zadd(name, kept)
            pipeline.hset(
                self._checkpoint_key,
                mapping={"position": after.position, "outbox": msgpack.encode(after.outbox)},
            )
            try:
                pipeline.execute()
            except redis.WatchError:
                raise Conflict(self.shard) from None

    def _by_key(self, writes: Mapping[Key, object]) -> dict[str, tuple[dict[Any, Any], list[str]]]:
        """For each Redis key, what to set and what to remove."""
        grouped: dict[str, tuple[dict[Any, Any], list[str]]] = defaultdict(lambda: ({}, []))
        for (name, member), value in writes.items():
            kept, removed = grouped[self._prefix + name]
            if value is None:
                removed.append(member)
            else:
                kept[member] = value
        return grouped
