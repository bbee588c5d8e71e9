"""python -m benchmarks.speed PATH"""

import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.results import save
from benchmarks.speed.in_process import (
    bert_on_joined_text,
    embedded,
    embedded_in_full_precision,
    measure,
    paper_afresh,
    paper_keeping_state,
)
from benchmarks.speed.through_kafka import measure_idle_faust, measure_worker
from replay.readers import read
from stream.messages import Post
from stream.settings import Settings
from tests.servers import Servers

EVERY = 7  # A round takes every seventh thread, because the rivals would take an hour on all.
ROUNDS = 3  # Each has other threads. There are several because a machine's speed drifts.


def apart(job: Any, *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def one_round(posts: list[Post], warm_up: list[Post]) -> dict[str, dict[str, float]]:
    figures = {}

    def in_process(*systems: Any) -> None:
        figures.update({s.__name__: apart(measure, s, posts, warm_up) for s in systems})

    # Those whose ratios matter most run next to each other.
    in_process(paper_afresh, paper_keeping_state, embedded)
    with TemporaryDirectory() as name, Servers(folder := Path(name)) as servers:
        settings = Settings(broker=servers.broker, redis=servers.redis)
        figures["through_kafka"] = measure_worker(settings, posts, warm_up, folder / "log")
        idle = settings.model_copy(update={"namespace": "idle"})
        figures["idle_faust"] = apart(measure_idle_faust, idle, posts)
    in_process(embedded_in_full_precision)
    fewer = set(sorted({post.thread_id for post in posts})[::16])
    few = [post for post in posts if post.thread_id in fewer]
    figures["bert_on_joined_text"] = apart(measure, bert_on_joined_text, few, few[:8])
    ours = figures["embedded"]["posts_per_second"]
    for found in figures.values():
        found["embedded_over_it"] = round(ours / found["posts_per_second"], 2)
    return figures


def main(data: Path) -> None:
    recording = read(data)
    everything: list[Any] = list(recording)

    def sample(first: int, every: int) -> list[Post]:
        threads = set(list(recording.sources)[first::every])
        return [post for post in everything if post.thread_id in threads]

    warm_up, rounds = sample(EVERY - 1, 20 * EVERY), []
    for first in range(ROUNDS):
        rounds.append(one_round(sample(first, EVERY), warm_up))
        print(f"Round {first + 1} of {ROUNDS} is done.", file=sys.stderr)
    figures = {
        system: {name: summary([found[system][name] for found in rounds]) for name in names}
        for system, names in rounds[0].items()
    }
    save("speed", {"posts": [len(sample(n, EVERY)) for n in range(ROUNDS)], **figures})


def summary(values: list[float]) -> dict[str, Any]:
    return {"median": median(values), "rounds": values}


if __name__ == "__main__":
    main(Path(sys.argv[1]))
