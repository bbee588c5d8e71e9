"""What the Alerter keeps of each scored thread. The page and the couriers read it too."""

from datetime import UTC, datetime
from typing import Any, Literal

from msgspec import Struct, field

from stream.claims.claims import Claims, Membership
from stream.desk.desk import Desk
from stream.messages import Alert, Point, Reason, Reply, Source
from stream.stores.store import Key
from stream.stores.transaction import Transaction
from stream.thread import Thread

CASES = "cases:newest"  # an index of them all
MAX_HISTORY = 100
MAX_REPLY_LENGTH = 500


class Moment(Struct, array_like=True):
    at: float
    posts: int
    probability: float
    risk: float

    def point(self) -> Point:
        at = datetime.fromtimestamp(self.at, UTC)
        return Point(at=at, posts=self.posts, probability=self.probability, risk=self.risk)


class Firing(Struct, omit_defaults=True):
    """An alert's life. It holds no text, so that erasure need not follow it around."""

    alert_id: str
    thread_id: str
    subscription: str
    model: str
    claim_id: str
    fired: Moment
    shadow: bool = False
    notifies: bool = True
    sinks: list[str] = []
    resolved: Moment | None = None
    reason: Reason | None = None


class Case(Struct, omit_defaults=True):
    source: dict[str, Any] | None = None  # None once it has been deleted
    revision: int = 0
    model: str = ""
    history: list[Moment] = []
    weightiest: tuple[str, ...] = ()
    member: Membership = field(default_factory=lambda: Membership("", {}))
    by_verdicts: float = 0.0  # how much of the risk is due to them
    watchlist: str = ""  # the version that gave `subscriptions`
    subscriptions: list[str] = []
    alerts: list[Firing] = []  # those that fire, and the latest of the rest
    times_fired: dict[str, int] = {}  # by subscription

    @property
    def latest(self) -> Moment:
        return self.history[-1]

    @property
    def firing(self) -> list[Firing]:
        return [alert for alert in self.alerts if not alert.resolved]

    def add(self, moment: Moment) -> None:
        if len(self.history) == MAX_HISTORY:
            del self.history[1::2]
        self.history.append(moment)


def case_key(thread_id: str) -> Key:
    return "cases", thread_id


def ranking(subscription: str | None) -> str:
    """The index of a subscription's threads by risk, or of every watched thread."""
    return f"risk:{subscription or ''}"


def describe(firing: Firing, desk: Desk, transaction: Transaction) -> Alert:
    """An alert as it stands, with whichever of its posts have not been erased."""
    case = transaction.get(case_key(firing.thread_id), Case) or Case()
    moment = firing.resolved or firing.fired
    replies = Thread(firing.thread_id, transaction).find(case.weightiest) if case.weightiest else []
    state: Literal["firing", "resolved"] = "resolved" if firing.resolved else "firing"
    return Alert(
        id=f"{firing.alert_id}-{state}",
        alert_id=firing.alert_id,
        thread_id=firing.thread_id,
        subscription=firing.subscription,
        state=state,
        reason=firing.reason,
        claim_id=firing.claim_id,
        claim_threads=Claims(transaction).get(firing.claim_id).threads,
        notifies=firing.notifies,
        **moment.point().model_dump(),
        model=firing.model,
        source=Source(**case.source) if case.source else None,
        history=tuple(earlier.point() for earlier in case.history),
        replies=tuple(
            Reply(id=n.id, text=n.text[:MAX_REPLY_LENGTH], shift=n.shift) for n in replies
        ),
        shadow=firing.shadow,
        muted=firing.thread_id in desk.muted,
        acknowledged=firing.alert_id in desk.acknowledged,
    )
