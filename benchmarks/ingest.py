"""How fast ingest takes PHEME's posts from a local Jetstream, under 100 subscriptions.

The connection is cut once and the process is killed once. It fails if a watched post is missing.

python -m benchmarks.ingest PATH
"""

import json
import sys
import time
from collections import Counter
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.results import save
from replay.readers import read
from stream.decisions.messages import Subscription
from stream.decisions.words import words_of
from stream.settings import Settings
from stream.stores import schema
from stream.stores.declarations import ONLY_ROW
from stream.stores.transaction import Transaction
from stream.worker.connections import open_connections
from tests.servers import Servers, background, records_of, wait_for
from tests.stand_ins import V2, Bluesky, uri

POSTS = 30_000  # In each of the two runs.


def main(data: Path) -> None:
    posts = list(islice(read(data), 2 * POSTS))
    sources = [post for post in posts if post.is_source]
    common = Counter(word for post in sources for word in words_of(post.text)).most_common(1100)
    with (
        TemporaryDirectory() as name,
        Servers(folder := Path(name)) as servers,
        Bluesky() as bluesky,
    ):
        places = {"jetstream": bluesky.jetstream(V2), "appview": bluesky.url, "backfill_rate": 0}
        settings = Settings(broker=servers.broker, redis=servers.redis, **places)
        with open_connections(settings) as connections:
            for n in range(100):
                words = [word for word, _ in common[100 + n :: 100]]
                connections.decisions.record(Subscription(name=f"s{n}", words=words))
            watched = {
                post.id
                for post in sources
                if connections.decisions.watchlist.matches(post.text, None)
            }
            topic = connections.broker.posts

            def emit(some: list) -> None:
                for post in some:
                    bluesky.post(
                        post.id, post.text, None if post.is_source else uri(post.thread_id)
                    )

            def is_through() -> bool:
                cursor = Transaction(connections.store).table(schema.CURSOR).get(ONLY_ROW)
                return cursor is not None and cursor.position.seq == len(bluesky.events)

            with background(settings, folder / "first", "ingest", "bluesky") as doomed:
                wait_for(lambda: bluesky.connections)
                began = time.monotonic()
                emit(posts[:POSTS])
                wait_for(is_through, every=0.05)
                rate = POSTS / (time.monotonic() - began)
                emit(posts[POSTS : POSTS * 3 // 2])
                bluesky.cut()
                wait_for(lambda: len(bluesky.connections) > 1)
                emit(posts[POSTS * 3 // 2 :])
                doomed.kill()
            with background(settings, folder / "second", "ingest", "bluesky"):
                wait_for(is_through)
            records = [
                r for p in range(topic.partitions) for r in records_of(connections.broker, topic, p)
            ]
    expected = {uri(post.id) for post in posts if post.thread_id in watched}
    assert {json.loads(record.value)["id"] for record in records} == expected
    save(
        "ingest",
        {"posts_per_second": round(rate), "share_watched": round(len(expected) / len(posts), 2)},
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
