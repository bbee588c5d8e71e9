"""Does a step cost more at the end of a thread of 10,000 replies than at its start?

python -m benchmarks.step_cost
"""

from itertools import chain
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import redis

from benchmarks.results import save
from benchmarks.timing import seconds
from stream.embedded import EmbeddedStages
from stream.messages import Post
from stream.settings import Settings
from stream.stores.redis_store import RedisStore
from tests.servers import Servers
from tests.threads import WORDS, post
from ttt.cli.loading import load_stages

REPLIES = 10_000
SAMPLE = 50  # How many steps of each thread are timed.


def steps(shape: str, name: str, k: int) -> list[list[Post]]:
    dice = Random(0)
    ids = [f"{shape}-{name}-{n:05}" for n in range(REPLIES + 1)]
    parent = {"star": lambda n: 0, "chain": lambda n: n - 1, "random": dice.randrange}[shape]
    posts = [
        post(id, ids[0], ids[parent(n)] if n else None, text=" ".join(dice.choices(WORDS, k=15)))
        for n, id in enumerate(ids)
    ]
    return [posts[start : start + k] for start in range(0, len(posts) - k + 1, k)]


def measure(pipeline: EmbeddedStages, client: redis.Redis, shape: str, k: int) -> dict[str, Any]:
    def traffic() -> int:
        stats: Any = client.info("stats")
        return int(stats["total_net_input_bytes"] + stats["total_net_output_bytes"])

    young, old = steps(shape, "new", k), steps(shape, "old", k)
    # The new thread's first step is not timed either, because encoding its source is slow.
    for step in [*old[:-SAMPLE], young[0]]:
        pipeline.process(step)
    probing = -traffic() + traffic()  # The traffic that measuring itself causes.
    times, sizes = [], []
    # The two threads alternate, so that any drift in the machine's speed affects both.
    for step in chain(*zip(young[1 : SAMPLE + 1], old[-SAMPLE:], strict=True)):
        before = traffic()
        times.append(1000 * seconds(pipeline.process, step))
        sizes.append(traffic() - before - probing)
    figures = {}
    for unit, values in {"ms": times, "redis_bytes": sizes}.items():
        first, last = median(values[::2]), median(values[1::2])
        figures[unit] = {"first": round(first, 2), "last": round(last, 2)}
        figures[unit]["ratio"] = round(last / first, 2)
    return figures


def main() -> None:
    detector, alerter = load_stages(Settings())
    with TemporaryDirectory() as folder, Servers(folder, "redis") as servers, detector.read_ahead:
        client = redis.Redis.from_url(servers.redis)
        pipeline = EmbeddedStages(detector, alerter, RedisStore(client, "bench"))
        shapes = ("star", "chain", "random")
        figures = {s: measure(pipeline, client, s, detector.model.k) for s in shapes}
    save("step_cost", figures)


if __name__ == "__main__":
    main()
