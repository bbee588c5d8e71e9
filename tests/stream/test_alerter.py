from random import Random

import pytest

from stream.alerter import Alerter, Subscription
from stream.messages import Score
from stream.store import MemoryStore
from stream.transaction import Transaction
from tests.threads import at


def scores(probabilities):
    fixed = {"thread_id": "t", "revision": 0, "window": 0, "provisional": True, "model": "m"}
    return [
        Score(id=f"t/0/{n}", posts=n, probability=probability, at=at(n), **fixed)
        for n, probability in enumerate(probabilities, 1)
    ]


def alerts(findings):
    return Alerter(Subscription(clear_below=0.5), lambda weights: 0.7).process(
        findings, Transaction(MemoryStore())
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
