"""All of PHEME three ways: embedded; through Kafka, two workers and Redis; and from scratch.

It fails unless the three agree on every score.

python -m benchmarks.end_to_end PATH
"""

import json
import os
import resource
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import redis

from benchmarks.results import save
from replay.readers import read
from replay.trees import trees
from stream.kafka.broker import Broker
from stream.settings import Settings
from tests.servers import Servers, background, is_consumed, messages_of, ttt, variables, wait_for
from tests.threads import TOLERANCE, assert_same
from ttt_core.files import load_model

KEEP = 3e8  # Threads expire after this many seconds, so Redis holds every post at the end.
Outputs = list[dict[str, Any]]


def embedded(data: Path, posts: int) -> tuple[Outputs, dict[str, Any]]:
    began = time.monotonic()
    lines = ttt("replay", data, "--json").stdout.splitlines()
    seconds = time.monotonic() - began
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    figures = {"posts_per_second": round(posts / seconds), "peak_mb": peak // 1024}
    scores = (line for line in map(json.loads, lines) if line["type"] == "score")
    return [score | {"claim_id": None, "risk": None} for score in scores], figures


def through_kafka(data: Path, posts: int, folder: Path) -> tuple[Outputs, dict[str, Any]]:
    os.environ["OMP_NUM_THREADS"] = "1"
    with Servers(folder) as servers:
        settings = Settings(broker=servers.broker, redis=servers.redis, expire_after=KEEP)
        logs = [folder / "one.log", folder / "two.log"]
        with (
            closing(Broker(settings)) as broker,
            background(settings, logs[0], "worker"),
            background(settings, logs[1], "worker"),
        ):
            wait_for(lambda: all("detector: working on" in log.read_text() for log in logs))
            began = time.monotonic()
            ttt("replay", data, "--broker", settings.broker, env=variables(settings))
            wait_for(lambda: is_consumed(broker), seconds=1800, every=1)
            seconds = time.monotonic() - began
            outputs = messages_of(broker, broker.scores)
            memory: Any = redis.Redis.from_url(settings.redis).info("memory")
    return outputs, {
        "posts_per_second": round(posts / seconds),
        "redis_bytes_per_post": memory["used_memory"] // posts,
    }


def main(data: Path) -> None:
    threads = trees(read(data))
    posts = sum(len(tree.posts) for tree in threads)
    local, local_figures = embedded(data, posts)
    with TemporaryDirectory() as folder:
        remote, remote_figures = through_kafka(data, posts, Path(folder))
    assert_same(remote, local)

    model = load_model()
    afresh = {tree.id: model.score_from_scratch(tree) for tree in threads}
    scores = local + remote
    error = max(abs(s["probability"] - afresh[s["thread_id"]][s["posts"] - 1]) for s in scores)
    assert error < TOLERANCE, error
    finished = {s["thread_id"] for s in scores if s["posts"] == len(afresh[s["thread_id"]])}
    assert finished == afresh.keys()
    save(
        "end_to_end",
        {
            "model": model.version,
            "posts": posts,
            "threads_scored_to_their_end": len(finished),
            "scores": len({score["id"] for score in scores}),
            "largest_difference_from_scratch": float(f"{error:.1e}"),
            "embedded": local_figures,
            "two_workers": remote_figures,
        },
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
