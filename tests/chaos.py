"""Replays a PHEME event through two workers while things break, and compares with a calm run.

python -m tests.chaos SEED...
"""

import signal
import sys
import time
import uuid
from collections import Counter
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from threading import Event

from rich.console import Console
from rich.table import Table

from benchmarks.results import save
from replay.player import Player
from replay.readers import read
from stream.decisions.subscriptions import EVERYTHING
from stream.detector.thread import Thread
from stream.embedded import EmbeddedStages
from stream.messages import Post
from stream.retry import retry_until_done
from stream.settings import Settings
from stream.stores.store import Outgoing, shard_of
from stream.stores.transaction import Transaction
from stream.worker.connections import open_connections
from tests.servers import PHEME, Servers, background, messages_of, wait_for
from tests.threads import by_id, is_same, own_scores
from ttt.cli.loading import load_stages

MUST_BE_ZERO = (
    "posts lost",
    "posts counted twice",
    "scores lost",
    "scores wrong",
    "alerts lost",
    "alerts fired under another id",
    "bad events not set aside",
    "workers that crashed",
)
MOVED = "seconds until a killed worker's threads moved"


class Calm:
    def __init__(self, data, posts=None):
        recording = read(data)
        if data == PHEME:
            recording.keep_events(["germanwings"])
        self.messages = [message for batch in Player(islice(recording, posts)) for message in batch]
        detector, alerter = load_stages(Settings(), quiet=True)
        self.scores = own_scores(EmbeddedStages(detector, alerter).process(self.messages))
        self.default_threshold = alerter.default_threshold


def retrying(job):
    """The trial's own clients take a moment to find a server that it has restarted."""
    results = []
    retry_until_done(lambda: results.append(job()), Event())
    return results[0]


class Trial:
    def __init__(self, servers, folder, calm, seed):
        self.servers, self.folder, self.calm, self.dice = servers, folder, calm, Random(seed)
        namespace = f"chaos-{uuid.uuid4().hex[:8]}"
        self.settings = Settings(broker=servers.broker, redis=servers.redis, namespace=namespace)
        self.workers, self.logs, self.sent, self.bad_events = [], {}, 0, 0
        self.outcome = {"workers that crashed": 0}

    def run(self):
        faults = [self.kill, self.join_and_leave, self.freeze, self.repeat, self.send_bad_events]
        faults += [lambda: self.restart("redis"), lambda: self.restart("kafka")]
        self.dice.shuffle(faults)
        self.portion = len(self.calm.messages) // (2 * len(faults) + 1)
        with ExitStack() as self.held:
            self.connections = self.held.enter_context(open_connections(self.settings))
            self.broker = self.connections.broker
            self.start_workers(2)
            for fault in faults:
                self.send_more()
                time.sleep(self.dice.uniform(0, 0.25))  # to strike at any point of a batch
                fault()
            self.send(self.calm.messages[self.sent :])
            wait_for(self.is_drained, 300)
            self.outcome["workers that crashed"] += sum(w.poll() is not None for w in self.workers)
            return self.compare() | self.outcome

    def kill(self):
        self.workers.pop(self.dice.randrange(2)).kill()
        began, before = time.monotonic(), self.applied()
        self.send_more()
        ends = self.ends(self.broker.posts)
        wait_for(
            lambda: all(
                n > b or n == e for n, b, e in zip(self.applied(), before, ends, strict=True)
            )
        )
        self.outcome[MOVED] = round(time.monotonic() - began, 1)
        self.start_workers(1)

    def join_and_leave(self):
        self.start_workers(1)
        self.send_more()
        leaver = self.workers.pop(self.dice.randrange(3))
        leaver.terminate()
        self.outcome["workers that crashed"] += leaver.wait(120) != 0

    def freeze(self):
        frozen, other = self.dice.sample(self.workers, 2)
        frozen.send_signal(signal.SIGSTOP)
        try:
            self.send_more()
            wait_for(
                lambda: self.owned_by(other).startswith(str([*range(self.settings.partitions)]))
            )
        finally:
            frozen.send_signal(signal.SIGCONT)

    def restart(self, server):
        self.servers.run("stop", server)
        if server == "redis":
            self.send_more()
        self.servers.run("start", server)
        if server == "kafka":
            self.send_more()

    def repeat(self):
        self.send(self.calm.messages[: self.sent])
        self.send_more()

    def send_bad_events(self):
        huge = b'{"id": "x", "thread_id": "x", "created_at": 1, "text": "%s"}' % (b"x" * 900_000)
        values = [b"", b"[]", b"\xff\xfe", b'{"id": 1.5}', b"[" * 100_000, huge]
        topic = self.broker.posts
        self.broker.publish(Outgoing(topic.name, None, v, self.dice.randrange(8)) for v in values)
        self.bad_events += len(values)
        self.send_more()

    def start_workers(self, count):
        for _ in range(count):
            log = self.folder / f"{self.settings.namespace}-{len(self.logs)}.log"
            self.workers.append(self.held.enter_context(background(self.settings, log, "worker")))
            self.logs[self.workers[-1]] = log
        wait_for(lambda: all(map(self.owned_by, self.workers)))

    def owned_by(self, worker):
        _, found, latest = (
            self.logs[worker].read_text().rpartition("detector: working on partitions ")
        )
        return found and latest

    def send_more(self):
        self.send(self.calm.messages[self.sent : self.sent + self.portion])
        self.sent += self.portion

    def send(self, messages):
        retrying(lambda: self.broker.send(messages))

    def ends(self, topic):
        return retrying(lambda: self.broker.ends(topic))

    def checkpoints(self):
        shards = [shard_of("detector", n) for n in range(self.settings.partitions)]
        shards.append(shard_of("alerter", 0))
        return list(retrying(lambda: self.connections.store.checkpoints(shards)).values())

    def applied(self):
        return [checkpoint.offset for checkpoint in self.checkpoints()[:-1]]

    def is_drained(self):
        checkpoints = self.checkpoints()
        ends = self.ends(self.broker.posts) + self.ends(self.broker.scores)
        return all(
            c.offset == end and not c.outbox for c, end in zip(checkpoints, ends, strict=True)
        )

    def compare(self):
        posts = Counter((m.thread_id, m.id) for m in self.calm.messages if isinstance(m, Post))
        transaction = Transaction(self.connections.store)
        threads = (Thread(name, transaction) for name in {thread for thread, _ in posts})
        stored = Counter((thread.id, node.id) for thread in threads for _, node in thread.nodes())
        expected = by_id(self.calm.scores)
        topics = self.broker.scores, self.broker.risks, self.broker.alerts, self.broker.dead_letters
        scores, risks, alerts, letters = (messages_of(self.broker, topic) for topic in topics)

        # Risk depends on how partitions interleave, so alerts are held against the risks published.
        due, firing = Counter(), set()
        for score in by_id(risks).values():
            thread, risk = score["thread_id"], score["risk"]
            fire_at, clear_below = EVERYTHING.thresholds(
                self.calm.default_threshold(score["model"])
            )
            if risk < clear_below if thread in firing else risk >= fire_at:
                firing ^= {thread}
                due[thread, "firing" if thread in firing else "resolved"] += 1
        raised = Counter((alert["thread_id"], alert["state"]) for alert in by_id(alerts).values())
        return {
            "posts": len(posts),
            "scores": len(expected),
            "alerts": raised.total(),
            "messages repeated, with the same id": sum(
                len(m) - len(by_id(m)) for m in (scores, risks, alerts)
            ),
            "posts lost": (posts - stored).total(),
            "posts counted twice": (stored - posts).total(),
            "scores lost": len(expected.keys() - (by_id(scores).keys() & by_id(risks).keys())),
            "scores wrong": sum(not is_same(s, expected.get(s["id"])) for s in scores),
            "alerts lost": (due - raised).total(),
            "alerts fired under another id": (raised - due).total(),
            "bad events not set aside": self.bad_events - len(by_id(letters)),
        }


def main(seeds):
    calm = Calm(PHEME)
    with TemporaryDirectory() as folder, Servers(Path(folder)) as servers:
        outcomes = {f"seed {s}": Trial(servers, Path(folder), calm, s).run() for s in seeds}
    save("chaos", outcomes)
    table = Table("", *outcomes)
    for name in next(iter(outcomes.values())):
        table.add_row(name, *(f"{outcome[name]:,}" for outcome in outcomes.values()))
    Console().print(table)
    return any(o[MOVED] > 15 or any(o[name] for name in MUST_BE_ZERO) for o in outcomes.values())


if __name__ == "__main__":
    sys.exit(main([int(seed) for seed in sys.argv[1:]] or [0]))
