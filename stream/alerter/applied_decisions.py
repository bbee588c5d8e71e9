"""Keeps track of which verdicts and separations the claims already reflect."""

from stream.decisions.in_force import Decisions
from stream.stores import schema
from stream.stores.declarations import ONLY_ROW
from stream.stores.records import Membership, ThreadDecisions
from stream.stores.transaction import Transaction

NO_DECISIONS = ThreadDecisions()


class AppliedDecisions:
    """Compares the decisions in force with those that the Alerter has applied.

    The applied ones are stored, so the Alerter finds the difference after a restart too.
    """

    def __init__(self, decisions: Decisions, transaction: Transaction) -> None:
        self._decisions = decisions
        self._applied = transaction.table(schema.APPLIED_DECISIONS)
        self._version = transaction.table(schema.APPLIED_VERSION)

    def is_up_to_date(self) -> bool:
        return (self._version.get(ONLY_ROW) or "") == self._decisions.claims_version

    def in_force(self, thread_id: str) -> ThreadDecisions:
        """The verdict and the separation that now apply to a thread."""
        verdict = self._decisions.verdicts.get(thread_id)
        is_rumour = verdict.label == "rumour" if verdict else None
        return ThreadDecisions(is_rumour, thread_id in self._decisions.separated)

    def take_changed_threads(self) -> list[str]:
        """The threads whose decisions differ from the applied ones. The caller must apply them."""
        if self.is_up_to_date():
            return []
        self._version.put(ONLY_ROW, self._decisions.claims_version)
        # These are copied, because another Python thread may be adding to them.
        decided = {*self._decisions.verdicts.copy(), *self._decisions.separated.copy()}
        return [
            thread_id
            for thread_id in sorted(decided.union(self._applied.ids()))
            if self._applied.get(thread_id) != self.in_force(thread_id)
        ]

    def note(self, thread_id: str, member: Membership) -> None:
        """Record the decisions that a thread's membership now reflects."""
        applied = ThreadDecisions(member.is_rumour, member.separate)
        self._applied.put(thread_id, None if applied == NO_DECISIONS else applied)

    def forget(self, thread_id: str) -> None:
        self._applied.put(thread_id, None)
