import time

import pytest

from stream.decisions.messages import Mute, Subscription
from stream.messages import Delete
from stream.settings import Settings, SinkSettings
from stream.sinks.sender import Sender
from stream.sinks.sender_threads import KINDS, SenderThreads
from tests.servers import free_ports, wait_for
from tests.threads import pipeline, post, watching_all


class Office:
    """A pipeline on which every thread alerts, with a clock that the test moves."""

    def __init__(self, model, receiver, kind="webhook", **rule):
        self.decisions, self.ahead = watching_all(), 0
        self.decisions.record(
            Subscription(name="s", everything=True, every_thread=True, fire_at=1e-6, **rule)
        )
        self.running = pipeline(model, decisions=self.decisions, sinks=[kind])
        self.kind, self.sink = kind, KINDS[kind](receiver.sinks()[kind], None)
        self.got = receiver.got[kind]
        self.restart()

    def restart(self):
        self.sender = Sender(
            self.kind,
            self.sink,
            self.decisions,
            self.running.store,
            lambda: time.time() + self.ahead,
        )

    def fire(self, *names):
        self.running.process([post(name, name) for name in names])

    def work(self, ahead=0):
        self.ahead += ahead
        while self.sender.work():
            pass

    def events(self):
        return [(r.json["type"], r.json["data"].get("thread_id")) for r in self.got]


def test_overflow_is_summarised_and_the_cap_lasts_an_hour(model, receiver):
    office = Office(model, receiver, max_per_hour=2)
    office.fire(*"abcde")
    office.work()
    office.running.process([Delete(id="a"), Delete(id="e")])
    office.restart()
    office.work(ahead=10)
    assert office.events() == [
        ("alert.firing", "a"),
        ("alert.firing", "b"),
        ("alert.overflow", None),
        ("alert.resolved", "a"),
    ]
    overflow = office.got[2].json["data"]
    assert (overflow["alerts"], set(overflow["thread_ids"])) == (3, set("cde"))
    office.fire("f")
    office.work(ahead=3600)
    assert office.events()[4:] == [("alert.firing", "f")]


@pytest.mark.parametrize(
    ("answer", "least"),
    [
        ((500, {}, {}), 0.4),
        ((302, {"location": "/elsewhere"}, {}), 0.4),
        ((429, {"retry-after": "40"}, {}), 39),
        ((429, {}, {"retry_after": 7.5}), 7),
        ((410, {}, {}), 10**9),
    ],
)
def test_a_failure_waits_and_survives_a_restart(model, receiver, answer, least, caplog):
    office = Office(model, receiver)
    receiver.script["webhook"].append(answer)
    office.fire("a")
    began = time.monotonic()
    office.work()
    assert len(office.got) == 1
    assert office.sender.connection.ready_at - began > least
    office.restart()
    office.work()
    assert [request.headers["webhook-id"] for request in office.got] == [
        office.got[0].json["data"]["id"]
    ] * 2
    assert receiver.targets == {"/webhook/hush"}
    assert "webhook" in caplog.text
    assert "hush" not in caplog.text


def test_a_refused_message_does_not_block_the_next(model, receiver):
    office = Office(model, receiver)
    receiver.script["webhook"].append((400, {}, {}))
    office.fire("a", "b")
    office.work()
    assert [thread for _, thread in office.events()] == ["a", "b"]


def test_what_was_muted_or_erased_meanwhile_is_not_sent(model, receiver):
    office = Office(model, receiver)
    office.fire("muted", "erased", "kept")
    office.decisions.record(Mute(thread_id="muted"))
    office.running.process([Delete(id="erased")])
    office.work()
    assert office.events() == [("alert.firing", "kept")]


@pytest.mark.parametrize("rule", [{"shadow": True}, {"sinks": ["another"]}])
def test_a_subscription_can_keep_its_alerts_from_a_sink(model, receiver, rule):
    office = Office(model, receiver, **rule)
    [_, alert] = office.running.process([post("t")])
    office.work()
    assert (alert.state, office.got) == ("firing", [])


def test_alertmanager_is_reminded(model, receiver):
    office = Office(model, receiver, "alertmanager")
    office.fire("a", "b")
    office.work()
    office.running.process([Delete(id="a")])
    office.work()
    for seconds in (61, 301):
        office.work(ahead=seconds)
    assert [len(request.json) for request in office.got] == [1, 1, 1, 2, 1]


def test_a_dead_sink_does_not_hold_up_another(model, receiver):
    dead = SinkSettings(kind="slack", url=f"http://127.0.0.1:{free_ports(1)[0]}")
    settings = Settings(sinks={"dead": dead, **receiver.sinks(["webhook"])})
    decisions = watching_all(1e-6, 0)
    running = pipeline(model, decisions=decisions, sinks=list(settings.sinks))
    with SenderThreads(settings, decisions, running.store).running():
        running.process([post(name, name, text=name) for name in "abc"])
        wait_for(lambda: len(receiver.got["webhook"]) == 3)
    assert running.store.size("queue:dead") == 3
