"""The store that lives in Redis: a hash for each table, a sorted set for each index."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, cast

import redis
from msgspec import msgpack
from redis.backoff import NoBackoff
from redis.retry import Retry

from stream.stores.store import (
    NONE,
    Changes,
    Checkpoint,
    Checkpoints,
    Conflict,
    Key,
    Outgoing,
    has_moved,
)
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
    def __init__(self, client: redis.Redis, namespace: str) -> None:
        self._client = client
        self._prefix = f"{namespace}:"

    def read(self, keys: Sequence[Key]) -> list[bytes | None]:
        tables: defaultdict[str, list[str]] = defaultdict(list)
        for table, name in keys:
            tables[table].append(name)
        pipeline = self._client.pipeline(transaction=False)
        for table, names in tables.items():
            pipeline.hmget(self._prefix + table, names)
        answers = dict(zip(tables, map(iter, pipeline.execute()), strict=True))
        return [next(answers[table]) for table, _ in keys]

    def tables(self, names: Sequence[str]) -> list[dict[str, bytes]]:
        pipeline = self._client.pipeline(transaction=False)
        for name in names:
            pipeline.hgetall(self._prefix + name)
        return [{f.decode(): value for f, value in found.items()} for found in pipeline.execute()]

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

    def checkpoints(self, shards: Collection[str]) -> dict[str, Checkpoint]:
        stored = iter(self.read([key for shard in shards for key in _checkpoint_keys(shard)]))
        return {shard: _checkpoint(next(stored), next(stored)) for shard in shards}

    def commit(
        self, changes: Changes, before: Checkpoints = NONE, after: Checkpoints = NONE
    ) -> None:
        fields = dict(changes.fields)
        for shard, checkpoint in after.items():
            position, outbox = _checkpoint_keys(shard)
            fields[position] = checkpoint.position.encode()
            fields[outbox] = msgpack.encode(checkpoint.outbox)
        with self._client.pipeline() as pipeline:
            if before:
                positions = [_checkpoint_keys(shard)[0] for shard in before]
                pipeline.watch(*(self._prefix + table for table, _ in positions))
                now = dict(zip(before, map(_checkpoint, self.read(positions)), strict=True))
                if has_moved(before, now):
                    raise Conflict(*before)
            pipeline.multi()
            for name, (kept, removed) in self._by_key(fields).items():
                if removed:
                    pipeline.hdel(name, *removed)
                if kept:
                    pipeline.hset(name, mapping=kept)
            for name, (kept, removed) in self._by_key(changes.ranks).items():
                if removed:
                    pipeline.zrem(name, *removed)
                if kept:
                    pipeline.zadd(name, kept)
            try:
                pipeline.execute()
            except redis.WatchError:
                raise Conflict(*before) from None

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


def _checkpoint_keys(shard: str) -> tuple[Key, Key]:
    return (f"checkpoint:{shard}", "position"), (f"checkpoint:{shard}", "outbox")


def _checkpoint(position: bytes | None, outbox: bytes | None = None) -> Checkpoint:
    if position is None:
        return Checkpoint()
    topic_id, offset, serial = position.decode().split("@")
    messages = msgpack.decode(outbox, type=list[Outgoing]) if outbox else []
    return Checkpoint(topic_id, int(offset), int(serial), messages)
