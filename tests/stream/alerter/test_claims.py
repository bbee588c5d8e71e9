"""Claims, risks and verdicts, in the Alerter alone."""

from random import Random

import pytest

from stream.alerter.alerter import Alerter
from stream.alerter.claims import claims
from stream.decisions.messages import Mute, Separation, Subscription, Verdict
from stream.messages import Ended, Score, Source
from stream.stores.sqlite_store import SqliteStore
from stream.stores.transaction import Transaction
from stream.web.queries import Queries
from tests.threads import alerts_of, at, everything_in, random_batches, scores_of, watching_all

pytestmark = pytest.mark.usefixtures("with_and_without_prefetching")
DAM, BUS = "The dam at Skerrow has burst, valley flooding", "School bus hijacked near the ferry"


def score(thread, text, probability=0.8, seconds=0, posts=1):
    return Score(
        id=f"{thread}/0/{posts}",
        thread_id=thread,
        revision=0,
        posts=posts,
        window=0,
        provisional=True,
        probability=probability,
        at=at(seconds),
        model="m/live",
        source=Source(text=text) if posts == 1 else None,
    )


def ended(thread, reason="deleted"):
    return Ended(id=f"{thread}/{reason}", thread_id=thread, revision=1, reason=reason, at=at(10**6))


class Office:
    def __init__(self):
        self.decisions, self.store = watching_all(), SqliteStore()
        self.queries = Queries(self.store, self.decisions)

    def send(self, *updates):
        transaction = Transaction(self.store)
        outputs = Alerter(lambda weights: 0.6, self.decisions).process(updates, transaction)
        transaction.commit()
        return outputs

    def decide(self, decision):
        self.decisions.record(decision)
        assert Alerter(float, self.decisions).is_rescanning(self.store)
        return [(alert.thread_id, alert.state) for alert in self.send()]

    def row(self, thread):
        return self.queries.thread(thread, 0)


@pytest.fixture
def office():
    return Office()


def test_threads_group_by_words_links_and_time(office):
    link = "https://example.org/story/17"
    found = scores_of(
        office.send(
            score("a", DAM),
            score("b", f"{BUS} {link}"),
            score("c", "Skerrow DAM bursts!", seconds=60),
            score("d", f"hijacking? {link}", seconds=60),
            score("e", "Skerrow dam bursts!", seconds=25 * 86_400),
            score("f", ""),
            score("g", ""),
        )
    )
    ids = [found.claim_id for found in found]
    assert [ids.index(claim) for claim in ids] == [0, 1, 0, 1, 4, 5, 6]


def test_risk_leans_towards_the_claim_and_probability_stays(office):
    alone, _, drawn = scores_of(
        office.send(score("x", BUS, 0.3), score("a", DAM, 0.9), score("b", DAM, 0.3))
    )
    assert (alone.risk, drawn.probability) == (0.3, 0.3)
    assert 0.4 < drawn.risk < 0.9


def test_a_verdict_moves_its_claim_and_later_threads_until_withdrawn(office):
    office.send(score("a", DAM), score("b", DAM), score("x", "Lovely morning"))
    before = office.row("b").risk
    assert office.decide(Verdict(thread_id="a", label="non-rumour")) == [
        ("a", "resolved"),
        ("b", "resolved"),
    ]
    assert office.row("b").by_verdicts == pytest.approx(office.row("b").risk - before, abs=1e-5)
    assert office.row("x").risk == 0.8
    assert alerts_of(office.send(score("c", DAM, seconds=9))) == []
    assert office.decide(Verdict(thread_id="a", label=None)) == [(t, "firing") for t in "abc"]
    assert office.row("b").risk == pytest.approx(before)


def test_an_erased_thread_takes_its_verdict_and_its_text_along(office):
    office.send(score("a", f"{DAM} secret"), score("b", DAM))
    office.decide(Verdict(thread_id="a", label="non-rumour"))
    assert [alert.state for alert in office.send(ended("a"))] == ["firing"]
    assert "secret" not in everything_in(office.store)
    assert office.queries.claims(None, 0, 9).claims[0].first.thread_id == "b"


def test_a_claim_notifies_once_and_again_when_it_soars(office):
    office.decisions.record(Subscription(name="claims", everything=True))
    office.decisions.record(Subscription(name="threads", everything=True, every_thread=True))
    office.decisions.record(Mute(thread_id="0"))
    alerts = alerts_of(office.send(*(score(str(n), DAM, seconds=n) for n in range(45))))
    told = {
        name: [a.claim_threads for a in alerts if a.notifies and a.subscription == name]
        for name in ("claims", "threads")
    }
    assert told == {"claims": [2, 10, 40], "threads": list(range(2, 46))}
    assert office.queries.threads("claims", 0, 99).total == 45


def test_when_the_thread_that_notified_goes_the_next_one_does(office):
    office.send(score("a", DAM), score("b", DAM), ended("a"))
    assert alerts_of(office.send(score("c", DAM)))[0].notifies


def test_a_thread_taken_out_stands_alone_until_put_back(office):
    office.send(score("a", DAM, 0.1), score("b", DAM, 0.8))
    assert office.decide(Separation(thread_id="b")) == [("b", "firing")]
    assert (office.row("b").risk, office.row("a").risk, office.row("a").claim_threads) == (
        0.8,
        0.1,
        1,
    )
    office.decide(Separation(thread_id="b", separate=False))
    assert office.row("b").claim_id == office.row("a").claim_id


def test_a_full_claim_takes_no_more(office, monkeypatch):
    monkeypatch.setattr(claims, "MAX_THREADS", 3)
    office.send(*(score(str(n), DAM) for n in range(7)))
    assert [claim.size for claim in office.queries.claims(None, 0, 9).claims] == [3, 3, 1]


@pytest.mark.parametrize("seed", range(8))
def test_only_the_past_counts_restarts_do_not_and_nothing_is_left(office, seed):
    dice, words = Random(seed), f"{DAM} {BUS}".split()
    threads = [f"t{n}" for n in range(30)]
    updates = [
        score(thread, " ".join(dice.sample(words, 4)), dice.random(), 100 * n + 170 * posts, posts)
        for n, thread in enumerate(threads)
        for posts in (1, 2, 3)
    ]
    updates.sort(key=lambda update: update.at)
    outputs = [out for batch in random_batches(updates[:60], dice) for out in office.send(*batch)]
    assert outputs == Office().send(*updates)[: len(outputs)]

    for thread in dice.sample(threads, 10):
        office.decide(
            dice.choice([Verdict(thread_id=thread, label="rumour"), Separation(thread_id=thread)])
        )
    office.send(*updates, *(ended(thread, "expired") for thread in dice.sample(threads, 30)))
    tables = office.store._database.execute("SELECT name FROM fields UNION SELECT name FROM ranks")
    assert {name for [name] in tables} == {"rescans", "shard:local"}
