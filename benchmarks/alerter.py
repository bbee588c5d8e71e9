"""The Alerter alone on Kafka, Faust and Redis. It is one writer, so it caps a namespace.

python -m benchmarks.alerter PATH
"""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import traffic
from benchmarks.results import save
from benchmarks.timing import records_a_second
from replay.player import Player
from replay.readers import read
from stream.alerter.alerter import Alerter
from stream.detector.detector import Detector
from stream.messages import Content, Post, ThreadUpdate
from stream.settings import Settings
from stream.stores.sqlite_store import SqliteStore
from stream.stores.transaction import Transaction
from stream.worker.alerter_stage import AlerterStage
from stream.worker.connections import open_connections
from tests.servers import Servers
from ttt.cli.loading import load_stages


def updates_of(posts: Iterable[Content], detector: Detector) -> Iterator[ThreadUpdate]:
    store = SqliteStore()
    with detector.read_ahead:
        for batch in (player := Player(posts)):
            yield from detector.process(
                batch, transaction := Transaction(store), coming=player.coming
            )
            transaction.commit()


def posts_a_second(
    settings: Settings, posts: list[Content], detector: Detector, alerter: Alerter
) -> int:
    with open_connections(settings) as connections:
        broker, updates = connections.broker, updates_of(posts, detector)
        sent = broker.publish(broker.scores.keyed(f.thread_id, f) for f in updates)
        return round(
            records_a_second(AlerterStage(alerter, broker), connections) * len(posts) / sent
        )


def main(data: Path) -> None:
    stages = load_stages(Settings(), quiet=True)
    inputs: dict[str, list[Content]] = {"PHEME": list(read(data))}
    # Each source searches for its claim. Their vocabulary is small, so each has many candidates.
    for count in (5000, 50_000):
        inputs[f"{count:,} sources"] = [Post(**row) for row in traffic(count, 1, 20)]
    figures = {}
    with TemporaryDirectory() as folder, Servers(folder) as servers:
        for n, (name, posts) in enumerate(inputs.items()):
            settings = Settings(broker=servers.broker, redis=servers.redis, namespace=f"n{n}")
            figures[f"posts a second, {name}"] = posts_a_second(settings, posts, *stages)
    save("alerter", figures)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
