"""What a courier asks of a sink: a request for each thing that it has to say."""

import base64
import binascii
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, Literal, Self
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ConfigDict, SecretStr, model_validator

from stream.messages import Alert

MEANING = "An estimate that the claim is unverified, not that it is false. A lead for a person."
RESOLVED = {
    "fell": "the score fell",
    "deleted": "the post was deleted",
    "expired": "the thread went quiet",
    "unsubscribed": "the subscription changed",
}


class SinkSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: Literal["webhook", "slack", "discord", "alertmanager"]
    url: SecretStr  # a chat service's address is its password
    secret: SecretStr | None = None

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        try:
            url = httpx.URL(self.url.get_secret_value())
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise ValueError("url must begin with http:// or https://")
        if self.kind == "webhook" and not 24 <= len(self.key) <= 64:
            raise ValueError("a webhook's secret is whsec_ and then 24 to 64 bytes in base64")
        return self

    @property
    def key(self) -> bytes:
        secret = self.secret.get_secret_value() if self.secret else ""
        try:
            return base64.b64decode(secret.removeprefix("whsec_") + "==")
        except binascii.Error:
            return b""


class Overflow(BaseModel):
    """Alerts that were not sent one by one."""

    id: str
    subscription: str
    alerts: int
    since: datetime
    thread_ids: list[str]  # the riskiest few

    @property
    def headline(self) -> str:
        count = f"{self.alerts:,} more alert" + "s" * (self.alerts != 1)
        return f"{count} for {self.subscription} since {self.since:%d %b %H:%M} UTC"

    @property
    def explanation(self) -> str:
        return "They passed the hourly cap, or waited too long. The triage page lists them."


class Sink:
    pace = 0.0  # the least seconds between requests
    forgets = False  # True if it must be reminded of whatever still fires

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
    """It holds no stranger's text."""
    if alert.reason:
        return f"Resolved for {alert.subscription}: {RESOLVED[alert.reason]}"
    spread = f", in {alert.claim_threads:,} threads" * (alert.claim_threads > 1)
    return f"Possible unverified claim for {alert.subscription}: {alert.risk:.0%}{spread}"


def trend(alert: Alert) -> str:
    points = [*alert.history[:1], *alert.history[1:][-7:]]
    return " → ".join(f"{point.risk:.0%}" for point in points) or "none"


def clip(text: str, limit: int, escape: Callable[[str], str] = str) -> str:
    """Escaped, and no longer than `limit` in UTF-16 units, the strictest way to count."""
    pieces: list[str] = []
    used = 0
    for piece in map(escape, text):
        used += len(piece.encode("utf-16-le")) // 2
        if used >= limit:
            return "".join(pieces) + "…"
        pieces.append(piece)
    return "".join(pieces)
