"""What the Detector said of each labelled thread, and when."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from replay.player import Player
from replay.recording import Recording
from stream.detector import Detector
from stream.messages import Finding, Post, Score
from stream.stores.local_store import LocalStore
from stream.stores.transaction import Transaction
from ttt_core.config import event_key
from ttt_core.errors import TttError

NO_EVENT = "(no event)"


@dataclass
class History:
    source: Post
    event: str
    is_rumour: bool
    scores: list[Score]
    claim: str | None = None

    @property
    def replies(self) -> int:
        return self.scores[-1].posts - 1

    def after_posts(self, posts: float) -> float:
        return self._latest(lambda score: score.posts <= posts)

    def after_minutes(self, minutes: float) -> float:
        deadline = self.source.created_at + timedelta(minutes=minutes)
        return self._latest(lambda score: score.at <= deadline)

    def _latest(self, is_known: Callable[[Score], bool]) -> float:
        return next(filter(is_known, reversed(self.scores)), self.scores[0]).probability


@dataclass
class Replayed:
    histories: list[History]
    findings: list[Finding]  # in the order that they came

    @property
    def labels(self) -> dict[str, bool]:
        return {history.source.id: history.is_rumour for history in self.histories}


def unseen(recording: Recording, has_seen: Callable[[Post], bool]) -> Recording:
    """Only the labelled threads that the weights which would score them were not trained on."""
    labelled = [post for post in recording.sources.values() if post.id in recording.is_rumour]
    kept = {post.id for post in labelled if not has_seen(post)}
    if not kept:
        raise TttError(
            "The model was trained on every one of these threads, so its figures would flatter it. "
            'Use other threads, or name each source post\'s "event", in training and here.'
        )
    return recording.keep_threads(kept)


def replay(
    recording: Recording, detector: Detector, on_progress: Callable[[int, int], None]
) -> Replayed:
    findings: list[Finding] = []
    store, played, total = LocalStore(), 0, len(recording)
    scores: defaultdict[str, list[Score]] = defaultdict(list)
    for batch in Player(recording, read_ahead=detector.read_ahead):
        transaction = Transaction(store)
        for finding in detector.process(batch, transaction):
            findings.append(finding)
            if isinstance(finding, Score):
                scores[finding.thread_id].append(finding)
        transaction.commit()
        played = min(played + len(batch), total)
        on_progress(played, total)

    spellings: dict[str, str] = {}
    histories = [
        History(
            source,
            spellings.setdefault(event_key(source.event or ""), source.event or NO_EVENT),
            recording.is_rumour[thread],
            scores[thread],
            recording.claims.get(thread),
        )
        for thread, source in recording.sources.items()
        if thread in scores
    ]
    return Replayed(histories, findings)
