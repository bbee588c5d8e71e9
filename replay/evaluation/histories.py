"""What the Detector said of each labelled thread, and when."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from replay.player import Player
from replay.recording import Recording
from stream.detector.detector import Detector
from stream.messages import Post, Score, ThreadUpdate
from stream.stores.sqlite_store import SqliteStore
from stream.stores.transaction import Transaction
from ttt_core.config import event_key
from ttt_core.errors import TttError

NO_EVENT = "(no event)"


@dataclass
class History:
    """One labelled thread, with every score that it got."""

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
    """All that a replay through the Detector gave, by thread and in order of time."""

    histories: list[History]
    updates: list[ThreadUpdate]  # In the order in which they came.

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
    updates: list[ThreadUpdate] = []
    store, played, total = SqliteStore(), 0, len(recording)
    scores: defaultdict[str, list[Score]] = defaultdict(list)
    with detector.read_ahead:
        for batch in (player := Player(recording)):
            transaction = Transaction(store)
            updates += detector.process(batch, transaction, coming=player.coming)
            transaction.commit()
            played = min(played + len(batch), total)
            on_progress(played, total)
    for update in updates:
        if isinstance(update, Score):
            scores[update.thread_id].append(update)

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
    return Replayed(histories, updates)
