"""The decisions that stand. Each process holds them all in memory."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from threading import Lock

from stream.desk.decisions import (
    DECISIONS,
    Acknowledgement,
    Decision,
    Mute,
    Separation,
    Subscription,
    Unsubscribe,
    Verdict,
)
from stream.desk.watchlist import Watchlist
from stream.messages import InvalidMessage, decode
from ttt_core.cache import replacing
from ttt_core.errors import TttError

BUILT_IN = Subscription(name="all", everything=True)


class Desk:
    def __init__(self, built_in: Subscription = BUILT_IN) -> None:
        self.subscriptions: dict[str, Subscription] = {}  # people's own
        self.watchlist = Watchlist([built_in])  # replaced whole, so other threads may read it
        self.verdicts: dict[str, Verdict] = {}
        self.muted: set[str] = set()
        self.acknowledged: set[str] = set()
        self.separated: set[str] = set()
        self.rulings = ""  # changes with each verdict and separation
        self._built_in = built_in
        self._lock = Lock()

    def record(self, decision: Decision) -> None:
        """Make a decision last, then put it into effect."""
        self.apply([decision])

    def apply(self, decisions: Iterable[Decision]) -> None:
        with self._lock:
            subscriptions, rulings = dict(self.subscriptions), self.rulings
            for decision in decisions:
                if isinstance(decision, Verdict | Separation):
                    rulings = hashlib.sha256(rulings.encode() + decision.encode()).hexdigest()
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
            self.rulings = rulings
            if subscriptions != self.subscriptions:
                self.watchlist = Watchlist(subscriptions.values() or [self._built_in])
                self.subscriptions = subscriptions


class FileDesk(Desk):
    """For the embedded mode: decisions outlive the process in a JSON Lines file."""

    def __init__(self, path: Path, built_in: Subscription) -> None:
        super().__init__(built_in)
        self._path = path
        self._writing = Lock()
        self.apply(self._load().values())

    def record(self, decision: Decision) -> None:
        with self._writing:
            standing = self._load() | {decision.key: decision}  # another run may share the file
            try:
                with replacing(self._path) as draft:
                    draft.write_bytes(b"".join(d.encode() + b"\n" for d in standing.values()))
            except OSError as error:
                raise TttError(
                    f"Cannot write {self._path}: {error.strerror}. Name another with TTT_DESK_FILE."
                ) from None
            self.apply([decision])

    def _load(self) -> dict[str, Decision]:
        try:
            lines = self._path.read_bytes().splitlines() if self._path.exists() else []
            decisions = [decode(line, DECISIONS) for line in lines if line.strip()]
        except (OSError, InvalidMessage) as error:
            raise TttError(f"Cannot read {self._path}: {error}. Correct it or move it.") from None
        return {decision.key: decision for decision in decisions}
