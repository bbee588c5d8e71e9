"""Ways to time a job, a running worker, and one stage of a worker."""

import os
import signal
import time
from collections.abc import Iterable
from typing import Any
from unittest.mock import patch

from replay.player import Player
from stream.messages import Post
from stream.worker.agent import Worker
from stream.worker.connections import Connections
from stream.worker.stage import Batches, Outboxes, Stage
from tests.servers import wait_for


def seconds(job: Any, *arguments: Any) -> float:
    began = time.perf_counter()
    job(*arguments)
    return time.perf_counter() - began


def wait_until_applied(connections: Connections) -> None:
    topics = {"detector": connections.broker.posts, "alerter": connections.broker.scores}
    wait_for(lambda: not any(connections.lag(*stage) for stage in topics.items()), 600, 0.1)


def play(connections: Connections, posts: Iterable[Post]) -> None:
    for batch in Player(posts):
        connections.broker.send(batch)
    wait_until_applied(connections)


def records_a_second(stage: Stage, connections: Connections) -> float:
    """Run a stage in this process over its backlog. The clock starts after its first batch."""
    backlog, process = sum(connections.broker.ends(stage.topic)), stage.process
    done: list[tuple[float, int]] = []

    def noting(batches: Batches, transaction: Any) -> Outboxes:
        outboxes = process(batches, transaction)
        done.append((time.perf_counter(), sum(map(len, batches.values()))))
        if sum(count for _, count in done) == backlog:
            os.kill(os.getpid(), signal.SIGTERM)
        return outboxes

    with patch.object(stage, "process", noting):
        Worker([stage], connections.broker, connections.store).run()
    (began, first), (ended, _) = done[0], done[-1]
    return (backlog - first) / (ended - began)
