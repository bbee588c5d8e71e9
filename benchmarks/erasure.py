"""From typing `ttt erase` until a worker has erased, in a small thread and in a very large one.

python -m benchmarks.erasure
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import traffic
from benchmarks.results import save
from benchmarks.timing import play, seconds, wait_until_applied
from stream.detector.thread import Thread
from stream.messages import Flush, Post
from stream.settings import Settings
from stream.stores.transaction import Transaction
from stream.worker.connections import Connections, open_connections
from tests.servers import Servers, background, ttt, variables, wait_for

AUTHORS = 50


def measure(connections: Connections, count: int) -> dict[str, float]:
    def erase(*words: str) -> None:
        ttt("erase", *words, env=variables(connections.settings))
        wait_until_applied(connections)

    def score_again() -> None:
        connections.broker.send([Flush()])  # Otherwise the rebuild waits for its deadline.
        wait_until_applied(connections)

    def scored() -> int:
        return Thread("0", Transaction(connections.store)).head.read

    rows = enumerate(traffic(count, 0, 20))
    posts = [Post(**row, author_id=f"a{n % AUTHORS}") for n, row in rows]
    figures = {"to take in the thread": seconds(play, connections, posts)}
    figures["to erase a reply"] = seconds(erase, "--post", "1")
    figures["to erase an author of one post in 50"] = seconds(erase, "--author", "a2")
    figures["to score the rest again"] = seconds(score_again)
    assert scored() == count - 1 - count // AUTHORS
    figures["to erase the thread"] = seconds(erase, "--post", "0")
    assert scored() == 0
    return {name: round(taken, 1) for name, taken in figures.items()}


def with_a_worker(servers: Servers, count: int, log: Path) -> dict[str, float]:
    settings = Settings(broker=servers.broker, redis=servers.redis, namespace=f"n{count}")
    with open_connections(settings) as connections, background(settings, log, "worker"):
        wait_for(lambda: "alerter: working on" in log.read_text())
        return measure(connections, count)


def main() -> None:
    with TemporaryDirectory() as name, Servers(folder := Path(name)) as servers:
        figures = {
            f"seconds, {count:,} posts": with_a_worker(servers, count, folder / "log")
            for count in (100, 50_000)
        }
    save("erasure", figures)


if __name__ == "__main__":
    main()
