"""The shapes of the API's answers."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from stream.messages import Point, Reason


class AlertView(BaseModel):
    """One of a thread's alerts."""

    alert_id: str
    subscription: str
    state: Literal["firing", "resolved"]
    reason: Reason | None
    fired: Point
    resolved: Point | None
    shadow: bool
    acknowledged: bool


class ThreadRow(BaseModel):
    """A thread as a list shows it."""

    thread_id: str
    risk: float
    probability: float
    by_verdicts: float  # How much of the risk is due to verdicts.
    claim_id: str
    separate: bool
    posts: int
    began_at: datetime
    updated_at: datetime
    text: str
    link: str | None
    language: str | None
    language_known: bool
    subscriptions: list[str]
    alerts: list[AlertView]
    muted: bool
    verdict: Literal["rumour", "non-rumour"] | None
    model: str


class ThreadList(BaseModel):
    """One page of threads, and how many there are in all."""

    total: int
    threads: list[ThreadRow]


class PostView(BaseModel):
    """A post in its thread. The source has the number 0, and `parent` is a number too."""

    number: int
    parent: int
    id: str
    author_id: str | None
    created_at: datetime
    text: str
    attention: float
    shift: float


class ThreadView(ThreadRow):
    """An open thread, with its scores and one page of its posts."""

    claim_threads: int
    history: list[Point]
    weightiest: list[PostView]
    tree: list[PostView]
    next_start: int | None  # The number at which the next page of posts begins.


class ClaimRow(BaseModel):
    """A claim as a list shows it."""

    claim_id: str
    risk: float
    size: int
    verdicts: int
    first: ThreadRow  # The claim's earliest thread.


class ClaimList(BaseModel):
    """One page of claims, and how many there are in all."""

    total: int
    claims: list[ClaimRow]


class ClaimView(ClaimRow):
    """An open claim, with all of its threads."""

    threads: list[ThreadRow]  # The earliest first.
