"""The store that lives in Redis: a hash for each table, a sorted set for each index."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import starmap
from typing import Any, TypeVar, cast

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
T = TypeVar("T")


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
        return [_decoded(found.items()) for found in pipeline.execute()]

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
        return _decoded(found)

    def due(self, horizons: Mapping[str, float], count: int = -1) -> list[dict[str, float]]:
        pipeline = self._client.pipeline(transaction=False)
        for index, up_to in horizons.items():
            pipeline.zrangebyscore(self._prefix + index, -math.inf, up_to, 0, count, True)
        return list(map(_decoded, pipeline.execute()))

    def size(self, index: str) -> int:
        return self._client.zcard(self._prefix + index)

    def checkpoints(self, shards: Collection[str]) -> dict[str, Checkpoint]:
        tables = self.tables([_position_key(shard)[0] for shard in shards])
        return dict(zip(shards, map(_checkpoint, tables), strict=True))

    def commit(
        self, changes: Changes, before: Checkpoints = NONE, after: Checkpoints = NONE
    ) -> None:
        fields = dict(changes.fields)
        with self._client.pipeline() as pipeline:
            if before:
                pipeline.watch(*(self._prefix + _position_key(shard)[0] for shard in before))
                if has_moved(before, now := self.checkpoints(before)):
                    raise Conflict(*before)
                # A Redis that lost its last writes may have an outbox back that was confirmed.
                fields |= {_outbox_key(s, now[s]): None for s in before if now[s].outbox}
            for shard, checkpoint in after.items():
                fields[_position_key(shard)] = checkpoint.position.encode()
                if checkpoint.outbox:
                    fields[_outbox_key(shard, checkpoint)] = msgpack.encode(checkpoint.outbox)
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

    def confirm(self, checkpoints: Checkpoints) -> None:
        self.commit(Changes(dict.fromkeys(starmap(_outbox_key, checkpoints.items()))))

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


def _decoded(pairs: Iterable[tuple[bytes, T]]) -> dict[str, T]:
    return {name.decode(): value for name, value in pairs}


def _position_key(shard: str) -> Key:
    return f"checkpoint:{shard}", "position"


def _outbox_key(shard: str, checkpoint: Checkpoint) -> Key:
    """Named by its position, so that a late worker can remove its own and no other."""
    return f"checkpoint:{shard}", checkpoint.position


def _checkpoint(table: Mapping[str, bytes]) -> Checkpoint:
    if not (position := table.get("position", b"").decode()):
        return Checkpoint()
    topic_id, offset, serial = position.split("@")
    outbox = msgpack.decode(table[position], type=list[Outgoing]) if position in table else []
    return Checkpoint(topic_id, int(offset), int(serial), outbox)
