"""Faust as the worker drives it, on real Kafka, with stages that only count."""

import os
import signal
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from threading import Event, Thread
from types import SimpleNamespace

from stream.stores.store import Outgoing
from stream.worker.agent import BATCH, Worker
from stream.worker.connections import open_connections
from stream.worker.faust_app import MAX_FETCH
from stream.worker.faust_internals import MAX_WAITING
from tests.servers import is_consumed, wait_for

POSTS = 20_000


def work_with_posts_held_up(settings):
    """The sizes of each stage's batches. The posts' stage stands still until a score is through."""
    sizes, score_seen = defaultdict(list), Event()

    def stage(name, topic, act):
        def process(batches, transaction):
            sizes[name].append(sum(map(len, batches.values())))
            act()
            return {partition: [] for partition in batches}

        def nothing(*_):
            return []

        def expect(records):
            sizes[f"{name} ahead"].append(len(list(records)))

        idle = dict.fromkeys(["ticks", "is_rescanning"], nothing)
        return SimpleNamespace(name=name, topic=topic, process=process, expect=expect, **idle)

    def drive(broker):
        try:
            wait_for(lambda: sizes["posts"], 60)
            time.sleep(1)  # for the intake to take all that it will
            broker.publish([Outgoing(broker.scores.name, None, b"{}")])
            wait_for(lambda: is_consumed(broker), 30)
            sizes["acknowledged"] = sum(broker.committed(broker.posts, range(3)).values())
        finally:
            score_seen.set()
            os.kill(os.getpid(), signal.SIGTERM)

    with open_connections(settings) as connections:
        broker = connections.broker
        broker.publish(Outgoing(broker.posts.name, b"%d" % n, b"{}") for n in range(POSTS))
        posts = stage("posts", broker.posts, score_seen.wait)
        scores = stage("scores", broker.scores, score_seen.set)
        Thread(target=drive, args=[broker]).start()
        Worker([posts, scores], broker, connections.store).run()
    return sizes


def test_a_backlog_of_posts_waits_on_kafka_and_holds_up_no_score(settings):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        sizes = pool.submit(work_with_posts_held_up, settings).result()
    assert sizes["scores"] == [1]
    assert sum(sizes["posts"]) == sizes["acknowledged"] == POSTS
    assert max(sizes["posts"]) < BATCH + MAX_FETCH
    assert 0 < max(sizes["posts ahead"]) <= MAX_WAITING + 2 * MAX_FETCH
