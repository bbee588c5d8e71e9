"""python -m benchmarks.speed PATH"""

import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.results import save
from benchmarks.speed.in_process import SYSTEMS, bert_on_joined_text, measure
from benchmarks.speed.through_kafka import measure_idle_faust, measure_worker
from replay.readers import read
from stream.settings import Settings
from tests.servers import Servers

EVERY = 14  # of PHEME's threads, since the rivals would take an hour on them all


def apart(job: Any, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def main(data: Path) -> None:
    recording = read(data)
    everything: list[Any] = list(recording)
    threads, others = (
        set(list(recording.sources)[n::every]) for n, every in [(0, EVERY), (1, 400)]
    )
    warm_up = [post for post in everything if post.thread_id in others]
    posts = [post for post in everything if post.thread_id in threads]
    figures = {system.__name__: apart(measure, system, posts, warm_up) for system in SYSTEMS}
    fewer = set(sorted(threads)[::8])
    few = [post for post in posts if post.thread_id in fewer]
    figures["bert_on_joined_text"] = apart(measure, bert_on_joined_text, few, few[:8])
    with TemporaryDirectory() as name, Servers(folder := Path(name)) as servers:
        places = {"broker": servers.broker, "redis": servers.redis, "expire_after": 3e8}
        figures["idle_faust"] = apart(
            measure_idle_faust, Settings(namespace="idle", **places), posts
        )
        figures["through_kafka"] = measure_worker(
            Settings(**places), posts, everything[-2000:], folder / "log"
        )
    ours = figures["embedded"]["posts_per_second"]
    ratios = {name: round(ours / found["posts_per_second"], 1) for name, found in figures.items()}
    save(
        "speed", {"posts": len(posts), "threads": len(threads), **figures, "embedded_over": ratios}
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
