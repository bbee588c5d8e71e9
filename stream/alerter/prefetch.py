"""Guesses what a batch will read, so that the store can send it in a few round trips.

Nothing depends on the guess. Whatever it misses is read when it is needed, and the tests run the
Alerter without it too.
"""

from collections.abc import Sequence

from stream.alerter.claims.claims import Claims
from stream.messages import Ended, Score, ThreadUpdate
from stream.stores import schema
from stream.stores.declarations import ONLY_ROW
from stream.stores.transaction import Transaction


def prefetch(updates: Sequence[ThreadUpdate], claims: Claims, transaction: Transaction) -> None:
    transaction.table(schema.APPLIED_VERSION).prefetch([ONLY_ROW])
    transaction.table(schema.THREAD_RESCAN).prefetch([ONLY_ROW])
    prefetch_threads(list({update.thread_id for update in updates}), transaction)
    claims.prefetch_for_joining(
        [u.source.text for u in updates if isinstance(u, Score) and u.source]
    )
    records = transaction.table(schema.THREAD_RECORDS)
    ended = {u.thread_id: records.get(u.thread_id) for u in updates if isinstance(u, Ended)}
    claims.prefetch_for_leaving({name: record.member for name, record in ended.items() if record})


def prefetch_threads(thread_ids: Sequence[str], transaction: Transaction) -> None:
    """Prefetch these threads' records, and the claims that their risks depend on."""
    records = transaction.table(schema.THREAD_RECORDS)
    records.prefetch(thread_ids)
    found = filter(None, map(records.get, thread_ids))
    transaction.table(schema.CLAIMS).prefetch(
        {c for record in found for c in record.member.weights}
    )
