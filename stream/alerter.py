"""The second stage: scores and people's decisions in; claims, risks and alerts out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from msgspec import structs

from stream.alerts import Alerts
from stream.cases import CASES, Case, Moment, case_key, ranking
from stream.claims.claims import Claims, claim_key, members_of
from stream.claims.tuning import tuning_for
from stream.desk.desk import Desk
from stream.desk.rescan import is_rescanning, progress_key, rescan
from stream.messages import Alert, Ended, Finding, Score
from stream.stores.store import Store
from stream.stores.transaction import Transaction

RULED = "ruled"  # by thread, the verdict and the separation that its claim has taken in
RULINGS = "rescans", "rulings"


@dataclass
class Alerter:
    default_threshold: Callable[[str], float]  # for a score's weights
    desk: Desk = field(default_factory=Desk)
    sinks: Sequence[str] = ()

    def process(
        self, findings: Sequence[Finding], transaction: Transaction, deliver: bool = True
    ) -> list[Score | Alert]:
        """The scores that are news, each with its risk and followed by the alerts it caused."""
        batch = _Batch(self, transaction, deliver)
        batch.prefetch([finding.thread_id for finding in findings])
        batch.expect(findings)
        batch.prefetch(stale := rescan(CASES, batch.watchlist, transaction))
        outputs: list[Score | Alert] = [*batch.follow_rulings()]
        for thread_id in stale:
            outputs += batch.judge(thread_id, batch.case(thread_id))
        for finding in findings:
            case = batch.case(finding.thread_id)
            if isinstance(finding, Ended):
                outputs += batch.end(finding, case)
            elif _is_news(finding, case):
                outputs += batch.take_in(finding, case)
        return outputs

    def is_rescanning(self, store: Store) -> bool:
        is_behind = (Transaction(store).get(RULINGS, str) or "") != self.desk.rulings
        return is_behind or is_rescanning(CASES, self.desk.watchlist, store)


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
        self._desk = alerter.desk
        self._default_threshold = alerter.default_threshold
        self._transaction = transaction
        self._claims = Claims(transaction)
        self._alerts = Alerts(alerter.desk, alerter.sinks, transaction, deliver)

    def case(self, thread_id: str) -> Case:
        return self._transaction.get(case_key(thread_id), Case) or Case()

    def prefetch(self, thread_ids: Sequence[str]) -> None:
        self._transaction.prefetch([RULINGS, progress_key(CASES), *map(case_key, thread_ids)])
        claims = (name for thread in set(thread_ids) for name in self.case(thread).member.weights)
        self._transaction.prefetch(map(claim_key, claims))

    def expect(self, findings: Sequence[Finding]) -> None:
        """Threads that begin or end need more than their cases."""
        if texts := [f.source.text for f in findings if isinstance(f, Score) and f.source]:
            self._claims.expect_to_join(texts)
        if ended := [f.thread_id for f in findings if isinstance(f, Ended)]:
            self._claims.expect_to_leave({name: self.case(name).member for name in ended})

    def take_in(self, score: Score, case: Case) -> list[Score | Alert]:
        thread_id, is_first = score.thread_id, not case.history
        if score.source:
            case.source = score.source.model_dump(exclude_defaults=True)
        case.revision, case.model, case.weightiest = score.revision, score.model, score.weightiest
        case.add(Moment(score.at.timestamp(), score.posts, score.probability, score.probability))
        if is_first:
            self._transaction.rank(CASES, thread_id, self._transaction.count("cases"))
            self._join(thread_id, case)
            self._take_ruling(thread_id, case)
        self._claims.update(case.member, score.probability, case.member.is_rumour)
        alerts = list(self.judge(thread_id, case))
        added = {"claim_id": case.member.claim, "risk": case.latest.risk}
        return [score.model_copy(update=added), *alerts]

    def judge(self, thread_id: str, case: Case) -> Iterator[Alert]:
        """Bring a thread's risk, subscriptions, ranks and alerts up to date."""
        if not case.source:
            return
        self._transaction.put(case_key(thread_id), case)
        risk, case.by_verdicts = self._claims.risk(case.member, tuning_for(case.model))
        case.history[-1] = structs.replace(case.latest, risk=risk)
        if case.watchlist != self.watchlist.version:
            self._unwatch(thread_id, case)
            case.subscriptions = self.watchlist.matches(
                case.source["text"], case.source.get("author_id")
            )
            case.watchlist = self.watchlist.version
            self._claims.watch(case.member.claim, case.subscriptions, +1)
        self._rank(thread_id, case, risk)
        rules = [self.watchlist.subscriptions[name] for name in case.subscriptions]
        yield from self._alerts.review(thread_id, case, rules, self._default_threshold(case.model))

    def end(self, ended: Ended, case: Case) -> Iterator[Alert]:
        if not case.history:
            return
        # What is left refuses a deleted thread's late scores, until it expires in its turn.
        remains = Case(history=[case.latest]) if ended.reason == "deleted" else None
        self._transaction.put(case_key(ended.thread_id), remains)
        if case.source:
            self._transaction.rank(CASES, ended.thread_id, None)
            moment = structs.replace(case.latest, at=ended.at.timestamp())
            for firing in case.firing:
                yield self._alerts.resolve(firing, moment, ended.reason)
            was_ruled = case.member.is_rumour is not None
            self._leave(ended.thread_id, case)
            if was_ruled:
                yield from self._judge_claims({case.member.claim})

    def follow_rulings(self) -> Iterator[Alert]:
        """Pass new verdicts and separations to their claims, and judge those threads again."""
        rulings = self._desk.rulings
        if (self._transaction.get(RULINGS, str) or "") == rulings:
            return
        self._transaction.put(RULINGS, rulings)
        changed = set()
        known = self._transaction.fields(RULED)
        for thread_id in sorted(
            {*known, *self._desk.verdicts.copy(), *self._desk.separated.copy()}
        ):
            taken = self._transaction.get((RULED, thread_id), tuple[bool | None, bool])
            if taken == self._ruling(thread_id) or not (case := self.case(thread_id)).source:
                continue
            changed.add(case.member.claim)
            if case.member.separate != (thread_id in self._desk.separated):
                self._leave(thread_id, case)
                self._join(thread_id, case)
                self._alerts.move(case)
                changed.add(case.member.claim)
            self._take_ruling(thread_id, case)
        yield from self._judge_claims(changed)

    def _ruling(self, thread_id: str) -> tuple[bool | None, bool]:
        verdict = self._desk.verdicts.get(thread_id)
        return verdict.label == "rumour" if verdict else None, thread_id in self._desk.separated

    def _take_ruling(self, thread_id: str, case: Case) -> None:
        taken = self._ruling(thread_id)[0], case.member.separate
        self._transaction.put((RULED, thread_id), None if taken == (None, False) else taken)
        self._claims.update(case.member, case.latest.probability, taken[0])

    def _judge_claims(self, claim_ids: set[str]) -> Iterator[Alert]:
        for claim_id in sorted(claim_ids):
            members = self._transaction.members(members_of(claim_id))
            self.prefetch(members)
            for thread_id in members:
                yield from self.judge(thread_id, self.case(thread_id))

    def _join(self, thread_id: str, case: Case) -> None:
        text = None if thread_id in self._desk.separated else (case.source or {})["text"]
        case.member = self._claims.join(thread_id, text, case.history[0].at, tuning_for(case.model))

    def _leave(self, thread_id: str, case: Case) -> None:
        self._unwatch(thread_id, case)
        self._transaction.put((RULED, thread_id), None)
        self._claims.leave(thread_id, case.member)

    def _unwatch(self, thread_id: str, case: Case) -> None:
        self._rank(thread_id, case, None)
        self._claims.watch(case.member.claim, case.subscriptions, -1)
        case.subscriptions, case.watchlist = [], ""

    def _rank(self, thread_id: str, case: Case, risk: float | None) -> None:
        for name in case.subscriptions:
            self._transaction.rank(ranking(name), thread_id, risk)
            self._transaction.rank(ranking(None), thread_id, risk)
