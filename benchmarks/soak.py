"""A million posts through Kafka, two workers and Redis, with expiry on. Does anything grow or slow?

PHEME is played ten times under new ids. Each round is sent at full speed, so a backlog builds, and
is drained before the next, or the worker without the Alerter would run ahead and finish early.

python -m benchmarks.soak PATH
"""

import os
import re
import sys
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from subprocess import Popen
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.results import save
from replay.player import Player
from replay.readers import read
from stream.messages import Input, Post
from stream.settings import Settings
from stream.worker.connections import Connections, open_connections
from tests.servers import Servers, background, is_consumed, wait_for

ROUNDS = 10


def in_round(n: int, posts: list[Any]) -> Iterator[Post]:
    for post in posts:
        names = {f: f"{n}{getattr(post, f)}" for f in ("id", "thread_id", "parent_id", "author_id")}
        yield post.model_copy(update={**names, "created_at": post.created_at + timedelta(365 * n)})


def megabytes(pid: int) -> int:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) // 1024


def play_round(
    connections: Connections,
    batches: Iterator[list[Input]],
    posts: int,
    workers: list[Popen[bytes]],
) -> dict[str, int]:
    began, sent, samples = time.monotonic(), 0, []
    while (is_sending := sent < posts) or not is_consumed(connections.broker):
        if is_sending:
            connections.broker.send(batch := next(batches))
            sent += len(batch)
        else:
            time.sleep(0.5)
        assert all(worker.poll() is None for worker in workers)
        redis: Any = connections.redis.info("memory")
        samples.append((max(megabytes(w.pid) for w in workers), redis["used_memory"] >> 20))
    return {
        "posts": sent,
        "posts_per_second": round(sent / (time.monotonic() - began)),
        "worker_peak_mb": max(worker for worker, _ in samples),
        "redis_peak_mb": max(redis for _, redis in samples),
    }


def main(data: Path) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    posts, figures = list(read(data)), []
    batches = iter(Player(post for n in range(ROUNDS) for post in in_round(n, posts)))
    with TemporaryDirectory() as name, Servers(folder := Path(name)) as servers:
        settings = Settings(broker=servers.broker, redis=servers.redis)
        logs = [folder / "one.log", folder / "two.log"]
        with (
            open_connections(settings) as connections,
            background(settings, logs[0], "worker") as one,
            background(settings, logs[1], "worker") as two,
        ):
            wait_for(lambda: all("detector: working on" in log.read_text() for log in logs))
            for n in range(1, ROUNDS + 1):
                due = n * len(posts) - sum(done["posts"] for done in figures)
                figures.append(play_round(connections, batches, due, [one, two]))
                print(figures[-1], flush=True)
    save("soak", {"rounds": figures})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
