"""The shapes of the API's answers."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from stream.messages import Point, Reason


class AlertView(BaseModel):
    alert_id: str
    subscription: str
    state: Literal["firing", "resolved"]
    reason: Reason | None
    fired: Point
    resolved: Point | None
    shadow: bool
    acknowledged: bool


class ThreadRow(BaseModel):
    thread_id: str
    risk: float
    probability: float
    by_verdicts: float  # how much of the risk is due to them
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
    total: int
    threads: list[ThreadRow]


class PostView(BaseModel):
    number: int
    parent: int
    id: str
    author_id: str | None
    created_at: datetime
    text: str
    attention: float
    shift: float


class ThreadView(ThreadRow):
    claim_threads: int
    history: list[Point]
    weightiest: list[PostView]
    tree: list[PostView]
    next_start: int | None  # where the rest of a large tree begins


class ClaimRow(BaseModel):
    claim_id: str
    risk: float
    size: int
    verdicts: int
    first: ThreadRow  # its earliest thread stands for it


class ClaimList(BaseModel):
    total: int
    claims: list[ClaimRow]


class ClaimView(ClaimRow):
    threads: list[ThreadRow]  # in order of time
