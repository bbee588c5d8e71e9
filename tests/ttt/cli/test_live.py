"""The live commands as real processes, on real Kafka and Redis."""

import json
import signal

import httpx

from stream.settings import Settings
from stream.stores.store import Outgoing
from tests.servers import (
    address_in,
    background,
    free_ports,
    is_consumed,
    messages_of,
    records_of,
    ttt,
    variables,
    wait_for,
)
from tests.stand_ins import KINDS, V2
from tests.threads import post

CLAIM = "BREAKING: reports of an explosion at the harbour, at least 3 dead, police say"


def test_from_the_firehose_to_four_sinks_and_the_page(
    settings, broker, bluesky, receiver, redis_client, tmp_path
):
    places = {"jetstream": bluesky.jetstream(V2), "appview": bluesky.url, "sinks": receiver.sinks()}
    settings = settings.model_copy(update=places)
    env, [port] = variables(settings), free_ports(1)
    with (
        background(settings, tmp_path / "worker", "worker", "--port", port),
        background(settings, tmp_path / "ingest", "ingest", "bluesky"),
        background(settings, tmp_path / "serve", "serve", "--port", 0),
        httpx.Client(base_url=address_in(tmp_path / "serve")) as page,
    ):
        wait_for(lambda: "alerter: working on" in (tmp_path / "worker").read_text())
        ttt("subscribe", "add", "port", "--word", "HARBOUR", env=env)
        assert ttt("subscribe", "list", env=env).stdout.startswith("port: HARBOUR")
        wait_for(lambda: bluesky.connections)
        bluesky.post("other", "BREAKING: 3 dead in the mountains, reports say")
        root = bluesky.post("root", CLAIM)
        wait_for(lambda: all(receiver.got[kind] for kind in KINDS))
        assert all(b"explosion at the harbour" in receiver.got[kind][0].body for kind in KINDS)
        assert [t["thread_id"] for t in page.get("/api/threads").json()["threads"]] == [root]
        wait_for(lambda: httpx.get(f"http://127.0.0.1:{port}/readyz").is_success)
        metrics = httpx.get(f"http://127.0.0.1:{port}/metrics").text
        assert 'ttt_alerts_total{state="firing"} 1.0' in metrics
        assert 'ttt_lag_messages{stage="detector"} 0.0' in metrics

        bluesky.delete("root")
        wait_for(lambda: all(b"deleted" in receiver.got[kind][-1].body for kind in KINDS))
        assert page.get("/api/threads").json() == {"total": 0, "threads": []}
    assert [alert["reason"] for alert in messages_of(broker, broker.alerts)] == [None, "deleted"]
    stored = [
        redis_client.hvals(k)
        for k in redis_client.scan_iter(f"{settings.namespace}:*", _type="hash")
    ]
    assert "explosion" not in repr(stored)


def test_ingest_loses_nothing_to_kill_9(settings, broker, bluesky, tmp_path):
    settings = settings.model_copy(update={"jetstream": bluesky.jetstream(V2), "backfill_rate": 0})
    ttt("subscribe", "add", "port", "--word", "harbour", env=variables(settings))

    def on_kafka():
        found = [
            r for p in range(broker.posts.partitions) for r in records_of(broker, broker.posts, p)
        ]
        return {json.loads(record.value)["id"] for record in found}

    with background(settings, tmp_path / "first", "ingest", "bluesky") as doomed:
        wait_for(lambda: bluesky.connections)
        sent = [root := bluesky.post("root", CLAIM)]
        wait_for(on_kafka)
        sent += [bluesky.post(f"a{n}", "?", root) for n in range(2000)]
        doomed.kill()
    sent += [bluesky.post(f"b{n}", "?", root) for n in range(10)]
    with background(settings, tmp_path / "second", "ingest", "bluesky") as second:
        wait_for(lambda: on_kafka() == set(sent))
    assert second.returncode == 0


def test_one_command_watches_bluesky_with_no_servers(bluesky, receiver, tmp_path):
    sinks = receiver.sinks(["slack"])
    settings = Settings(
        jetstream=bluesky.jetstream(), appview=bluesky.url, sinks=sinks, broker="127.0.0.1:1"
    )
    words = ("ingest", "bluesky", "--watch", "harbour", "--port", 0)
    with background(settings, tmp_path / "log", *words) as process:
        address = address_in(tmp_path / "log")
        wait_for(lambda: bluesky.connections)
        bluesky.post("root", CLAIM)
        wait_for(lambda: receiver.got["slack"])
        assert httpx.get(f"{address}api/threads").json()["total"] == 1
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
    assert "ALERT" in (tmp_path / "log").read_text()


def test_redis_is_rebuilt_with_peoples_work_and_nobody_is_told_twice(
    settings, broker, receiver, redis_client, tmp_path
):
    settings = settings.model_copy(update={"sinks": receiver.sinks(["webhook"])})
    env = variables(settings)
    ttt("subscribe", "add", "port", "--word", "harbour", "--every-thread", env=env)
    with (
        background(settings, tmp_path / "serve", "serve", "--port", 0),
        httpx.Client(base_url=address_in(tmp_path / "serve")) as page,
    ):
        with background(settings, tmp_path / "worker", "worker"):
            broker.send([post("t", text=CLAIM), post("u", "u", text=CLAIM, author_id="gone")])
            wait_for(lambda: len(receiver.got["webhook"]) == 2)
            page.put("/api/verdict", json={"thread_id": "t", "label": "rumour"})
            ttt("erase", "--author", "gone", env=env)
            wait_for(lambda: len(receiver.got["webhook"]) == 3 and is_consumed(broker))
        before = page.get("/api/threads").json()
        redis_client.delete(*redis_client.keys(f"{settings.namespace}:*"))
        assert "Redis has lost its state" in ttt("rebuild", env=env).stderr
        [thread], [was] = page.get("/api/threads").json()["threads"], before["threads"]
    assert (thread["verdict"], thread["subscriptions"]) == ("rumour", ["port"])
    assert thread["alerts"][0]["alert_id"] == was["alerts"][0]["alert_id"]
    assert redis_client.zcard(f"{settings.namespace}:queue:webhook") == 0


def test_dead_letters_are_listed_and_sent_again(settings, broker, tmp_path):
    env, value = variables(settings), b'{"id": "\\u001b", "text": "' + b"x" * 5000 + b'"}'
    broker.publish([Outgoing(broker.posts.name, None, value, 1)])
    ttt("rebuild", env=env)
    [line] = ttt("dead-letters", "list", env=env).stdout.splitlines()
    assert line.startswith(f"{broker.posts.name}/1/0 thread_id: Field required")
    assert ttt("dead-letters", "list", "--originals", env=env).stdout.encode() == value + b"\n"
    assert ttt("dead-letters", "resend", line.split()[0], env=env).stdout == "Sent 1 again.\n"
    assert [record.value for record in records_of(broker, broker.posts, 1)] == [value] * 2
    assert "no dead letter" in ttt("dead-letters", "resend", "x", env=env, check=False).stderr


def test_the_page_refuses_a_public_address_without_a_token():
    done = ttt("serve", "--host", "0.0.0.0", "--broker", "127.0.0.1:1", check=False)
    assert (done.returncode, "TTT_TOKEN" in done.stderr) == (1, True)
