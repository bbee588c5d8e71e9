"""What the page shows, read from the store and the desk."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice

from stream.cases import Case, Firing, case_key, ranking
from stream.claims.claims import Claims, claim_ranking, members_of
from stream.desk.desk import Desk
from stream.messages import Source
from stream.stores.store import Store
from stream.stores.transaction import Transaction
from stream.thread import Node, Thread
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

POSTS_TO_A_PAGE = 500
LISTED_TEXT = 400
SHOWN_TEXT = 4000
EXPORT_BATCH = 500


class Board:
    def __init__(self, store: Store, desk: Desk) -> None:
        self.desk = desk
        self._store = store

    def threads(self, subscription: str | None, offset: int, limit: int) -> ThreadList:
        index = ranking(subscription)
        ranked = self._store.ranked(index, skip=offset, count=limit, descending=True)
        return ThreadList(total=self._store.size(index), threads=self._rows([*ranked], LISTED_TEXT))

    def all_threads(self, subscription: str | None) -> Iterator[list[ThreadRow]]:
        ranked = iter(self._store.ranked(ranking(subscription), descending=True))
        while some := list(islice(ranked, EXPORT_BATCH)):
            yield self._rows(some, None)

    def claims(self, subscription: str | None, offset: int, limit: int) -> ClaimList:
        index = claim_ranking(subscription)
        ranked = self._store.ranked(index, skip=offset, count=limit, descending=True)
        views = (self.claim(claim_id, most=1) for claim_id in ranked)
        claims = [ClaimRow(**dict(view)) for view in views if view]
        return ClaimList(total=self._store.size(index), claims=claims)

    def claim(self, claim_id: str, most: int = -1) -> ClaimView | None:
        claim = Claims(Transaction(self._store)).get(claim_id)
        rows = self._rows([*self._store.ranked(members_of(claim_id), count=most)], LISTED_TEXT)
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

    def has(self, thread_id: str) -> bool:
        return bool(self._rows([thread_id], 0))

    def thread(self, thread_id: str, start: int) -> ThreadView | None:
        transaction = Transaction(self._store)
        case = transaction.get(case_key(thread_id), Case)
        if not case or not case.source:
            return None
        thread, stop = Thread(thread_id, transaction), start + POSTS_TO_A_PAGE
        weightiest = thread.find(case.weightiest)
        return ThreadView(
            **dict(self._row(thread_id, case, SHOWN_TEXT)),
            claim_threads=Claims(transaction).get(case.member.claim).threads,
            history=[moment.point() for moment in case.history],
            weightiest=[_post(thread.number_of(node.id) or 0, node) for node in weightiest],
            tree=[_post(number, node) for number, node in thread.nodes(start, stop)],
            next_start=stop if stop < thread.head.size else None,
        )

    def tree(self, thread_id: str) -> Thread:
        return Thread(thread_id, Transaction(self._store))

    def _rows(self, thread_ids: Sequence[str], length: int | None) -> list[ThreadRow]:
        transaction = Transaction(self._store)
        transaction.prefetch(map(case_key, thread_ids))
        cases = ((name, transaction.get(case_key(name), Case)) for name in thread_ids)
        return [self._row(name, case, length) for name, case in cases if case and case.source]

    def _row(self, thread_id: str, case: Case, length: int | None) -> ThreadRow:
        source, verdict = Source(**case.source or {}), self.desk.verdicts.get(thread_id)
        return ThreadRow(
            thread_id=thread_id,
            risk=case.latest.risk,
            probability=case.latest.probability,
            by_verdicts=case.by_verdicts,
            claim_id=case.member.claim,
            separate=thread_id in self.desk.separated,
            posts=case.latest.posts,
            began_at=case.history[0].point().at,
            updated_at=case.latest.point().at,
            text=source.text[:length],
            link=source.link,
            language=source.language,
            language_known=source.language_known,
            subscriptions=case.subscriptions,
            alerts=[self._alert(firing) for firing in case.alerts],
            muted=thread_id in self.desk.muted,
            verdict=verdict.label if verdict else None,
            model=case.model,
        )

    def _alert(self, firing: Firing) -> AlertView:
        return AlertView(
            alert_id=firing.alert_id,
            subscription=firing.subscription,
            state="resolved" if firing.resolved else "firing",
            reason=firing.reason,
            fired=firing.fired.point(),
            resolved=firing.resolved.point() if firing.resolved else None,
            shadow=firing.shadow,
            acknowledged=firing.alert_id in self.desk.acknowledged,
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
