"""Real `ttt worker` processes, on real Kafka and Redis."""

import json
from datetime import UTC, datetime

from replay.player import Player
from replay.readers import read
from stream.embedded import Pipeline
from stream.messages import Post
from tests.servers import background, is_consumed, messages_of, ttt, variables, wait_for
from tests.threads import assert_same
from ttt_cli.wiring import build_stages


def test_a_pheme_event_survives_a_killed_worker(pheme_archive, settings, broker, tmp_path):
    recording = read(pheme_archive).keep_events(["germanwings"])
    embedded = Pipeline(*build_stages(settings))
    expected = [out for batch in Player(recording) for out in embedded.process(batch)]

    logs = [tmp_path / "doomed.log", tmp_path / "survivor.log"]
    with (
        background(settings, logs[0], "worker") as doomed,
        background(settings, logs[1], "worker") as survivor,
    ):
        wait_for(lambda: all("detector: working on" in log.read_text() for log in logs))
        replay = ("replay", pheme_archive, "--event", "germanwings", "--broker", settings.broker)
        ttt(*replay, env=variables(settings))
        wait_for(lambda: messages_of(broker, broker.scores))
        doomed.kill()
        wait_for(lambda: is_consumed(broker))
    assert survivor.returncode == 0
    assert_same(messages_of(broker, broker.scores) + messages_of(broker, broker.alerts), expected)


def test_live_threads_run_on_the_wall_clock_and_outlast_redis(
    settings, broker, servers, redis_client, tmp_path
):
    def send(id):
        broker.send([Post(id=id, thread_id="t", created_at=datetime.now(UTC), text="Is it true?")])

    def watched():
        return [json.loads(line)["id"] for line in (tmp_path / "watch").read_text().splitlines()]

    with (
        background(settings, tmp_path / "log", "worker", "--max-wait", "0.5"),
        background(settings, tmp_path / "watch", "watch", "--json", "--from-start"),
    ):
        send("t")
        send("a")
        wait_for(lambda: "t/0/2" in watched())

        servers.run("stop", "redis")
        try:
            send("b")
            wait_for(lambda: "trying again" in (tmp_path / "log").read_text())
        finally:
            servers.run("start", "redis")
        wait_for(lambda: "t/0/3" in watched() and is_consumed(broker))

        redis_client.delete(*redis_client.keys(f"{settings.namespace}:*"))
        wait_for(lambda: redis_client.exists(f"{settings.namespace}:thread:t"))
        send("c")
        wait_for(lambda: "t/0/4" in watched())
    assert set(watched()) == {"t/0/1", "t/0/2", "t/0/3", "t/0/4"}
