"""The format for version 2 of Prometheus Alertmanager's API."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import httpx

from stream.messages import Alert
from stream.sinks.sink import MEANING, Overflow, Sink, clip, headline, trend

LIFE = timedelta(minutes=5)  # Alertmanager resolves an alert this long after our last reminder.
# Templates paste annotations into chat messages unescaped, so these become their look-alikes.
_HARMLESS = str.maketrans("<>@[]*`_~", "\u2039\u203a\uff20\uff3b\uff3d\u2217\u02cb\uff3f\u223c")


class Alertmanager(Sink):
    """Sends alerts as labels and annotations, and repeats those that are still firing."""

    needs_reminders = True

    def alert(self, alert: Alert) -> httpx.Request:
        return self.reminder([alert])

    def reminder(self, alerts: Sequence[Alert]) -> httpx.Request:
        return self._batch([self._describe(alert) for alert in alerts])

    def overflow(self, overflow: Overflow) -> httpx.Request:
        labels = {"alertname": "RumourOverflow", "subscription": overflow.subscription}
        annotations = {"summary": overflow.headline, "description": overflow.explanation}
        return self._batch([{"labels": labels, "annotations": annotations, **_lasting(LIFE)}])

    def _describe(self, alert: Alert) -> dict[str, Any]:
        link = (alert.source.link if alert.source else None) or ""
        annotations = {
            "summary": headline(alert),
            "description": _harmless(alert.source.text if alert.source else "", 2000),
            "replies": "\n".join(_harmless(reply.text, 500) for reply in alert.replies),
            "link": link,
            "probability": f"{alert.probability:.3f}",
            "risk": f"{alert.risk:.3f}",
            "claim_id": alert.claim_id,
            "history": trend(alert),
            "model": alert.model,
            "meaning": MEANING,
        }
        return {
            # Labels are an alert's identity, so nothing that changes may be one.
            "labels": {
                "alertname": "Rumour",
                "subscription": alert.subscription,
                "alert_id": alert.alert_id,
            },
            "annotations": annotations,
            **_lasting(timedelta() if alert.reason else LIFE),
            "generatorURL": self._page(alert) or link,
        }

    def _batch(self, alerts: list[dict[str, Any]]) -> httpx.Request:
        path = self._url.path.rstrip("/").removesuffix("/api/v2/alerts") + "/api/v2/alerts"
        return httpx.Request("POST", self._url.copy_with(path=path), json=alerts)


def _lasting(life: timedelta) -> dict[str, str]:
    """An alert's start and end by the wall clock, because a replay's own times are long past.

    Of the starts that it is sent for one alert, Alertmanager keeps the earliest.
    """
    now = datetime.now(UTC)
    return {"startsAt": now.isoformat(), "endsAt": (now + life).isoformat()}


def _harmless(text: str, limit: int) -> str:
    return clip(text, limit).translate(_HARMLESS)
