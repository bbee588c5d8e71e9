"""Claims, and a thread's risk: its probability, drawn towards what is known of those like it."""

import hashlib
import math
from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import Struct

from stream.claims.index import Index, Terms, profile_key
from stream.claims.tuning import Tuning
from stream.stores.store import Key
from stream.stores.transaction import Transaction

MAX_THREADS = 500  # a full claim takes no more, so that each change costs a bounded time
GROWTH, LEAST_GROWN = 4, 10  # a claim notifies again at four times its threads, from ten on
NEIGHBOURS = 6
SILENCE_UNIT = 600.0
FOUNDER_CLOSENESS = 0.5  # to a claim that a thread began, and so was never compared with


class Claim(Struct, omit_defaults=True):
    threads: int = 0
    logits: float = 0.0  # their sum
    latest: float = 0.0
    verdicts: int = 0
    rumours: int = 0  # of the verdicts
    watched: dict[str, int] = {}  # threads, by subscription
    notified: dict[str, tuple[str, int]] = {}  # by subscription: the alert, and `threads` then

    @property
    def risk(self) -> float:
        return (_sigmoid(self.logits / max(self.threads, 1)) + self.rumours) / (1 + self.verdicts)


class Membership(Struct, array_like=True):
    claim: str
    weights: dict[str, float]  # of its own claim and the nearest others
    logit: float = 0.0
    is_rumour: bool | None = None
    separate: bool = False


def claim_key(claim_id: str) -> Key:
    return "claims", claim_id


def members_of(claim_id: str) -> str:
    """The index of a claim's threads, by time."""
    return f"claim:{claim_id}"


def claim_ranking(subscription: str | None) -> str:
    """The index of claims, by how many of their threads are expected to be rumours."""
    return f"claims-by-risk:{subscription or ''}"


class Claims:
    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self._index = Index(transaction)

    def get(self, claim_id: str) -> Claim:
        return self._transaction.get(claim_key(claim_id), Claim) or Claim()

    def expect_to_join(self, texts: Sequence[str]) -> None:
        """Fetch at once what threads with these sources would each need, were it the only one."""
        self._index.prefetch(texts)
        self._prefetch({c for t in texts for c in self._index.candidates(self._index.weigh(t))})

    def expect_to_leave(self, members: Mapping[str, Membership]) -> None:
        profiles = (profile_key(member.claim) for member in members.values())
        self._transaction.prefetch([*map(_terms_key, members), *profiles])
        self._index.prefetch_terms(name for thread in members for name in self._terms(thread))

    def join(self, thread_id: str, text: str | None, at: float, tuning: Tuning) -> Membership:
        """The closest claim, or a new one. With no `text` to go by, a thread stays alone."""
        terms = self._index.weigh(text or "")
        similar = self._index.candidates(terms)
        self._prefetch(similar)
        closeness = {
            name: self._index.likeness(terms, name)
            - tuning.fading * math.log1p(abs(at - self.get(name).latest) / SILENCE_UNIT)
            for name in similar
        }
        nearest = sorted(closeness, key=closeness.__getitem__, reverse=True)[:NEIGHBOURS]
        close = (name for name in nearest if closeness[name] >= tuning.join_at)
        claim_id = next((name for name in close if self.get(name).threads < MAX_THREADS), None)
        if not claim_id:
            origin = f"{self._transaction.count('claims')}\n{thread_id}"
            claim_id = hashlib.sha256(origin.encode()).hexdigest()[:16]
            closeness[claim_id] = FOUNDER_CLOSENESS
            for key in (claim_key(claim_id), profile_key(claim_id)):
                self._transaction.put(key, None)  # it is new, so the store need not be asked

        claim = self.get(claim_id)
        claim.threads, claim.latest = claim.threads + 1, max(claim.latest, at)
        self._transaction.put(claim_key(claim_id), claim)
        self._transaction.rank(members_of(claim_id), thread_id, at)
        self._transaction.put(_terms_key(thread_id), terms)
        self._index.add(claim_id, terms)
        weights = {
            name: math.exp(tuning.sharpness * (closeness[name] - FOUNDER_CLOSENESS))
            for name in (claim_id, *nearest)
        }
        return Membership(claim_id, weights, separate=text is None)

    def leave(self, thread_id: str, member: Membership) -> None:
        self.update(member, 0.5, None)
        claim = self.get(member.claim)
        claim.threads -= 1
        self._save(member.claim, claim)
        self._transaction.rank(members_of(member.claim), thread_id, None)
        terms = self._terms(thread_id)
        self._transaction.put(_terms_key(thread_id), None)
        self._index.remove(member.claim, terms)

    def update(self, member: Membership, probability: float, is_rumour: bool | None) -> None:
        """Tell a claim of a thread's latest score and verdict."""
        claim, bounded = self.get(member.claim), min(max(probability, 1e-6), 1 - 1e-6)
        logit = math.log(bounded / (1 - bounded))
        claim.logits += logit - member.logit
        claim.verdicts += (is_rumour is not None) - (member.is_rumour is not None)
        claim.rumours += bool(is_rumour) - bool(member.is_rumour)
        member.logit, member.is_rumour = logit, is_rumour
        self._save(member.claim, claim)

    def watch(self, claim_id: str, subscriptions: Iterable[str], change: int) -> None:
        """Count a thread in or out of these subscriptions, and rank its claim under them."""
        claim = self.get(claim_id)
        for name in subscriptions:
            claim.watched[name] = claim.watched.get(name, 0) + change
            if not claim.watched[name]:
                del claim.watched[name]
                self._transaction.rank(claim_ranking(name), claim_id, None)
        self._save(claim_id, claim)

    def is_news(self, claim_id: str, subscription: str, alert_id: str) -> bool:
        """Whether this alert should notify: it is its claim's first, or the claim has soared."""
        claim = self.get(claim_id)
        _, before = claim.notified.get(subscription, ("", 0))
        if news := not before or claim.threads >= max(GROWTH * before, LEAST_GROWN):
            claim.notified[subscription] = alert_id, claim.threads
            self._save(claim_id, claim)
        return news

    def retract(self, claim_id: str, subscription: str, alert_id: str) -> None:
        """If this alert spoke for its claim, the next one will notify."""
        claim = self.get(claim_id)
        if claim.notified.get(subscription, ("", 0))[0] == alert_id:
            del claim.notified[subscription]
            self._save(claim_id, claim)

    def risk(self, member: Membership, tuning: Tuning) -> tuple[float, float]:
        """The risk, and how much of it is due to verdicts."""
        pull = mass = verdicts = rumours = 0.0
        for name, weight in member.weights.items():
            claim = self.get(name)
            pull += weight * (claim.logits - claim.threads * member.logit)
            mass += weight * (claim.threads - (name == member.claim))
            verdicts += weight * claim.verdicts
            rumours += weight * claim.rumours
        # However many they are, the others never drown a thread's own score.
        scores = _sigmoid(member.logit + tuning.others_share * pull / (mass + tuning.own_weight))
        risk = (tuning.model_weight * scores + rumours) / (tuning.model_weight + verdicts)
        return round(risk, 6), round(risk - scores, 6)

    def _prefetch(self, claim_ids: Collection[str]) -> None:
        self._transaction.prefetch([*map(claim_key, claim_ids), *map(profile_key, claim_ids)])

    def _terms(self, thread_id: str) -> Terms:
        return self._transaction.get(_terms_key(thread_id), Terms) or {}

    def _save(self, claim_id: str, claim: Claim) -> None:
        self._transaction.put(claim_key(claim_id), claim if claim.threads else None)
        weight = claim.risk * claim.threads if claim.watched else None
        for name in (None, *claim.watched):
            self._transaction.rank(claim_ranking(name), claim_id, weight)


def _terms_key(thread_id: str) -> Key:
    return "thread-terms", thread_id


def _sigmoid(logit: float) -> float:
    return 1 / (1 + math.exp(-logit))
