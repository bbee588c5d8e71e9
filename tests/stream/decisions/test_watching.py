import pytest
from pydantic import ValidationError

from stream.alerter.queries import riskiest_threads
from stream.decisions import rescan
from stream.decisions.desk_file import FileDecisions
from stream.decisions.messages import Acknowledgement, Mute, Subscription, Unsubscribe, Verdict
from stream.decisions.subscriptions import EVERYTHING
from stream.decisions.watchlist import Watchlist
from stream.kafka.control_topic import KafkaDecisions
from stream.messages import Flush
from stream.stores.store import Outgoing
from stream.stores.transaction import Transaction
from tests.servers import wait_for
from tests.threads import alerts_of, pipeline, plain_trees, post, scores_of, watching_all


@pytest.mark.parametrize(
    ("rule", "found", "missed"),
    [
        ({"words": ["cafe"]}, ["Le CAFÉ!", "#Café", "cafe\u0301's"], ["cafeteria"]),
        ({"words": ["Straße", "Łódź"]}, ["STRASSE", "lodz"], ["stra"]),
        ({"words": ["İzmir"]}, ["IZMIR", "ızmır"], []),
        ({"words": ["covid-19"]}, ["COVID 19"], ["covid", "19"]),
        ({"words": ["地震"]}, ["東京で地震がありました"], ["地下で震えた"]),
        ({"words": ["आग"]}, ["आग लगी"], ["आगे"]),
        ({"phrases": ["gas leak"]}, ["a GAS\n  leak."], ["leak of gas", "gas leaks"]),
        ({"hashtags": ["Fire"]}, ["#fire!", "#FÍRE"], ["fire", "#fireworks", "#fire_sale"]),
        (
            {"words": ["fire"], "exclude": ["fire sale", "#ad"]},
            ["fire ad"],
            ["Fire sale", "fire #AD"],
        ),
        ({"everything": True, "exclude": ["ad"]}, ["", "x"], ["an AD"]),
    ],
)
def test_matching(rule, found, missed):
    watchlist = Watchlist([Subscription(name="s", **rule)])
    assert [text for text in found + missed if watchlist.matches(text, None)] == found


def test_authors_match_by_id():
    watchlist = Watchlist([Subscription(name="s", authors=["did:plc:AB"])])
    assert [watchlist.matches("", who) for who in ("did:plc:ab", "other", None)] == [["s"], [], []]


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({}, "watches nothing"),
        ({"words": ["!!"]}, "no letter"),
        ({"hashtags": ["two tags"]}, "one hashtag"),
        ({"authors": ["@someone"]}, "no handle"),
        ({"words": ["a"], "fire_at": 0.5, "clear_below": 0.6}, "not under"),
        ({"words": ["a"], "excludes": ["b"]}, "excludes"),
        ({"words": ["a"], "name": "<b>"}, "name"),
    ],
)
def test_a_subscription_that_could_not_work_is_refused(rule, cause):
    with pytest.raises(ValidationError, match=cause):
        Subscription(**{"name": "s", **rule})


def settle(running):
    outputs = []
    while running.is_rescanning():
        outputs += running.process([])
    return outputs


def test_unwatched_threads_cost_no_model_time_until_someone_subscribes(touchy_model, monkeypatch):
    monkeypatch.setattr(rescan, "AT_A_TIME", 2)
    decisions = watching_all()
    decisions.record(Subscription(name="flood", words=["flood"]))
    running = pipeline(touchy_model, decisions=decisions)
    posts = [post(f"t{n}", f"t{n}", text=["fire", "rain"][n % 2]) for n in range(9)]
    posts += [post(f"r{n}", "t0", text="flood?") for n in range(9)]
    with monkeypatch.context() as patch:
        patch.setattr(touchy_model, "step", lambda steps, _: [pytest.fail("read") for _ in steps])
        assert running.process([*posts, Flush()]) == []

    decisions.record(Subscription(name="fire", words=["FIRE"], fire_at=1e-6))
    outputs = settle(running)
    scores = {score.thread_id: score for score in scores_of(outputs)}
    assert (
        scores.keys()
        == {a.thread_id for a in alerts_of(outputs)}
        == {f"t{n}" for n in (0, 2, 4, 6, 8)}
    )
    afresh = touchy_model.score_from_scratch(plain_trees(posts)["t0"])[-1]
    assert scores["t0"].probability == pytest.approx(afresh, abs=1e-4)


def test_alerts_and_rankings_follow_the_subscriptions(model):
    decisions = watching_all(1e-6, 0)
    running = pipeline(model, decisions=decisions)
    running.process([post("a", "a", text="fire"), post("b", "b", text="rain")])
    rule = Subscription(name="fire", words=["fire"], fire_at=1e-6)

    def after(decision):
        decisions.record(decision)
        return alerts_of(settle(running))

    first = after(rule)
    assert {(a.thread_id, a.subscription, a.reason) for a in first} == {
        ("a", "all", "unsubscribed"),
        ("b", "all", "unsubscribed"),
        ("a", "fire", None),
    }
    assert [riskiest_threads(Transaction(running.store), n).ids for n in ("fire", None, "all")] == [
        ["a"],
        ["a"],
        [],
    ]
    assert after(rule.model_copy(update={"max_per_hour": 1})) == []
    assert [a.state for a in after(Unsubscribe(name="fire"))].count("firing") == 2
    assert {alert.id for alert in after(rule)}.isdisjoint(alert.id for alert in first)


DECISIONS = [
    Subscription(name="gone", words=["a"]),
    Subscription(name="kept", words=["b"]),
    Unsubscribe(name="gone"),
    Verdict(thread_id="t", label="rumour"),
    Verdict(thread_id="u", label="rumour"),
    Verdict(thread_id="u", label=None),
    Mute(thread_id="t"),
    Acknowledgement(alert_id="x"),
]
IN_FORCE = [["kept"], ["t"], ["t"], ["x"]]


def in_force(decisions):
    parts = decisions.subscriptions, decisions.verdicts, decisions.muted, decisions.acknowledged
    return [list(part) for part in parts]


def test_decisions_outlive_the_process_in_a_file(tmp_path):
    for decision in DECISIONS:
        FileDecisions(tmp_path / "desk", EVERYTHING).record(decision)
    assert in_force(FileDecisions(tmp_path / "desk", EVERYTHING)) == IN_FORCE


def test_decisions_reach_running_and_later_processes_through_kafka(broker):
    writer, running = KafkaDecisions(broker, EVERYTHING), KafkaDecisions(broker, EVERYTHING)
    broker.publish([Outgoing(broker.control.name, b"junk", b"junk")])
    for decision in DECISIONS:
        writer.record(decision)
    later = KafkaDecisions(broker, EVERYTHING)
    assert in_force(writer) == in_force(later) == IN_FORCE
    wait_for(lambda: in_force(running) == IN_FORCE)
    for decisions in (writer, running, later):
        decisions.close()
