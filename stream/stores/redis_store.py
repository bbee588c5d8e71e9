"""The store of the workers."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import starmap
from typing import Any, TypeVar, cast

import redis
from msgspec import msgpack
from redis.backoff import NoBackoff
from redis.retry import Retry

from stream.stores import schema
from stream.stores.store import (
    NO_CHECKPOINTS,
    Address,
    Changes,
    Checkpoint,
    Checkpoints,
    Conflict,
    Outgoing,
    has_moved,
)
from ttt_core.errors import TttError

T = TypeVar("T")


def connect(url: str, namespace: str) -> redis.Redis:
    """Connect to Redis, and check that this version of ttt can read the state that it holds."""
    try:
        # The worker retries whole batches, so the client need not retry commands.
        client = redis.Redis.from_url(
            url, socket_connect_timeout=3, socket_timeout=30, retry=Retry(NoBackoff(), 0)
        )
    except ValueError:
        raise TttError("The Redis address is not a URL. Write it as redis://HOST:PORT/0.") from None
    version_key = f"{namespace}:{schema.FORMAT_VERSION_KEY}"
    try:
        client.set(version_key, schema.FORMAT_VERSION, nx=True)
        version = int(cast(bytes, client.get(version_key)))
    except redis.RedisError as error:
        raise TttError(
            f"Cannot use Redis: {str(error).rstrip('.')}. "
            "Start it (deploy/servers.sh start) or name another with --redis."
        ) from None
    if version > schema.FORMAT_VERSION:
        raise TttError(f"Redis holds state in format {version}, from a newer ttt. Upgrade ttt.")
    return client


class RedisStore:
    """A `Store` in Redis. An index is a sorted set, and every key begins with the namespace."""

    def __init__(self, client: redis.Redis, namespace: str) -> None:
        self._client = client
        self._prefix = f"{namespace}:"

    def read(self, addresses: Sequence[Address]) -> list[bytes | None]:
        fields_by_hash: defaultdict[str, list[str]] = defaultdict(list)
        for name, field in addresses:
            fields_by_hash[name].append(field)
        pipeline = self._client.pipeline(transaction=False)
        for name, fields in fields_by_hash.items():
            pipeline.hmget(self._prefix + name, fields)
        answers = dict(zip(fields_by_hash, map(iter, pipeline.execute()), strict=True))
        return [next(answers[name]) for name, _ in addresses]

    def hashes(self, names: Sequence[str]) -> list[dict[str, bytes]]:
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

    def ranked_many(self, limits: Mapping[str, float], count: int = -1) -> list[dict[str, float]]:
        pipeline = self._client.pipeline(transaction=False)
        for index, up_to in limits.items():
            pipeline.zrangebyscore(self._prefix + index, -math.inf, up_to, 0, count, True)
        return list(map(_decoded, pipeline.execute()))

    def size(self, index: str) -> int:
        return self._client.zcard(self._prefix + index)

    def checkpoints(self, shards: Collection[str]) -> dict[str, Checkpoint]:
        hashes = self.hashes([schema.checkpoint_key(shard) for shard in shards])
        return dict(zip(shards, map(_checkpoint, hashes), strict=True))

    def commit(
        self,
        changes: Changes,
        before: Checkpoints = NO_CHECKPOINTS,
        after: Checkpoints = NO_CHECKPOINTS,
    ) -> None:
        fields = dict(changes.fields)
        with self._client.pipeline() as pipeline:
            if before:
                pipeline.watch(*(self._prefix + schema.checkpoint_key(shard) for shard in before))
                if has_moved(before, now := self.checkpoints(before)):
                    raise Conflict(*before)
                # If Redis lost its last writes, an outbox that was already emptied may be back.
                fields |= {_outbox_address(s, now[s]): None for s in before if now[s].outbox}
            for shard, checkpoint in after.items():
                fields[schema.checkpoint_key(shard), schema.POSITION] = checkpoint.position.encode()
                if checkpoint.outbox:
                    fields[_outbox_address(shard, checkpoint)] = msgpack.encode(checkpoint.outbox)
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
        self.commit(Changes(dict.fromkeys(starmap(_outbox_address, checkpoints.items()))))

    def _by_key(
        self, writes: Mapping[Address, object]
    ) -> dict[str, tuple[dict[Any, Any], list[str]]]:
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


def _outbox_address(shard: str, checkpoint: Checkpoint) -> Address:
    """The field is named by the position, so a slow worker cannot empty a newer outbox."""
    return schema.checkpoint_key(shard), checkpoint.position


def _checkpoint(fields: Mapping[str, bytes]) -> Checkpoint:
    if not (position := fields.get(schema.POSITION, b"").decode()):
        return Checkpoint()
    topic_id, offset, serial = position.split("@")
    outbox = msgpack.decode(fields[position], type=list[Outgoing]) if position in fields else []
    return Checkpoint(topic_id, int(offset), int(serial), outbox)
