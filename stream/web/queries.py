"""Answers the API's questions, from what the two stages have stored and people have decided."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from stream.alerter.queries import (
    read_records,
    riskiest_claims,
    riskiest_threads,
    summarise_claim,
    threads_of_claim,
)
from stream.decisions.in_force import Decisions
from stream.detector.queries import StoredThread, find_posts, read_thread
from stream.messages import Source
from stream.stores.records import AlertRecord, Node, ThreadRecord
from stream.stores.store import Store
from stream.stores.transaction import Transaction
from stream.web.views import (
    AlertView,
    ClaimList,
    ClaimRow,
    ClaimView,
    PostView,
    ThreadList,
    ThreadRow,
    ThreadView,
)

POSTS_PER_PAGE = 500
LISTED_TEXT = 400  # How many characters of a post a list shows.
SHOWN_TEXT = 4000  # How many an open thread shows.
EXPORT_BATCH = 500


class Queries:
    """Builds the views that the API returns and the command prints. It never writes."""

    def __init__(self, store: Store, decisions: Decisions) -> None:
        self.decisions = decisions
        self._store = store

    def threads(self, subscription: str | None, offset: int, limit: int) -> ThreadList:
        page = riskiest_threads(Transaction(self._store), subscription, offset, limit)
        return ThreadList(total=page.total, threads=self._rows(page.ids, LISTED_TEXT))

    def all_threads(self, subscription: str | None) -> Iterator[list[ThreadRow]]:
        """Every watched thread with its whole text, in batches."""
        ids = riskiest_threads(Transaction(self._store), subscription).ids
        for start in range(0, len(ids), EXPORT_BATCH):
            yield self._rows(ids[start : start + EXPORT_BATCH], None)

    def claims(self, subscription: str | None, offset: int, limit: int) -> ClaimList:
        page = riskiest_claims(Transaction(self._store), subscription, offset, limit)
        views = (self.claim(claim_id, most_threads=1) for claim_id in page.ids)
        return ClaimList(total=page.total, claims=[ClaimRow(**dict(v)) for v in views if v])

    def claim(self, claim_id: str, most_threads: int = -1) -> ClaimView | None:
        transaction = Transaction(self._store)
        claim = summarise_claim(transaction, claim_id)
        rows = self._rows(threads_of_claim(transaction, claim_id, most_threads), LISTED_TEXT)
        if not rows:
            return None
        return ClaimView(
            claim_id=claim_id,
            risk=round(claim.risk, 6),
            size=claim.threads,
            verdicts=claim.verdicts,
            first=rows[0],
            threads=rows,
        )

    def has_thread(self, thread_id: str) -> bool:
        return bool(read_records(Transaction(self._store), [thread_id]))

    def thread(self, thread_id: str, start: int) -> ThreadView | None:
        """A thread, with one page of its posts from the number `start`."""
        transaction = Transaction(self._store)
        if not (record := read_records(transaction, [thread_id]).get(thread_id)):
            return None
        stop = start + POSTS_PER_PAGE
        head, posts = read_thread(transaction, thread_id, start, stop)
        weightiest = find_posts(transaction, thread_id, record.weightiest)
        return ThreadView(
            **dict(self._row(thread_id, record, SHOWN_TEXT)),
            claim_threads=summarise_claim(transaction, record.member.claim).threads,
            history=[entry.point() for entry in record.history],
            weightiest=[_post(number, node) for number, node in weightiest],
            tree=[_post(number, node) for number, node in posts],
            next_start=stop if stop < head.size else None,
        )

    def whole_thread(self, thread_id: str) -> StoredThread:
        return read_thread(Transaction(self._store), thread_id)

    def _rows(self, thread_ids: Sequence[str], text_length: int | None) -> list[ThreadRow]:
        records = read_records(Transaction(self._store), thread_ids)
        return [self._row(name, record, text_length) for name, record in records.items()]

    def _row(self, thread_id: str, record: ThreadRecord, text_length: int | None) -> ThreadRow:
        source, verdict = Source(**record.source or {}), self.decisions.verdicts.get(thread_id)
        return ThreadRow(
            thread_id=thread_id,
            risk=record.latest.risk,
            probability=record.latest.probability,
            by_verdicts=record.by_verdicts,
            claim_id=record.member.claim,
            separate=thread_id in self.decisions.separated,
            posts=record.latest.posts,
            began_at=record.history[0].point().at,
            updated_at=record.latest.point().at,
            text=source.text[:text_length],
            link=source.link,
            language=source.language,
            language_known=source.language_known,
            subscriptions=record.subscriptions,
            alerts=[self._alert(alert) for alert in record.alerts],
            muted=thread_id in self.decisions.muted,
            verdict=verdict.label if verdict else None,
            model=record.model,
        )

    def _alert(self, alert: AlertRecord) -> AlertView:
        return AlertView(
            alert_id=alert.alert_id,
            subscription=alert.subscription,
            state="resolved" if alert.resolved else "firing",
            reason=alert.reason,
            fired=alert.fired.point(),
            resolved=alert.resolved.point() if alert.resolved else None,
            shadow=alert.shadow,
            acknowledged=alert.alert_id in self.decisions.acknowledged,
        )


def _post(number: int, node: Node) -> PostView:
    return PostView(
        number=number,
        parent=node.parent,
        id=node.id,
        author_id=node.author_id,
        created_at=datetime.fromtimestamp(node.created_at, UTC),
        text=node.text[:SHOWN_TEXT],
        attention=node.attention,
        shift=node.shift,
    )
