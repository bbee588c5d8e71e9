"""A million posts through Kafka, two workers and Redis, with expiry on. Does anything grow or slow?

PHEME is played ten times under new ids. All of it is on Kafka at the start, as the worst backlog.
The encoders are cut to one layer to save half an hour, so the scores mean nothing.

python -m benchmarks.soak PATH
"""

import json
import os
import re
import shutil
import sys
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.results import save
from replay.player import Player
from replay.readers import read
from stream.cluster import open_cluster
from stream.messages import Post
from stream.settings import Settings
from tests.servers import Servers, background, wait_for
from ttt_core.files import CARD, SHIPPED

ROUNDS = 10


def rounds(posts: list[Any]) -> Iterator[Post]:
    for n in range(ROUNDS):
        for post in posts:
            names = {
                f: f"{n}{getattr(post, f)}" for f in ("id", "thread_id", "parent_id", "author_id")
            }
            yield post.model_copy(
                update={**names, "created_at": post.created_at + timedelta(365 * n)}
            )


def megabytes(pid: int) -> int:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) // 1024


def shallow_model(folder: Path) -> Path:
    card = json.loads((shutil.copytree(SHIPPED, folder) / CARD).read_text())
    for encoder in card["reader"]["source_encoders"]:
        encoder["layers"] = 1
    (folder / CARD).write_text(json.dumps(card))
    return folder


def main(data: Path) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    posts, figures = list(read(data)), []
    with TemporaryDirectory() as name, Servers(folder := Path(name)) as servers:
        settings = Settings(
            broker=servers.broker, redis=servers.redis, model=shallow_model(folder / "model")
        )
        with open_cluster(settings) as cluster:
            for batch in Player(rounds(posts)):
                cluster.broker.send(batch)
            logs = [folder / "one.log", folder / "two.log"]
            with (
                background(settings, logs[0], "worker") as one,
                background(settings, logs[1], "worker") as two,
            ):
                wait_for(lambda: all("detector: working on" in log.read_text() for log in logs))
                done = 0
                for n in range(1, ROUNDS + 1):
                    began, start, samples = time.monotonic(), done, []
                    while done < n * len(posts):
                        time.sleep(0.5)
                        assert one.poll() is two.poll() is None, [log.read_text() for log in logs]
                        shards = (f"detector:{p}" for p in range(settings.partitions))
                        done = sum(cluster.store(shard).checkpoint().offset for shard in shards)
                        redis: Any = cluster.client.info("memory")
                        samples.append(
                            (
                                max(megabytes(one.pid), megabytes(two.pid)),
                                redis["used_memory"] >> 20,
                            )
                        )
                    figures.append(
                        {
                            "posts": done,
                            "posts_per_second": round((done - start) / (time.monotonic() - began)),
                            "alerter_lag": cluster.lag("alerter", cluster.broker.scores),
                            "worker_peak_mb": max(worker for worker, _ in samples),
                            "redis_peak_mb": max(redis for _, redis in samples),
                        }
                    )
                    print(figures[-1], flush=True)
    save("soak", {"rounds": figures})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
