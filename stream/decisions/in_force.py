"""The decisions that are in force."""

import hashlib
from collections.abc import Iterable
from threading import Lock

from stream.decisions.messages import (
    Acknowledgement,
    Decision,
    Mute,
    Separation,
    Subscription,
    Unsubscribe,
    Verdict,
)
from stream.decisions.subscriptions import EVERYTHING
from stream.decisions.watchlist import Watchlist


class Decisions:
    """All the decisions in force, in memory. The stages, the senders and the page read them.

    This class forgets them when the process ends. `FileDecisions` keeps them in a file, and
    `KafkaDecisions` shares them between processes.
    """

    def __init__(self, built_in: Subscription = EVERYTHING) -> None:
        """`built_in` is what is watched for as long as nobody has subscribed."""
        self.subscriptions: dict[str, Subscription] = {}  # Those that people made, by name.
        # A change replaces the whole watchlist, so Python threads can read it without the lock.
        self.watchlist = Watchlist([built_in])
        self.verdicts: dict[str, Verdict] = {}  # By thread.
        self.muted: set[str] = set()  # Threads.
        self.separated: set[str] = set()  # Threads.
        self.acknowledged: set[str] = set()  # Alerts.
        # This changes with each verdict and separation, which tells the Alerter to apply them.
        self.claims_version = ""
        self._built_in = built_in
        self._lock = Lock()

    def record(self, decision: Decision) -> None:
        """Save a new decision, wherever this class saves them, and then put it into effect."""
        self.apply([decision])

    def apply(self, decisions: Iterable[Decision]) -> None:
        """Put decisions into effect in this process, without saving them."""
        with self._lock:
            subscriptions, version = dict(self.subscriptions), self.claims_version
            for decision in decisions:
                if isinstance(decision, Verdict | Separation):
                    version = hashlib.sha256(version.encode() + decision.encode()).hexdigest()
                match decision:
                    case Subscription(name=name):
                        subscriptions[name] = decision
                    case Unsubscribe(name=name):
                        subscriptions.pop(name, None)
                    case Verdict(thread_id=thread, label=None):
                        self.verdicts.pop(thread, None)
                    case Verdict(thread_id=thread):
                        self.verdicts[thread] = decision
                    case Mute(thread_id=thread, muted=muted):
                        (self.muted.add if muted else self.muted.discard)(thread)
                    case Separation(thread_id=thread, separate=separate):
                        (self.separated.add if separate else self.separated.discard)(thread)
                    case Acknowledgement(alert_id=alert, acknowledged=seen):
                        (self.acknowledged.add if seen else self.acknowledged.discard)(alert)
            self.claims_version = version
            if subscriptions != self.subscriptions:
                self.watchlist = Watchlist(subscriptions.values() or [self._built_in])
                self.subscriptions = subscriptions
