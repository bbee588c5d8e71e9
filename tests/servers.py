"""Real Kafka, Redis and ttt processes, for tests and benchmarks."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pydantic import SecretStr

ROOT = Path(__file__).parent.parent
PHEME = ROOT / os.environ.get("PHEME_ARCHIVE", "../shared/data/pheme-five-events.tar.xz")
TTT = str(Path(sys.executable).with_name("ttt"))


def free_ports(count):
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in sockets]


class Servers:
    def __init__(self, folder, *only, **variables):
        self._only = only
        kafka, controller, redis = free_ports(3)
        self.broker = f"127.0.0.1:{kafka}"
        self.redis = f"redis://127.0.0.1:{redis}/0"
        self._variables = {
            "SERVERS_DIR": str(folder),
            "KAFKA_PORT": str(kafka),
            "KAFKA_CONTROLLER_PORT": str(controller),
            "REDIS_PORT": str(redis),
            **variables,
        }

    def run(self, *words):
        command = [ROOT / "deploy/servers.sh", *words]
        subprocess.run(command, env=os.environ | self._variables, check=True, stdout=sys.stderr)

    def __enter__(self):
        try:
            self.run("start", *self._only)
        except BaseException:
            self.run("stop")
            raise
        return self

    def __exit__(self, *_):
        self.run("stop")


def variables(settings):
    def plain(value):
        if isinstance(value, dict):
            return json.dumps(value, default=plain)
        return value.get_secret_value() if isinstance(value, SecretStr) else str(value)

    given = settings.model_dump(exclude_unset=True, exclude_none=True)
    return os.environ | {f"TTT_{name.upper()}": plain(value) for name, value in given.items()}


def ttt(*words, env=None, check=True):
    done = subprocess.run([TTT, *map(str, words)], capture_output=True, text=True, env=env)
    assert not check or done.returncode == 0, done.stderr
    return done


@contextmanager
def background(settings, log, *words):
    command = [TTT, *map(str, words)]
    with log.open("w") as file:
        process = subprocess.Popen(command, env=variables(settings), stdout=file, stderr=file)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(30)
        finally:
            process.kill()


def wait_for(condition, seconds=120, every=0.2):
    give_up = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < give_up, f"still waiting after {seconds} s"
        time.sleep(every)
    return result


def records_of(broker, topic, partition):
    end = broker.ends(topic)[partition]
    return [record for batch in broker.read(topic, partition, 0, end) for record in batch]


def messages_of(broker, topic):
    return [json.loads(record.value) for record in records_of(broker, topic, 0)]


def is_consumed(broker):
    """Whether the workers have acknowledged every post, and then every score."""
    return all(
        broker.committed(topic, [partition])[partition] >= end
        for topic in (broker.posts, broker.scores)
        for partition, end in enumerate(broker.ends(topic))
    )


def address_in(log):
    """Where a process says that its page is."""
    return wait_for(lambda: re.search(r"page is at (\S+)", log.read_text()))[1]
