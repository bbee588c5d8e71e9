"""The Alerter's record of each scored thread, and the rankings of those threads."""

from collections.abc import Iterable

from stream.decisions.rescan import Rescan
from stream.messages import Score
from stream.stores import schema
from stream.stores.declarations import ONLY_ROW
from stream.stores.records import HistoryEntry, ThreadRecord
from stream.stores.transaction import Transaction

MAX_HISTORY = 100
ALL_SUBSCRIPTIONS = ""  # Names the ranking of everything that any subscription watches.


class ThreadRecords:
    """Reads and writes thread records for the Alerter, and ranks them by risk and by arrival."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self._records = transaction.table(schema.THREAD_RECORDS)
        self._by_arrival = transaction.index(schema.THREADS_BY_ARRIVAL)
        self.rescan = Rescan(self._by_arrival, transaction.table(schema.THREAD_RESCAN), ONLY_ROW)

    def get(self, thread_id: str) -> ThreadRecord:
        """A thread that has no record gets an empty one, which is not stored until it is put."""
        return self._records.get(thread_id) or ThreadRecord()

    def put(self, thread_id: str, record: ThreadRecord | None) -> None:
        self._records.put(thread_id, record)

    def note_arrival(self, thread_id: str, shard: str) -> None:
        self._by_arrival.put(thread_id, self._transaction.next_number(schema.THREAD_COUNTER, shard))

    def forget_arrival(self, thread_id: str) -> None:
        self._by_arrival.put(thread_id, None)

    def rank(self, thread_id: str, subscriptions: Iterable[str], risk: float | None) -> None:
        """Rank a thread under these subscriptions. A risk of None takes it out of them."""
        for name in subscriptions:
            self._transaction.index(schema.THREADS_BY_RISK, name).put(thread_id, risk)
            self._transaction.index(schema.THREADS_BY_RISK, ALL_SUBSCRIPTIONS).put(thread_id, risk)


def is_new(score: Score, record: ThreadRecord) -> bool:
    """False for a score that Kafka has repeated, and for one of a thread that has ended."""
    if not record.history:
        return score.source is not None
    # Time is compared first, because a thread that was rebuilt from Kafka after a loss of state
    # may number its revisions differently.
    before = record.latest.at, record.revision, record.latest.posts
    return bool(record.source) and (score.at.timestamp(), score.revision, score.posts) > before


def add_score(record: ThreadRecord, score: Score) -> None:
    """Add a score to a record. Its risk is the probability until the Alerter has worked it out."""
    if score.source:
        record.source = score.source.model_dump(exclude_defaults=True)
    record.revision, record.model, record.weightiest = score.revision, score.model, score.weightiest
    if len(record.history) == MAX_HISTORY:
        del record.history[1::2]  # Dropping every other entry keeps the shape of the whole curve.
    at = score.at.timestamp()
    record.history.append(HistoryEntry(at, score.posts, score.probability, score.probability))
