"""Finds the claims closest to a source post, by the rare words and the links that they share."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from hashlib import blake2b
from itertools import chain, islice

from stream.decisions.words import words_of
from stream.stores import schema
from stream.stores.declarations import ONLY_ROW
from stream.stores.records import TermUse, TermWeights
from stream.stores.transaction import Transaction
from ttt_core.text.cleaning import MAX_CHARACTERS, clean

STEM_LENGTH = 5
MAX_WORDS, MAX_LINKS = 48, 4
CLAIMS_PER_TERM = 16  # A term leads only to the latest claims that have it.
CANDIDATES = 12
SHARED_LINK = 0.2  # What a link in common adds to the similarity.
# These are added to the counts, so that the first few posts do not make every word look rare.
PRIOR_POSTS, PRIOR_USES = 20, 3
PLACEHOLDERS = {"http", "user"}  # What `clean` leaves in place of links and handles.


class TermIndex:
    """An inverted index from terms to claims, which `Claims` uses to place a new thread.

    A term is the hash of a word's stem or of a link, so the index holds no text. When a thread
    leaves, everything that it added is taken out again.
    """

    def __init__(self, transaction: Transaction) -> None:
        self._terms = transaction.table(schema.TERMS)
        self._size = transaction.table(schema.INDEXED_THREADS)
        self._profiles = transaction.table(schema.CLAIM_PROFILES)
        self._thread_terms = transaction.table(schema.THREAD_TERMS)
        self._split_texts: dict[str, tuple[list[str], list[str]]] = {}

    def weigh(self, text: str) -> TermWeights:
        """A unit vector, in which a word weighs more the fewer of the stored threads have it."""
        self.prefetch_texts([text])
        words, links = self._split(text)
        posts = (self._size.get(ONLY_ROW) or 0) + PRIOR_POSTS
        rarity = [math.log(posts / (self._use(word).threads + PRIOR_USES)) for word in words]
        length = math.hypot(*rarity)
        weights = {word: rare / length for word, rare in zip(words, rarity, strict=True)}
        return dict.fromkeys(links, 0.0) | weights

    def candidates(self, terms: TermWeights) -> list[str]:
        """The claims that share the most with these terms."""
        shared: defaultdict[str, float] = defaultdict(float)
        for term, weight in terms.items():
            share = weight**2 or 1  # A link counts as much as all of the words together.
            for claim_id in self._use(term).claims:
                shared[claim_id] += share
        return sorted(shared, key=shared.__getitem__, reverse=True)[:CANDIDATES]

    def similarity(self, terms: TermWeights, claim_id: str) -> float:
        """The cosine between these terms and a claim's, and more if they share a link."""
        profile = self._profiles.get(claim_id) or {}
        shared = [term for term in terms if term in profile]
        length = math.hypot(*[total for _, total in profile.values()]) or 1
        cosine = sum(terms[term] * profile[term][1] for term in shared) / length
        return cosine + SHARED_LINK * any(terms[term] == 0 for term in shared)

    def begin_claim(self, claim_id: str) -> None:
        """Note that a new claim has no profile yet, which saves asking the store for one."""
        self._profiles.put(claim_id, None)

    def add(self, thread_id: str, claim_id: str, terms: TermWeights) -> None:
        self._thread_terms.put(thread_id, terms)
        self._count(claim_id, terms, +1)

    def remove(self, thread_id: str, claim_id: str) -> None:
        terms = self._thread_terms.get(thread_id) or {}
        self._thread_terms.put(thread_id, None)
        self._terms.prefetch(terms)
        self._count(claim_id, terms, -1)

    def prefetch_texts(self, texts: Iterable[str]) -> None:
        self._size.prefetch([ONLY_ROW])
        self._terms.prefetch(term for text in texts for term in chain(*self._split(text)))

    def prefetch_threads(self, thread_ids: Collection[str]) -> None:
        self._size.prefetch([ONLY_ROW])
        self._thread_terms.prefetch(thread_ids)
        for thread_id in thread_ids:
            self._terms.prefetch(self._thread_terms.get(thread_id) or ())

    def prefetch_claims(self, claim_ids: Iterable[str]) -> None:
        self._profiles.prefetch(claim_ids)

    def _count(self, claim_id: str, terms: TermWeights, sign: int) -> None:
        """Add a thread's terms to a claim (+1), or take them out (-1)."""
        profile = self._profiles.get(claim_id) or {}
        for term, weight in terms.items():
            threads, total = profile.pop(term, (0, 0.0))
            use = self._use(term)
            use.threads += sign
            if sign > 0 or threads + sign == 0:
                others = [other for other in use.claims if other != claim_id]
                use.claims = ([*others, claim_id] if sign > 0 else others)[-CLAIMS_PER_TERM:]
            if threads + sign:
                profile[term] = threads + sign, total + sign * weight
            self._terms.put(term, use if use.threads else None)
        self._profiles.put(claim_id, profile or None)
        self._size.put(ONLY_ROW, (self._size.get(ONLY_ROW) or 0) + sign or None)

    def _use(self, term: str) -> TermUse:
        return self._terms.get(term) or TermUse()

    def _split(self, text: str) -> tuple[list[str], list[str]]:
        if text not in self._split_texts:
            self._split_texts[text] = _words_and_links(text)
        return self._split_texts[text]


def _words_and_links(text: str) -> tuple[list[str], list[str]]:
    words = (word for word in words_of(clean(text)) if word not in PLACEHOLDERS)
    stems = dict.fromkeys(word[:STEM_LENGTH] for word in words)
    found = re.findall(r"https?://(\S+\w)", text[: 4 * MAX_CHARACTERS])
    links = [_hash(link) for link in found[:MAX_LINKS] if "/" in link]
    return [_hash(stem) for stem in islice(stems, MAX_WORDS)], links


def _hash(term: str) -> str:
    return blake2b(term.encode(), digest_size=5).hexdigest()
