"""How fast the page's API answers with 50,000 threads in Redis, one of them of 50,000 replies.

python -m benchmarks.page
"""

from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import numpy as np

from benchmarks.results import save
from benchmarks.timing import seconds
from replay.player import Player
from stream.embedded import EmbeddedStages
from stream.settings import Settings
from stream.worker.connections import open_connections
from tests.servers import Servers, address_in, background
from tests.threads import WORDS, post
from ttt.cli.loading import load_stages

THREADS = REPLIES = 50_000
PATHS = {
    "list": "/api/threads",
    "last page of the list": f"/api/threads?offset={THREADS - 50}",
    "small thread": "/api/thread?id=t1",
    "thread of 50,000 replies": "/api/thread?id=t0",
}


def fill(settings: Settings) -> None:
    dice = Random(0)
    # There are only a few different texts, so that encoding them is quick.
    texts = [" ".join(dice.choices(WORDS, k=25)) for _ in range(50)]
    sources = [post(f"t{n}", f"t{n}", text=dice.choice(texts)) for n in range(THREADS)]
    replies = [post(f"r{n}", "t0", "t0", text=dice.choice(texts)) for n in range(REPLIES)]
    with open_connections(settings) as connections:
        pipeline = EmbeddedStages(*load_stages(settings), connections.store)
        with pipeline.detector.read_ahead:
            for batch in Player([*sources, *replies]):
                pipeline.process(batch)


def main() -> None:
    with TemporaryDirectory() as name, Servers(folder := Path(name)) as servers:
        settings = Settings(broker=servers.broker, redis=servers.redis)
        fill(settings)
        figures: dict[str, Any] = {}
        with (
            background(settings, folder / "log", "serve", "--port", 0),
            httpx.Client(base_url=address_in(folder / "log"), timeout=60) as client,
        ):

            def fetch(path: str) -> None:
                client.get(path).raise_for_status()

            assert client.get("/api/threads").json()["total"] == THREADS
            for title, path in PATHS.items():
                times = [1000 * seconds(fetch, path) for _ in range(50)]
                figures[title] = {
                    "median_ms": round(np.median(times), 1),
                    "worst_ms": round(max(times), 1),
                }
            figures["seconds to export as CSV"] = round(
                seconds(fetch, "/api/export/threads.csv"), 1
            )
    save("page", figures)


if __name__ == "__main__":
    main()
