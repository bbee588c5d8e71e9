"""The second stage: scores and people's decisions go in, and risks and alerts come out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from msgspec import structs

from stream.alerter.alerts import Alerts
from stream.alerter.applied_decisions import AppliedDecisions
from stream.alerter.claims.claims import Claims
from stream.alerter.claims.tuning import tuning_for
from stream.alerter.prefetch import prefetch, prefetch_threads
from stream.alerter.thread_records import ThreadRecords, add_score, is_new
from stream.decisions.in_force import Decisions
from stream.messages import Alert, Ended, Score, ThreadUpdate
from stream.stores.records import ThreadRecord
from stream.stores.store import LOCAL_SHARD, Store
from stream.stores.transaction import Transaction


@dataclass
class Alerter:
    """Gives each score a claim and a risk, and fires and resolves alerts.

    It compares threads with each other, so only one Alerter may write to a store at a time.
    """

    default_threshold: Callable[[str], float]  # Takes the name of the weights that made a score.
    decisions: Decisions = field(default_factory=Decisions)
    sinks: Sequence[str] = ()

    def process(
        self,
        updates: Sequence[ThreadUpdate],
        transaction: Transaction,
        shard: str = LOCAL_SHARD,
        deliver: bool = True,
    ) -> list[Score | Alert]:
        """Each new score with its risk, followed by the alerts that it caused.

        With `deliver` false, alerts are recorded but not queued for the sinks.
        """
        return _Batch(self, transaction, shard, deliver).apply(updates)

    def is_rescanning(self, store: Store) -> bool:
        """Whether even an empty batch has work to do, because of what people have decided."""
        transaction = Transaction(store)
        return not (
            AppliedDecisions(self.decisions, transaction).is_up_to_date()
            and ThreadRecords(transaction).rescan.is_done(self.decisions.watchlist)
        )


class _Batch:
    """Applies one batch of updates, after any decisions that are new since the last batch."""

    def __init__(
        self, alerter: Alerter, transaction: Transaction, shard: str, deliver: bool
    ) -> None:
        self._watchlist = alerter.decisions.watchlist
        self._default_threshold = alerter.default_threshold
        self._transaction = transaction
        self._shard = shard
        self._records = ThreadRecords(transaction)
        self._claims = Claims(transaction)
        self._applied = AppliedDecisions(alerter.decisions, transaction)
        self._alerts = Alerts(alerter.decisions, alerter.sinks, transaction, shard, deliver)

    def apply(self, updates: Sequence[ThreadUpdate]) -> list[Score | Alert]:
        prefetch(updates, self._claims, self._transaction)
        rescanned = self._records.rescan.next_threads(self._watchlist)
        outputs: list[Score | Alert] = [*self._apply_new_decisions(), *self._review_all(rescanned)]
        for update in updates:
            record = self._records.get(update.thread_id)
            if isinstance(update, Ended):
                outputs += self._end(update, record)
            elif is_new(update, record):
                outputs += self._add_score(update, record)
        return outputs

    def _add_score(self, score: Score, record: ThreadRecord) -> list[Score | Alert]:
        thread_id, is_first = score.thread_id, not record.history
        add_score(record, score)
        if is_first:
            self._records.note_arrival(thread_id, self._shard)
            self._join_claim(thread_id, record)
            self._apply_verdict(thread_id, record)
        self._claims.update(record.member, score.probability, record.member.is_rumour)
        alerts = list(self._review(thread_id, record))
        added = {"claim_id": record.member.claim, "risk": record.latest.risk}
        return [score.model_copy(update=added), *alerts]

    def _review(self, thread_id: str, record: ThreadRecord) -> Iterator[Alert]:
        """Bring a thread's risk, subscriptions, ranks and alerts up to date, and store them."""
        if not record.source:
            return
        self._records.put(thread_id, record)
        risk, record.by_verdicts = self._claims.risk(record.member, tuning_for(record.model))
        record.history[-1] = structs.replace(record.latest, risk=risk)
        if record.watchlist != self._watchlist.version:
            self._unwatch(thread_id, record)
            text, author_id = record.source["text"], record.source.get("author_id")
            record.subscriptions = self._watchlist.matches(text, author_id)
            record.watchlist = self._watchlist.version
            self._claims.watch(record.member.claim, record.subscriptions, +1)
        self._records.rank(thread_id, record.subscriptions, risk)
        subscriptions = [self._watchlist.subscriptions[name] for name in record.subscriptions]
        threshold = self._default_threshold(record.model)
        yield from self._alerts.review(thread_id, record, subscriptions, threshold)

    def _end(self, ended: Ended, record: ThreadRecord) -> Iterator[Alert]:
        if not record.history:
            return
        # A deleted thread keeps a stub until it expires, so that its late scores are refused.
        stub = ThreadRecord(history=[record.latest]) if ended.reason == "deleted" else None
        self._records.put(ended.thread_id, stub)
        if record.source:
            self._records.forget_arrival(ended.thread_id)
            last = structs.replace(record.latest, at=ended.at.timestamp())
            for alert in record.firing:
                yield self._alerts.resolve(alert, last, ended.reason)
            had_verdict = record.member.is_rumour is not None
            self._leave_claim(ended.thread_id, record)
            if had_verdict:
                yield from self._review_claims({record.member.claim})

    def _apply_new_decisions(self) -> Iterator[Alert]:
        """Pass new verdicts and separations on to their claims, and review those claims."""
        changed_claims = set()
        for thread_id in self._applied.take_changed_threads():
            if not (record := self._records.get(thread_id)).source:
                continue
            changed_claims.add(record.member.claim)
            if record.member.separate != self._applied.in_force(thread_id).separate:
                self._leave_claim(thread_id, record)
                self._join_claim(thread_id, record)
                self._alerts.follow_to_new_claim(record)
                changed_claims.add(record.member.claim)
            self._apply_verdict(thread_id, record)
        yield from self._review_claims(changed_claims)

    def _apply_verdict(self, thread_id: str, record: ThreadRecord) -> None:
        is_rumour = self._applied.in_force(thread_id).is_rumour
        self._claims.update(record.member, record.latest.probability, is_rumour)
        self._applied.note(thread_id, record.member)

    def _review_claims(self, claim_ids: set[str]) -> Iterator[Alert]:
        for claim_id in sorted(claim_ids):
            yield from self._review_all(self._claims.threads(claim_id))

    def _review_all(self, thread_ids: Sequence[str]) -> Iterator[Alert]:
        prefetch_threads(thread_ids, self._transaction)
        for thread_id in thread_ids:
            yield from self._review(thread_id, self._records.get(thread_id))

    def _join_claim(self, thread_id: str, record: ThreadRecord) -> None:
        is_separate = self._applied.in_force(thread_id).separate
        text = None if is_separate else (record.source or {})["text"]
        began, tuning = record.history[0].at, tuning_for(record.model)
        record.member = self._claims.join(thread_id, text, began, tuning, self._shard)

    def _leave_claim(self, thread_id: str, record: ThreadRecord) -> None:
        self._unwatch(thread_id, record)
        self._applied.forget(thread_id)
        self._claims.leave(thread_id, record.member)

    def _unwatch(self, thread_id: str, record: ThreadRecord) -> None:
        self._records.rank(thread_id, record.subscriptions, None)
        self._claims.watch(record.member.claim, record.subscriptions, -1)
        record.subscriptions, record.watchlist = [], ""
