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
from stream.alerter import Alerter
from stream.cluster import open_cluster
from stream.detector import Detector
from stream.messages import Content, Finding, Post
from stream.settings import Settings
from stream.stores.local_store import LocalStore
from stream.stores.transaction import Transaction
from stream.worker.stages import AlerterStage
from tests.servers import Servers
from ttt_cli.wiring import build_stages


def findings_of(posts: Iterable[Content], detector: Detector) -> Iterator[Finding]:
    store = LocalStore()
    for batch in Player(posts, read_ahead=detector.read_ahead):
        yield from detector.process(batch, transaction := Transaction(store))
        transaction.commit()


def posts_a_second(
    settings: Settings, posts: list[Content], detector: Detector, alerter: Alerter
) -> int:
    with open_cluster(settings) as cluster:
        broker, findings = cluster.broker, findings_of(posts, detector)
        sent = broker.publish(broker.scores.keyed(f.thread_id, f) for f in findings)
        return round(records_a_second(AlerterStage(alerter, broker), cluster) * len(posts) / sent)


def main(data: Path) -> None:
    stages = build_stages(Settings(), quiet=True)
    inputs: dict[str, list[Content]] = {"PHEME": list(read(data))}
    for count in (5000, 50_000):  # each looks for its claim, and with so few words all look alike
        inputs[f"{count:,} sources"] = [Post(**row) for row in traffic(count, 1, 20)]
    figures = {}
    with TemporaryDirectory() as folder, Servers(folder) as servers:
        for n, (name, posts) in enumerate(inputs.items()):
            settings = Settings(broker=servers.broker, redis=servers.redis, namespace=f"n{n}")
            figures[f"posts a second, {name}"] = posts_a_second(settings, posts, *stages)
    save("alerter", figures)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
