"""What other parts of ttt may ask of the Alerter's state. Nothing here writes."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from stream.alerter.claims.claims import Claims, claim_risk
from stream.alerter.thread_records import ALL_SUBSCRIPTIONS, ThreadRecords
from stream.decisions.in_force import Decisions
from stream.detector.queries import find_posts
from stream.messages import Alert, Reply, Source
from stream.stores import schema
from stream.stores.records import AlertRecord, ThreadRecord
from stream.stores.transaction import Transaction
from stream.stores.views import Ranks

MAX_REPLY_LENGTH = 500


class Page(NamedTuple):
    """Some ids from a ranking, and how many the whole ranking has."""

    ids: list[str]
    total: int


class ClaimSummary(NamedTuple):
    """A claim's risk, and how many threads and verdicts it has."""

    risk: float
    threads: int
    verdicts: int


def read_records(transaction: Transaction, thread_ids: Sequence[str]) -> dict[str, ThreadRecord]:
    """The records of those of these threads that have been scored and have not ended."""
    records = transaction.table(schema.THREAD_RECORDS)
    records.prefetch(thread_ids)
    return {name: record for name in thread_ids if (record := records.get(name)) and record.source}


def riskiest_threads(
    transaction: Transaction, subscription: str | None, skip: int = 0, count: int = -1
) -> Page:
    """The threads that a subscription watches, or with None that any does, the riskiest first."""
    ranking = transaction.index(schema.THREADS_BY_RISK, subscription or ALL_SUBSCRIPTIONS)
    return _highest(ranking, skip, count)


def riskiest_claims(
    transaction: Transaction, subscription: str | None, skip: int = 0, count: int = -1
) -> Page:
    """Claims, by how many of their threads are expected to be rumours."""
    ranking = transaction.index(schema.CLAIMS_BY_RISK, subscription or ALL_SUBSCRIPTIONS)
    return _highest(ranking, skip, count)


def summarise_claim(transaction: Transaction, claim_id: str) -> ClaimSummary:
    claim = Claims(transaction).get(claim_id)
    return ClaimSummary(claim_risk(claim), claim.threads, claim.verdicts)


def threads_of_claim(transaction: Transaction, claim_id: str, count: int = -1) -> list[str]:
    """The earliest first."""
    return list(transaction.index(schema.CLAIM_THREADS, claim_id).stored(count=count))


def describe_alert(transaction: Transaction, alert: AlertRecord, decisions: Decisions) -> Alert:
    """An alert as a message, with those of its thread's posts that have not been erased."""
    record = ThreadRecords(transaction).get(alert.thread_id)
    replies = find_posts(transaction, alert.thread_id, record.weightiest)
    state: Literal["firing", "resolved"] = "resolved" if alert.resolved else "firing"
    return Alert(
        id=f"{alert.alert_id}-{state}",
        alert_id=alert.alert_id,
        thread_id=alert.thread_id,
        subscription=alert.subscription,
        state=state,
        reason=alert.reason,
        claim_id=alert.claim_id,
        claim_threads=summarise_claim(transaction, alert.claim_id).threads,
        notifies=alert.notifies,
        **(alert.resolved or alert.fired).point().model_dump(),
        model=alert.model,
        source=Source(**record.source) if record.source else None,
        history=tuple(entry.point() for entry in record.history),
        replies=tuple(
            Reply(id=node.id, text=node.text[:MAX_REPLY_LENGTH], shift=node.shift)
            for _, node in replies
        ),
        shadow=alert.shadow,
        muted=alert.thread_id in decisions.muted,
        acknowledged=alert.alert_id in decisions.acknowledged,
    )


def _highest(ranking: Ranks, skip: int, count: int) -> Page:
    return Page(
        list(ranking.stored(skip=skip, count=count, descending=True)), ranking.stored_size()
    )
