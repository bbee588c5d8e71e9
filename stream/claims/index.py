"""Finds the claims closest to a source post, by the rare words and the links that they share.

It holds hashes, never words. A thread that leaves takes all of its own with it.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from hashlib import blake2b
from itertools import chain, islice

from msgspec import Struct

from stream.desk.words import words_of
from stream.stores.store import Key
from stream.stores.transaction import Transaction
from ttt_core.text import MAX_CHARACTERS, clean

STEM = 5
MAX_WORDS, MAX_LINKS = 48, 4
CLAIMS_TO_A_TERM = 16  # the latest
CANDIDATES = 12
SHARED_LINK = 0.2
PRIOR_POSTS, PRIOR_USES = 20, 3  # so that the first few posts do not make every word look rare
BLANKS = {"http", "user"}  # what `clean` leaves of links and handles
SIZE = "claim-terms", "threads"

Terms = dict[str, float]  # a link weighs 0


class _Term(Struct, array_like=True):
    threads: int = 0
    claims: list[str] = []


def profile_key(claim: str) -> Key:
    return "claim-profiles", claim


class Index:
    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self._words_and_links = cache(_words_and_links)

    def prefetch(self, texts: Iterable[str]) -> None:
        self.prefetch_terms(name for text in texts for name in chain(*self._words_and_links(text)))

    def prefetch_terms(self, names: Iterable[str]) -> None:
        self._transaction.prefetch([SIZE, *(("claim-terms", name) for name in names)])

    def weigh(self, text: str) -> Terms:
        """A unit vector, in which a word weighs more the fewer of the stored threads have it."""
        self.prefetch([text])
        words, links = self._words_and_links(text)
        posts = (self._transaction.get(SIZE, int) or 0) + PRIOR_POSTS
        rarity = [math.log(posts / (self._term(word).threads + PRIOR_USES)) for word in words]
        length = math.hypot(*rarity)
        return dict.fromkeys(links, 0.0) | {
            w: r / length for w, r in zip(words, rarity, strict=True)
        }

    def candidates(self, terms: Terms) -> list[str]:
        """The claims that share the most with these terms."""
        shared: defaultdict[str, float] = defaultdict(float)
        for term, weight in terms.items():
            share = weight**2 or 1
            for claim in self._term(term).claims:
                shared[claim] += share
        return sorted(shared, key=shared.__getitem__, reverse=True)[:CANDIDATES]

    def likeness(self, terms: Terms, claim: str) -> float:
        """Their cosine, and whatever a shared link adds."""
        profile = self._profile(claim)
        shared = [name for name in terms if name in profile]
        length = math.hypot(*[total for _, total in profile.values()]) or 1
        cosine = sum(terms[name] * profile[name][1] for name in shared) / length
        return cosine + SHARED_LINK * any(terms[name] == 0 for name in shared)

    def add(self, claim: str, terms: Terms) -> None:
        self._count(claim, terms, +1)

    def remove(self, claim: str, terms: Terms) -> None:
        self.prefetch_terms(terms)
        self._count(claim, terms, -1)

    def _count(self, claim: str, terms: Terms, sign: int) -> None:
        profile = self._profile(claim)
        for name, weight in terms.items():
            uses, total = profile.pop(name, (0, 0.0))
            term = self._term(name)
            term.threads += sign
            if sign > 0 or uses + sign == 0:
                others = [other for other in term.claims if other != claim]
                term.claims = (others + [claim] * (sign > 0))[-CLAIMS_TO_A_TERM:]
            if uses + sign:
                profile[name] = uses + sign, total + sign * weight
            self._transaction.put(("claim-terms", name), term if term.threads else None)
        self._transaction.put(profile_key(claim), profile or None)
        self._transaction.put(SIZE, (self._transaction.get(SIZE, int) or 0) + sign or None)

    def _term(self, name: str) -> _Term:
        return self._transaction.get(("claim-terms", name), _Term) or _Term()

    def _profile(self, claim: str) -> dict[str, tuple[int, float]]:
        """For each term, how many of a claim's threads have it, and their weights' sum."""
        return self._transaction.get(profile_key(claim), dict[str, tuple[int, float]]) or {}


def _words_and_links(text: str) -> tuple[list[str], list[str]]:
    stems = dict.fromkeys(word[:STEM] for word in words_of(clean(text)) if word not in BLANKS)
    found = re.findall(r"https?://(\S+\w)", text[: 4 * MAX_CHARACTERS])
    links = [_hash(link) for link in found[:MAX_LINKS] if "/" in link]
    return [_hash(stem) for stem in islice(stems, MAX_WORDS)], links


def _hash(term: str) -> str:
    return blake2b(term.encode(), digest_size=5).hexdigest()
