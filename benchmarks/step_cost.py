"""Does a step cost more at the end of a thread of 10,000 replies than at its start?

python -m benchmarks.step_cost
"""

import time
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import redis

from benchmarks.results import save
from stream.embedded import Pipeline
from stream.messages import Post
from stream.settings import Settings
from stream.stores.redis_store import RedisStore
from tests.servers import Servers
from tests.threads import WORDS, post
from ttt_cli.wiring import build_stages

REPLIES = 10_000
SAMPLE = 50  # steps at each end


def thread(shape: str) -> list[Post]:
    dice = Random(0)
    ids = [f"{shape}-{n:05}" for n in range(REPLIES + 1)]
    parent = {"star": lambda n: 0, "chain": lambda n: n - 1, "random": dice.randrange}[shape]
    return [
        post(id, ids[0], ids[parent(n)] if n else None, text=" ".join(dice.choices(WORDS, k=15)))
        for n, id in enumerate(ids)
    ]


def measure(pipeline: Pipeline, client: redis.Redis, posts: list[Post], k: int) -> dict[str, Any]:
    def traffic() -> int:
        stats: Any = client.info("stats")
        return int(stats["total_net_input_bytes"] + stats["total_net_output_bytes"])

    probing = -traffic() + traffic()  # what asking itself costs
    pipeline.process(posts[:k])  # the source's strong reader would flatter the first steps
    times, sizes = [], []
    for start in range(k, len(posts) - k + 1, k):
        before, began = traffic(), time.perf_counter()
        pipeline.process(posts[start : start + k])
        times.append(1000 * (time.perf_counter() - began))
        sizes.append(traffic() - before - probing)
    figures = {}
    for unit, values in {"ms": times, "redis_bytes": sizes}.items():
        first, last = median(values[:SAMPLE]), median(values[-SAMPLE:])
        figures[unit] = {"first": round(first, 2), "last": round(last, 2)}
        figures[unit]["ratio"] = round(last / first, 2)
    return figures


def main() -> None:
    detector, alerter = build_stages(Settings())
    with TemporaryDirectory() as folder, Servers(folder, "redis") as servers:
        client = redis.Redis.from_url(servers.redis)
        pipeline = Pipeline(detector, alerter, RedisStore(client, "bench"))
        shapes = ("star", "chain", "random")
        figures = {s: measure(pipeline, client, thread(s), detector.model.k) for s in shapes}
    save("step_cost", figures)


if __name__ == "__main__":
    main()
