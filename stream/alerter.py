"""The second stage: scores and people's decisions in, alerts out."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from stream.cases import CASES, Case, Firing, Moment, case_key, describe, ranking
from stream.desk.decisions import Subscription
from stream.desk.desk import Desk
from stream.desk.rescan import rescan
from stream.messages import Alert, Ended, Finding, Reason, Score
from stream.metrics import ALERTS
from stream.sinks.queue import enqueue
from stream.stores.transaction import Transaction

MAX_RESOLVED = 20  # kept for each thread


@dataclass
class Alerter:
    default_threshold: Callable[[str], float]  # for a score's weights
    desk: Desk = field(default_factory=Desk)
    sinks: Sequence[str] = ()

    def process(
        self, findings: Sequence[Finding], transaction: Transaction, deliver: bool = True
    ) -> list[Score | Alert]:
        """The scores that are news, each followed by the alerts that it caused."""
        batch = _Batch(self, transaction, deliver)
        stale = rescan(CASES, batch.watchlist, transaction)
        transaction.prefetch(map(case_key, [*stale, *(f.thread_id for f in findings)]))
        outputs: list[Score | Alert] = []
        for thread_id in stale:
            if (case := transaction.get(case_key(thread_id), Case)) and case.source:
                outputs += batch.judge(thread_id, case)
        for finding in findings:
            case = transaction.get(case_key(finding.thread_id), Case) or Case()
            if isinstance(finding, Ended):
                outputs += batch.end(finding, case)
            elif _is_news(finding, case):
                outputs += [finding, *batch.take_in(finding, case)]
        return outputs


def _is_news(score: Score, case: Case) -> bool:
    """False for a repeat, which Kafka may deliver late, and for a thread that has ended."""
    if not case.history:
        return score.source is not None
    # Time comes first: state that was rebuilt from Kafka may count its revisions otherwise.
    before = case.latest.at, case.revision, case.latest.posts
    return bool(case.source) and (score.at.timestamp(), score.revision, score.posts) > before


class _Batch:
    def __init__(self, alerter: Alerter, transaction: Transaction, deliver: bool) -> None:
        self.watchlist = alerter.desk.watchlist
        self._alerter = alerter
        self._transaction = transaction
        self._deliver = deliver

    def take_in(self, score: Score, case: Case) -> Iterator[Alert]:
        if not case.history:
            self._transaction.rank(CASES, score.thread_id, self._transaction.count("cases"))
        if score.source:
            case.source = score.source.model_dump(exclude_defaults=True)
        case.revision, case.model, case.weightiest = score.revision, score.model, score.weightiest
        case.add(Moment(score.at.timestamp(), score.posts, score.probability))
        return self.judge(score.thread_id, case)

    def judge(self, thread_id: str, case: Case) -> Iterator[Alert]:
        self._transaction.put(case_key(thread_id), case)
        source = case.source or {}
        if case.watchlist != self.watchlist.version:
            self._rank(thread_id, case, None)
            case.subscriptions = self.watchlist.matches(source["text"], source.get("author_id"))
            case.watchlist = self.watchlist.version
        self._rank(thread_id, case, case.latest.probability)

        firing = {alert.subscription: alert for alert in case.firing}
        for name in sorted(firing.keys() - case.subscriptions):
            yield self._resolve(firing[name], case.latest, "unsubscribed")
        for name in case.subscriptions:
            rule = self.watchlist.subscriptions[name]
            fire_at, clear_below = rule.thresholds(self._alerter.default_threshold(case.model))
            if name in firing:
                if case.latest.probability < clear_below:
                    yield self._resolve(firing[name], case.latest, "fell")
                elif firing[name].shadow and not rule.shadow:  # it has been made to deliver
                    yield self._resolve(firing[name], case.latest, "unsubscribed")
                    yield self._fire(thread_id, case, rule)
            elif (
                case.latest.probability >= fire_at
                and case.latest.posts >= rule.min_posts
                and (rule.any_language or source.get("language_known", True))
            ):
                yield self._fire(thread_id, case, rule)

    def end(self, ended: Ended, case: Case) -> Iterator[Alert]:
        if not case.history:
            return
        # What is left refuses a deleted thread's late scores, until it expires in its turn.
        remains = Case(history=[case.latest]) if ended.reason == "deleted" else None
        self._transaction.put(case_key(ended.thread_id), remains)
        self._transaction.rank(CASES, ended.thread_id, None)
        self._rank(ended.thread_id, case, None)
        moment = Moment(ended.at.timestamp(), case.latest.posts, case.latest.probability)
        for alert in case.firing:
            yield self._resolve(alert, moment, ended.reason)

    def _rank(self, thread_id: str, case: Case, risk: float | None) -> None:
        for name in case.subscriptions:
            self._transaction.rank(ranking(name), thread_id, risk)
            self._transaction.rank(ranking(None), thread_id, risk)

    def _fire(self, thread_id: str, case: Case, rule: Subscription) -> Alert:
        case.times_fired[rule.name] = times = case.times_fired.get(rule.name, 0) + 1
        # Nothing here depends on timing, so a second run gives the same id.
        alert_id = hashlib.sha256(f"{rule.name}\n{times}\n{thread_id}".encode()).hexdigest()[:20]
        firing = Firing(alert_id, thread_id, rule.name, case.model, case.latest, rule.shadow)
        if not rule.shadow:
            firing.sinks = [s for s in self._alerter.sinks if rule.sinks is None or s in rule.sinks]
        forgotten = [alert for alert in case.alerts if alert.resolved][:-MAX_RESOLVED]
        case.alerts = [*(alert for alert in case.alerts if alert not in forgotten), firing]
        return self._announce(firing)

    def _resolve(self, firing: Firing, moment: Moment, reason: Reason) -> Alert:
        firing.resolved, firing.reason = moment, reason
        return self._announce(firing)

    def _announce(self, firing: Firing) -> Alert:
        alert = describe(firing, self._alerter.desk, self._transaction)
        ALERTS.labels(alert.state).inc()
        if self._deliver:
            enqueue(firing, self._transaction)
        return alert
