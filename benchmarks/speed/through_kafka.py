"""One worker, Kafka, Redis and the producer, all on the same cores."""

import json
import time
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from threading import Thread
from types import SimpleNamespace
from typing import Any

import numpy as np

from benchmarks.speed.in_process import K, peak_megabytes
from benchmarks.timing import play, records_a_second, seconds, wait_until_applied
from stream.messages import Flush, Post
from stream.settings import Settings
from stream.worker.connections import Connections, open_connections
from tests.servers import background, wait_for

REPEATS = 2  # The posts are sent twice at half load, so that the p99 rests on thousands of windows.


def _renamed(posts: list[Post], prefix: str) -> list[Post]:
    names = ("id", "thread_id", "parent_id")
    return [
        p.model_copy(update={name: f"{prefix}{getattr(p, name)}" for name in names}) for p in posts
    ]


def _latencies(connections: Connections, posts: list[Post], rate: float) -> list[float]:
    """Milliseconds from producing each post that closes a window to consuming its risk."""
    sizes = Counter[str]()
    sent: dict[str, float] = {}
    got: dict[str, float] = {}

    def consume(records: Any) -> None:
        for record in records:
            score = json.loads(record.value)
            got[score["id"]] = time.perf_counter()
            if score["thread_id"] == "end":
                return

    with connections.broker.follow([connections.broker.risks], from_start=False) as records:
        (consumer := Thread(target=consume, args=[records])).start()
        began, done = time.perf_counter(), 0
        while done < len(posts):
            time.sleep(0.02)
            due = posts[done : int((time.perf_counter() - began) * rate)]
            for post in due:
                sizes[post.thread_id] += 1
                if sizes[post.thread_id] % K == 0:
                    sent[f"{post.thread_id}/0/{sizes[post.thread_id]}"] = time.perf_counter()
            connections.broker.send(
                post.model_copy(update={"created_at": datetime.now(UTC)}) for post in due
            )
            done += len(due)
        wait_until_applied(connections)
        connections.broker.send(
            [Post(id="end", thread_id="end", created_at=datetime.now(UTC), text="")]
        )
        consumer.join()
    return [1000 * (got[name] - at) for name, at in sent.items()]


def _redis_bytes(connections: Connections) -> int:
    memory: Any = connections.redis.info("memory")
    return memory["used_memory"]


def measure_worker(
    settings: Settings, posts: list[Post], warm_up: list[Post], log: Path
) -> dict[str, Any]:
    with open_connections(settings) as connections, background(settings, log, "worker") as worker:
        wait_for(lambda: "alerter: working on" in log.read_text())
        play(connections, warm_up)
        rate = len(posts) / seconds(play, connections, posts)
        live = [post for n in range(REPEATS) for post in _renamed(posts, f"live{n}")]
        before = _redis_bytes(connections)
        latencies = _latencies(connections, live, rate / 2)
        connections.broker.send([Flush()])  # Then every post has its state in Redis.
        wait_until_applied(connections)
        return {
            "posts_per_second": round(rate),
            "median_ms_at_half_load": round(np.median(latencies)),
            "p99_ms_at_half_load": round(np.percentile(latencies, 99)),
            "peak_mb": peak_megabytes(worker.pid),
            "redis_bytes_per_post": (_redis_bytes(connections) - before) // len(live),
        }


def measure_idle_faust(settings: Settings, posts: list[Post]) -> dict[str, Any]:
    """Time our agent with a stage that does nothing, on a backlog of four copies of the posts."""
    with open_connections(settings) as connections:
        connections.broker.send(posts * 4)
        nothing: Any = SimpleNamespace(name="idle", topic=connections.broker.posts)
        nothing.process = lambda batches, _: {partition: [] for partition in batches}
        nothing.expect = nothing.ticks = nothing.is_rescanning = lambda *_: []
        return {"posts_per_second": round(records_a_second(nothing, connections))}
