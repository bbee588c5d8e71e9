"""Real `ttt worker` processes, on real Kafka and Redis."""

import json
from datetime import UTC, datetime

from stream.messages import Post
from tests.chaos import MUST_BE_ZERO, Calm, Trial
from tests.servers import ROOT, background, is_consumed, messages_of, ttt, variables, wait_for
from tests.threads import assert_same


def test_a_short_run_of_chaos(pheme_archive, servers, tmp_path):
    outcome = Trial(servers, tmp_path, Calm(pheme_archive, posts=1500), seed=0).run()
    assert {name: outcome[name] for name in MUST_BE_ZERO} == dict.fromkeys(MUST_BE_ZERO, 0)
    assert outcome["scores"] > 500


def test_replay_feeds_a_worker(settings, broker, tmp_path):
    story = ROOT / "replay/story.jsonl"
    with background(settings, tmp_path / "log", "worker") as worker:
        ttt("replay", story, "--broker", settings.broker, env=variables(settings))
        wait_for(lambda: is_consumed(broker))
    assert worker.returncode == 0
    assert_same(messages_of(broker, broker.scores), Calm(story).scores)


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
