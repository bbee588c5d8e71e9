"""Puts a worker process together: both stages, the senders, and the health endpoints."""

import socket
from contextlib import ExitStack
from functools import partial
from threading import Event

from stream.alerter.alerter import Alerter
from stream.detector.detector import Detector
from stream.retry import retry_until_done
from stream.sinks.sender_threads import SenderThreads
from stream.web.health import health_app
from stream.web.server import serving
from stream.worker.agent import Worker
from stream.worker.alerter_stage import AlerterStage
from stream.worker.connections import Connections
from stream.worker.detector_stage import DetectorStage
from stream.worker.partitions import Partitions


def run_worker(
    connections: Connections, detector: Detector, alerter: Alerter, listener: socket.socket | None
) -> None:
    """Work until SIGINT or SIGTERM. With a `listener`, answer health checks on it."""
    broker, store = connections.broker, connections.store
    stages = DetectorStage(detector, broker), AlerterStage(alerter, broker)
    worker = Worker(stages, broker, store)

    def check() -> str | None:
        connections.update_gauges()
        return None if len(worker.owned) == len(stages) else "waiting for partitions"

    def runs_the_alerter() -> bool:
        return bool(worker.owned.get(AlerterStage.name))

    senders = SenderThreads(connections.settings, connections.decisions, store, runs_the_alerter)
    with detector.read_ahead, ExitStack() as held:
        if listener:
            held.enter_context(serving(health_app(check), listener))
        with senders.running():
            worker.run()


def rebuild_state(connections: Connections, detector: Detector, alerter: Alerter) -> None:
    """Apply every record on Kafka that Redis lacks. Workers may be running at the same time."""
    broker = connections.broker
    with detector.read_ahead:
        for stage in (DetectorStage(detector, broker), AlerterStage(alerter, broker)):
            ends = dict(enumerate(broker.ends(stage.topic)))
            partitions = Partitions(stage, connections.store, broker)
            retry_until_done(partial(partitions.catch_up, ends), Event())
