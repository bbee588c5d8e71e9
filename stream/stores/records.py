"""The types of the values that ttt stores.

Field names, and the order of the fields in an `array_like` record, are part of the released
format. Times are seconds since the epoch.
"""

import math
from datetime import UTC, datetime
from typing import Any, NamedTuple

from msgspec import Struct, field

from stream.messages import WALL_CLOCK, Point, Reason


class Head(Struct, frozen=True, omit_defaults=True):
    """What the Detector knows of a thread as a whole.

    It is frozen, so that the only way to change it is through `Thread`, which stores the change.
    """

    size: int = 1  # The number that the next reply will get.
    has_source: bool = False
    event: str | None = None
    url: str | None = None
    language: str | None = None
    latest: float = 0.0  # The thread's own time. It never runs backwards.
    clock: str = WALL_CLOCK  # The clock by which `due` is measured.
    due: float | None = None  # The deadline for scoring the posts that wait in the open window.
    expiry: dict[str, float] = {}  # When the thread expires, by each clock.
    revision: int = 0
    has_gaps: bool = False  # Replies have been deleted, and the tree has not been rebuilt yet.
    deleted: bool = field(default=False, name="ended")  # The source has been deleted.
    model: str = ""  # The weights that made the states. It is empty until the first score.
    state: bytes = b""  # The model's state for the whole thread. Only the model can read it.
    read: int = 0  # How many posts the model has read.
    probability: float = 0.0  # The score after those posts.
    weightiest: list[tuple[float, str]] = []  # The largest shifts, each with its reply's id.


class Node(Struct, array_like=True):
    """One post in a thread's tree. Posts are numbered in order of arrival, from the source's 0."""

    id: str
    declared_parent: str | None  # The id that the post gave as its parent.
    parent: int  # The number of that parent, or the source's if the parent had not arrived.
    created_at: float
    author_id: str | None
    text: str
    state: bytes = b""  # The model's state for this post.
    attention: float = 0.0
    shift: float = 0.0  # How far the probability moved when the model read this post.


class RescanProgress(Struct):
    """How far a stage has got in looking through its threads after the subscriptions changed."""

    version: str  # The version of the watchlist that the rescan is for.
    up_to: float = math.inf  # The rank to continue from, or 0 when the rescan is finished.


class HistoryEntry(Struct, array_like=True):
    """One of a thread's scores, as the Alerter remembers it."""

    at: float
    posts: int
    probability: float
    risk: float

    def point(self) -> Point:
        at = datetime.fromtimestamp(self.at, UTC)
        return Point(at=at, posts=self.posts, probability=self.probability, risk=self.risk)


class AlertRecord(Struct, omit_defaults=True):
    """One alert, from when it fired to when it resolved.

    It holds no post's text, so the copies in the sinks' queues need no erasing.
    """

    alert_id: str
    thread_id: str
    subscription: str
    model: str
    claim_id: str
    fired: HistoryEntry
    shadow: bool = False
    notifies: bool = True
    sinks: list[str] = []
    resolved: HistoryEntry | None = None
    reason: Reason | None = None


class Membership(Struct, array_like=True):
    """A thread's place in its claim, and what the thread has added to that claim's sums."""

    claim: str
    weights: dict[str, float]  # How much its own claim, and each nearby one, counts in its risk.
    logit: float = 0.0
    is_rumour: bool | None = None  # The verdict on the thread, if there is one.
    separate: bool = False  # Someone has taken the thread out to stand alone.


class ThreadRecord(Struct, omit_defaults=True):
    """What the Alerter keeps of a scored thread. The page and the sinks show it."""

    source: dict[str, Any] | None = None  # The fields of a `Source`, or None once it is deleted.
    revision: int = 0
    model: str = ""
    history: list[HistoryEntry] = []
    weightiest: tuple[str, ...] = ()
    member: Membership = field(default_factory=lambda: Membership("", {}))
    by_verdicts: float = 0.0  # How much of the risk is due to verdicts.
    watchlist: str = ""  # The version of the watchlist that `subscriptions` was matched against.
    subscriptions: list[str] = []
    alerts: list[AlertRecord] = []  # Those that are firing, and the latest that have resolved.
    times_fired: dict[str, int] = {}  # By subscription.

    @property
    def latest(self) -> HistoryEntry:
        return self.history[-1]

    @property
    def firing(self) -> list[AlertRecord]:
        return [alert for alert in self.alerts if not alert.resolved]


class ThreadDecisions(NamedTuple):
    """What people have decided about one thread that bears on its claim."""

    is_rumour: bool | None = None
    separate: bool = False


class Claim(Struct, omit_defaults=True):
    """Running sums over the threads that make one claim, from which their risks are worked out."""

    threads: int = 0
    logits: float = 0.0  # The sum of the threads' latest scores, as logits.
    latest: float = 0.0  # When the newest thread began.
    verdicts: int = 0
    rumours: int = 0  # How many of the verdicts say "rumour".
    watched: dict[str, int] = {}  # How many of the threads each subscription watches.
    # For each subscription, the alert that last notified it, and the claim's size at that time.
    notified: dict[str, tuple[str, int]] = {}


class TermUse(Struct, array_like=True):
    """How many stored threads contain a term, and the latest claims that do."""

    threads: int = 0
    claims: list[str] = []


TermWeights = dict[str, float]  # The terms of a source post. A link has the weight 0.
# For each term, how many of a claim's threads contain it, and the sum of their weights for it.
ClaimProfile = dict[str, tuple[int, float]]


class Delivery(Struct):
    """An alert that waits for a sink, or that a sink has been sent."""

    alert: AlertRecord = field(name="firing")
    queued_at: float


class SinkHistory(Struct):
    """What one sink has been sent for one subscription, and what the hourly cap has held back."""

    sent: list[float] = []  # When each alert of the last hour was sent.
    held: int = 0
    held_since: float = 0.0
    riskiest: list[tuple[float, str]] = []  # Held threads, each with its risk negated for sorting.
    summarised_at: float = 0.0


class Position(NamedTuple):
    """A place in a live feed."""

    time_us: int
    seq: int | None = None  # Not every feed has sequence numbers, and they differ between servers.


class Cursor(Struct):
    """Where ingest resumes after a restart."""

    server: str
    position: Position


class FollowedThread(Struct, array_like=True):
    """A thread whose replies ingest passes on, and the subscriptions that it does so for."""

    active_at: float
    subscriptions: list[str]
