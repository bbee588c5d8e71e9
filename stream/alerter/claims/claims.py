"""Groups threads into claims, and works out each thread's risk from those that resemble it."""

import hashlib
import math
from collections.abc import Collection, Iterable, Mapping, Sequence

from stream.alerter.claims.term_index import TermIndex
from stream.alerter.claims.tuning import Tuning
from stream.alerter.thread_records import ALL_SUBSCRIPTIONS
from stream.stores import schema
from stream.stores.records import AlertRecord, Claim, Membership
from stream.stores.store import LOCAL_SHARD
from stream.stores.transaction import Transaction

MAX_THREADS = 500  # A full claim takes no more, so that reviewing one takes a bounded time.
GROWTH = 4  # A claim notifies again when it is this many times as large as when it last did.
MIN_THREADS_TO_REPEAT = 10  # A smaller claim does not notify again, however much it has grown.
NEIGHBOURS = 6  # How many of the closest claims count in a thread's risk.
SILENCE_UNIT = 600.0  # The time since a claim's last thread is counted in units of these seconds.
FOUNDER_CLOSENESS = 0.5  # How close a thread is taken to be to the claim that it began.


class Claims:
    """Reads and changes the stored claims for the Alerter. docs/claims.md explains the method."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self._claims = transaction.table(schema.CLAIMS)
        self._index = TermIndex(transaction)

    def get(self, claim_id: str) -> Claim:
        return self._claims.get(claim_id) or Claim()

    def threads(self, claim_id: str) -> list[str]:
        return self._transaction.index(schema.CLAIM_THREADS, claim_id).members()

    def join(
        self, thread_id: str, text: str | None, at: float, tuning: Tuning, shard: str = LOCAL_SHARD
    ) -> Membership:
        """Add a thread to the closest claim, or to a new one. With no `text`, it stands alone."""
        terms = self._index.weigh(text or "")
        similar = self._index.candidates(terms)
        self._prefetch(similar)
        closeness = {
            name: self._index.similarity(terms, name)
            - tuning.fading * math.log1p(abs(at - self.get(name).latest) / SILENCE_UNIT)
            for name in similar
        }
        nearest = sorted(closeness, key=closeness.__getitem__, reverse=True)[:NEIGHBOURS]
        close = (name for name in nearest if closeness[name] >= tuning.join_at)
        claim_id = next((name for name in close if self.get(name).threads < MAX_THREADS), None)
        if not claim_id:
            claim_id = self._begin_claim(thread_id, shard)
            closeness[claim_id] = FOUNDER_CLOSENESS

        claim = self.get(claim_id)
        claim.threads, claim.latest = claim.threads + 1, max(claim.latest, at)
        self._claims.put(claim_id, claim)
        self._transaction.index(schema.CLAIM_THREADS, claim_id).put(thread_id, at)
        self._index.add(thread_id, claim_id, terms)
        weights = {
            name: math.exp(tuning.sharpness * (closeness[name] - FOUNDER_CLOSENESS))
            for name in (claim_id, *nearest)
        }
        return Membership(claim_id, weights, separate=text is None)

    def leave(self, thread_id: str, member: Membership) -> None:
        self.update(member, 0.5, None)  # The logit of 0.5 is 0, so this takes its score back out.
        claim = self.get(member.claim)
        claim.threads -= 1
        self._save(member.claim, claim)
        self._transaction.index(schema.CLAIM_THREADS, member.claim).put(thread_id, None)
        self._index.remove(thread_id, member.claim)

    def update(self, member: Membership, probability: float, is_rumour: bool | None) -> None:
        """Replace a thread's part of its claim's sums with its latest score and verdict."""
        claim, bounded = self.get(member.claim), min(max(probability, 1e-6), 1 - 1e-6)
        logit = math.log(bounded / (1 - bounded))
        claim.logits += logit - member.logit
        claim.verdicts += (is_rumour is not None) - (member.is_rumour is not None)
        claim.rumours += bool(is_rumour) - bool(member.is_rumour)
        member.logit, member.is_rumour = logit, is_rumour
        self._save(member.claim, claim)

    def watch(self, claim_id: str, subscriptions: Iterable[str], change: int) -> None:
        """Count a thread into these subscriptions (+1) or out of them (-1), and rank its claim."""
        claim = self.get(claim_id)
        for name in subscriptions:
            claim.watched[name] = claim.watched.get(name, 0) + change
            if not claim.watched[name]:
                del claim.watched[name]
                self._transaction.index(schema.CLAIMS_BY_RISK, name).put(claim_id, None)
        self._save(claim_id, claim)

    def take_notification(self, alert: AlertRecord) -> bool:
        """Let an alert notify if it is its claim's first, or if the claim has grown much since."""
        claim = self.get(alert.claim_id)
        _, size_then = claim.notified.get(alert.subscription, ("", 0))
        has_grown = claim.threads >= max(GROWTH * size_then, MIN_THREADS_TO_REPEAT)
        if notifies := not size_then or has_grown:
            claim.notified[alert.subscription] = alert.alert_id, claim.threads
            self._save(alert.claim_id, claim)
        return notifies

    def withdraw_notification(self, alert: AlertRecord) -> None:
        """If this was the alert that notified for its claim, let the claim's next one notify."""
        claim = self.get(alert.claim_id)
        if claim.notified.get(alert.subscription, ("", 0))[0] == alert.alert_id:
            del claim.notified[alert.subscription]
            self._save(alert.claim_id, claim)

    def risk(self, member: Membership, tuning: Tuning) -> tuple[float, float]:
        """A thread's risk, and how much of that is due to verdicts."""
        logit_gaps = others = verdicts = rumours = 0.0
        for name, weight in member.weights.items():
            claim = self.get(name)
            # This sums, over the claim's threads, how far each one's logit is above this one's.
            logit_gaps += weight * (claim.logits - claim.threads * member.logit)
            others += weight * (claim.threads - (name == member.claim))
            verdicts += weight * claim.verdicts
            rumours += weight * claim.rumours
        # However many other threads there are, they move the logit at most `others_share` of the
        # way to their own mean.
        shift = tuning.others_share * logit_gaps / (others + tuning.own_weight)
        from_scores = _sigmoid(member.logit + shift)
        risk = (tuning.model_weight * from_scores + rumours) / (tuning.model_weight + verdicts)
        return round(risk, 6), round(risk - from_scores, 6)

    def prefetch_for_joining(self, texts: Sequence[str]) -> None:
        """Hint that threads with these sources will join. Their candidates may change by then."""
        self._index.prefetch_texts(texts)
        self._prefetch({c for t in texts for c in self._index.candidates(self._index.weigh(t))})

    def prefetch_for_leaving(self, members: Mapping[str, Membership]) -> None:
        """Hint that these threads will leave their claims."""
        self._prefetch({member.claim for member in members.values()})
        self._index.prefetch_threads(members)

    def _prefetch(self, claim_ids: Collection[str]) -> None:
        self._claims.prefetch(claim_ids)
        self._index.prefetch_claims(claim_ids)

    def _begin_claim(self, thread_id: str, shard: str) -> str:
        origin = f"{self._transaction.next_number(schema.CLAIM_COUNTER, shard)}\n{thread_id}"
        claim_id = hashlib.sha256(origin.encode()).hexdigest()[:16]
        # Writing it as absent saves asking the store for a claim that cannot be there.
        self._claims.put(claim_id, None)
        self._index.begin_claim(claim_id)
        return claim_id

    def _save(self, claim_id: str, claim: Claim) -> None:
        self._claims.put(claim_id, claim if claim.threads else None)
        expected_rumours = claim_risk(claim) * claim.threads if claim.watched else None
        for name in (ALL_SUBSCRIPTIONS, *claim.watched):
            self._transaction.index(schema.CLAIMS_BY_RISK, name).put(claim_id, expected_rumours)


def claim_risk(claim: Claim) -> float:
    """The mean of a claim's verdicts, with its threads' mean score counted as one more verdict."""
    return (_sigmoid(claim.logits / max(claim.threads, 1)) + claim.rumours) / (1 + claim.verdicts)


def _sigmoid(logit: float) -> float:
    return 1 / (1 + math.exp(-logit))
