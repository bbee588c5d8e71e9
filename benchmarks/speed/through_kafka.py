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
from stream.cluster import Cluster, open_cluster
from stream.messages import Flush, Post
from stream.settings import Settings
from tests.servers import background, wait_for

REPEATS = 2  # of the posts at half load, so that a p99 has some thousands of windows behind it


def _renamed(posts: list[Post], prefix: str) -> list[Post]:
    names = ("id", "thread_id", "parent_id")
    return [
        p.model_copy(update={name: f"{prefix}{getattr(p, name)}" for name in names}) for p in posts
    ]


def _latencies(cluster: Cluster, posts: list[Post], rate: float) -> list[float]:
    """From producing a post that closes a window to consuming its score, risk and all."""
    sizes = Counter[str]()
    sent: dict[str, float] = {}
    got: dict[str, float] = {}

    def consume(records: Any) -> None:
        for record in records:
            score = json.loads(record.value)
            got[score["id"]] = time.perf_counter()
            if score["thread_id"] == "end":
                return

    with cluster.broker.follow([cluster.broker.risks], from_start=False) as records:
        (consumer := Thread(target=consume, args=[records])).start()
        began, done = time.perf_counter(), 0
        while done < len(posts):
            time.sleep(0.02)
            due = posts[done : int((time.perf_counter() - began) * rate)]
            for post in due:
                sizes[post.thread_id] += 1
                if sizes[post.thread_id] % K == 0:
                    sent[f"{post.thread_id}/0/{sizes[post.thread_id]}"] = time.perf_counter()
            cluster.broker.send(
                post.model_copy(update={"created_at": datetime.now(UTC)}) for post in due
            )
            done += len(due)
        wait_until_applied(cluster)
        cluster.broker.send(
            [Post(id="end", thread_id="end", created_at=datetime.now(UTC), text="")]
        )
        consumer.join()
    return [1000 * (got[name] - at) for name, at in sent.items()]


def _redis_bytes(cluster: Cluster) -> int:
    memory: Any = cluster.client.info("memory")
    return memory["used_memory"]


def measure_worker(
    settings: Settings, posts: list[Post], warm_up: list[Post], log: Path
) -> dict[str, Any]:
    with open_cluster(settings) as cluster, background(settings, log, "worker") as worker:
        wait_for(lambda: "alerter: working on" in log.read_text())
        play(cluster, warm_up)
        rate = len(posts) / seconds(play, cluster, posts)
        live = [post for n in range(REPEATS) for post in _renamed(posts, f"live{n}")]
        before = _redis_bytes(cluster)
        latencies = _latencies(cluster, live, rate / 2)
        cluster.broker.send([Flush()])  # so that every post has its state
        wait_until_applied(cluster)
        return {
            "posts_per_second": round(rate),
            "median_ms_at_half_load": round(np.median(latencies)),
            "p99_ms_at_half_load": round(np.percentile(latencies, 99)),
            "peak_mb": peak_megabytes(worker.pid),
            "redis_bytes_per_post": (_redis_bytes(cluster) - before) // len(live),
        }


def measure_idle_faust(settings: Settings, posts: list[Post]) -> dict[str, Any]:
    """Our agent with a stage that does nothing, on a backlog of the posts four times over."""
    with open_cluster(settings) as cluster:
        cluster.broker.send(posts * 4)
        nothing: Any = SimpleNamespace(name="idle", topic=cluster.broker.posts)
        nothing.process = lambda batches, _: {partition: [] for partition in batches}
        nothing.read_ahead = nothing.keep_time = nothing.is_rescanning = lambda *_: []
        return {"posts_per_second": round(records_a_second(nothing, cluster))}
