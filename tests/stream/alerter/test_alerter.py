from random import Random

import pytest

from stream.alerter.alerter import Alerter
from stream.decisions.in_force import Decisions
from stream.decisions.messages import Subscription
from stream.messages import Ended, Flush, Score, Source
from stream.stores.sqlite_store import SqliteStore
from stream.stores.transaction import Transaction
from tests.threads import alerts_of, at, pipeline, post, scores_of, watching_all


def scores(probabilities, **source):
    fixed = {"thread_id": "t", "revision": 0, "window": 0, "provisional": True, "model": "m"}
    return [
        Score(
            id=f"t/0/{n}",
            posts=n,
            probability=probability,
            at=at(n),
            source=Source(text="fire", **source) if n == 1 else None,
            **fixed,
        )
        for n, probability in enumerate(probabilities, 1)
    ]


def alerts(updates, **rule):
    decisions = Decisions(Subscription(name="all", everything=True, clear_below=0.5, **rule))
    return alerts_of(
        Alerter(lambda weights: 0.7, decisions).process(updates, Transaction(SqliteStore()))
    )


def test_an_alert_cannot_flap():
    found = alerts(scores([0.69, 0.7, 0.6, 0.9, 0.5, 0.49, 0.6, 0.3, 0.8]))
    assert [(a.posts, a.state) for a in found] == [(2, "firing"), (6, "resolved"), (9, "firing")]
    assert found[0].alert_id == found[1].alert_id != found[2].alert_id
    assert len({alert.id for alert in found}) == 3


@pytest.mark.parametrize("seed", range(20))
def test_repeated_scores_change_nothing(seed):
    dice = Random(seed)
    once = scores([dice.random() for _ in range(40)])
    repeated = [s for n in range(40) for s in (once[n], *once[dice.randrange(n + 1) : n + 1])]
    assert alerts(repeated) == alerts(once) != []


def test_a_late_score_does_not_bring_a_deleted_thread_back():
    early = scores([0.9, 0.9])
    ended = Ended(id="t/deleted", thread_id="t", revision=1, reason="deleted", at=at(1))
    assert [alert.reason for alert in alerts([early[0], ended, *early, ended])] == [None, "deleted"]


def test_a_subscription_can_wait_for_posts():
    assert [alert.posts for alert in alerts(scores([0.9] * 5), min_posts=3)] == [3]


def test_an_untrained_language_alerts_only_on_request():
    foreign = scores([0.9], language="ja", language_known=False)
    assert (len(alerts(foreign)), len(alerts(foreign, any_language=True))) == (0, 1)


def test_history_is_bounded_and_keeps_both_ends():
    [alert] = alerts(scores([0.1] * 999 + [0.9]))
    assert len(alert.history) <= 100
    assert (alert.history[0].posts, alert.history[-1].posts) == (1, 1000)


def test_an_alert_carries_its_evidence(touchy_model):
    decisions = watching_all()
    decisions.record(Subscription(name="late", everything=True, fire_at=1e-6, min_posts=6))
    posts = [post("t", url="https://example.org/t", language="en-GB")]
    posts += [post(f"r{n}", text=text) for n, text in enumerate(["fake", "?", "omg", "lol", "rt"])]
    outputs = pipeline(touchy_model, decisions=decisions).process(
        [m for p in posts for m in (p, Flush())]
    )
    [alert], seen = alerts_of(outputs), [score.probability for score in scores_of(outputs)]

    assert (alert.source.text, alert.source.link) == (posts[0].text, "https://example.org/t")
    assert [point.probability for point in alert.history] == seen
    moved = sorted(range(1, 6), key=lambda n: -abs(seen[n] - seen[n - 1]))[:3]
    assert [reply.text for reply in alert.replies] == [posts[n].text for n in moved]
    assert alert.model.startswith(touchy_model.version)
