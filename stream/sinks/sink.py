"""The base of every sink's format, and the wording that the formats share."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any
from urllib.parse import quote

import httpx
from pydantic import BaseModel

from stream.messages import Alert
from stream.settings import SinkSettings

MEANING = "An estimate that the claim is unverified, not that it is false. A lead for a person."
RESOLVED = {
    "fell": "the score fell",
    "deleted": "the post was deleted",
    "expired": "the thread went quiet",
    "unsubscribed": "the subscription changed",
}


class Overflow(BaseModel):
    """A summary of the alerts that were not sent one by one."""

    id: str
    subscription: str
    alerts: int
    since: datetime
    thread_ids: list[str]  # Only the riskiest few.

    @property
    def headline(self) -> str:
        count = f"{self.alerts:,} more alert" + "s" * (self.alerts != 1)
        return f"{count} for {self.subscription} since {self.since:%d %b %H:%M} UTC"

    @property
    def explanation(self) -> str:
        return "They passed the hourly cap, or waited too long. The triage page lists them."


class Sink:
    """Builds the HTTP requests for one kind of receiver. A `Sender` decides when to make them."""

    min_interval = 0.0  # Seconds between requests.
    needs_reminders = False  # True if the receiver drops an alert that is not sent again and again.

    def __init__(self, settings: SinkSettings, page_url: str | None) -> None:
        self._settings = settings
        self._url = httpx.URL(settings.url.get_secret_value())
        self._page_url = page_url

    def wants(self, alert: Alert) -> bool:
        return True

    def alert(self, alert: Alert) -> httpx.Request:
        raise NotImplementedError

    def overflow(self, overflow: Overflow) -> httpx.Request:
        raise NotImplementedError

    def reminder(self, alerts: Sequence[Alert]) -> httpx.Request:
        raise NotImplementedError

    def _post(self, body: Any) -> httpx.Request:
        return httpx.Request("POST", self._url, json=body)

    def _page(self, alert: Alert) -> str | None:
        return self._page_url and f"{self._page_url}#thread={quote(alert.thread_id, safe='')}"


def headline(alert: Alert) -> str:
    """An alert's title. It holds no text from any post."""
    if alert.reason:
        return f"Resolved for {alert.subscription}: {RESOLVED[alert.reason]}"
    spread = f", in {alert.claim_threads:,} threads" * (alert.claim_threads > 1)
    return f"Possible unverified claim for {alert.subscription}: {alert.risk:.0%}{spread}"


def trend(alert: Alert) -> str:
    """The thread's first risk and its latest few, such as "42% → 61% → 70%"."""
    points = [*alert.history[:1], *alert.history[1:][-7:]]
    return " → ".join(f"{point.risk:.0%}" for point in points) or "none"


def clip(text: str, limit: int, escape: Callable[[str], str] = str) -> str:
    """Escape a text, and cut it to `limit` UTF-16 units, which is the strictest way to count."""
    pieces: list[str] = []
    used = 0
    for piece in map(escape, text):
        used += len(piece.encode("utf-16-le")) // 2
        if used >= limit:
            return "".join(pieces) + "…"
        pieces.append(piece)
    return "".join(pieces)
