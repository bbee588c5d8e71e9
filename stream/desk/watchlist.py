"""All the subscriptions at one moment, indexed so that matching costs no more for having many."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable

from stream.desk.decisions import Subscription
from stream.desk.words import hashtags_of, words_of


class Watchlist:
    def __init__(self, subscriptions: Iterable[Subscription]) -> None:
        self.subscriptions = {s.name: s for s in sorted(subscriptions, key=lambda s: s.name)}
        rules = self.subscriptions.values()
        self.version = hashlib.sha256(b"".join(s.encode() for s in rules)).hexdigest()[:12]
        self.watches_everything = any(s.everything and not s.exclude for s in rules)
        self._everything = {s.name for s in rules if s.everything}
        self._wanted, self._excluded = _Terms(), _Terms()
        self._authors: defaultdict[str, set[str]] = defaultdict(set)
        for rule in rules:
            for term in rule.words + rule.phrases + rule.hashtags:
                self._wanted.add(term, rule.name)
            for term in rule.exclude:
                self._excluded.add(term, rule.name)
            for author in rule.authors:
                self._authors[author.casefold()].add(rule.name)

    def matches(self, text: str, author_id: str | None) -> list[str]:
        """The subscriptions that watch a thread with this source post."""
        words, hashtags = words_of(text), hashtags_of(text)
        names = self._everything | self._wanted.found_in(words, hashtags)
        names.update(self._authors.get((author_id or "").casefold(), ()))
        return sorted(names and names - self._excluded.found_in(words, hashtags))


class _Terms:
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
