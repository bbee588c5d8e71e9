"""Matches source posts against the subscriptions."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable

from stream.decisions.messages import Subscription
from stream.decisions.words import hashtags_of, words_of


class Watchlist:
    """All the subscriptions at one moment. It never changes, and `version` identifies it.

    The terms are indexed, so matching a post takes no longer when there are many subscriptions.
    """

    def __init__(self, subscriptions: Iterable[Subscription]) -> None:
        self.subscriptions = {s.name: s for s in sorted(subscriptions, key=lambda s: s.name)}
        ordered = self.subscriptions.values()
        self.version = hashlib.sha256(b"".join(s.encode() for s in ordered)).hexdigest()[:12]
        self.watches_everything = any(s.everything and not s.exclude for s in ordered)
        self._everything = {s.name for s in ordered if s.everything}
        self._wanted, self._excluded = _Terms(), _Terms()
        self._authors: defaultdict[str, set[str]] = defaultdict(set)
        for subscription in ordered:
            for term in subscription.words + subscription.phrases + subscription.hashtags:
                self._wanted.add(term, subscription.name)
            for term in subscription.exclude:
                self._excluded.add(term, subscription.name)
            for author in subscription.authors:
                self._authors[author.casefold()].add(subscription.name)

    def matches(self, text: str, author_id: str | None) -> list[str]:
        """The subscriptions that watch a thread with this source post."""
        words, hashtags = words_of(text), hashtags_of(text)
        names = self._everything | self._wanted.found_in(words, hashtags)
        names.update(self._authors.get((author_id or "").casefold(), ()))
        return sorted(names and names - self._excluded.found_in(words, hashtags))

    def watches(self, text: str, author_id: str | None) -> bool:
        return self.watches_everything or bool(self.matches(text, author_id))


class _Terms:
    """Words, phrases and hashtags, each with its subscription's name, by their first word."""

    def __init__(self) -> None:
        self._by_first_word: defaultdict[str, list[tuple[list[str], str]]] = defaultdict(list)

    def add(self, term: str, subscription: str) -> None:
        words = hashtags_of(term) if term.startswith("#") and " " not in term else None
        words = words or words_of(term)
        self._by_first_word[words[0]].append((words, subscription))

    def found_in(self, words: list[str], hashtags: list[str]) -> set[str]:
        tokens = words + hashtags
        return {
            subscription
            for start, token in enumerate(tokens)
            for term, subscription in self._by_first_word.get(token, ())
            if tokens[start : start + len(term)] == term
        }
