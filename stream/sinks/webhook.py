"""The format for a plain webhook."""

import base64
import hmac
import json
import time
from typing import Any

import httpx

from stream.messages import Alert
from stream.sinks.sink import MEANING, Overflow, Sink

MAX_BYTES = 20_000


def signature(key: bytes, message_id: str, timestamp: int, body: bytes) -> str:
    digest = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return "v1," + base64.b64encode(digest).decode()


class Webhook(Sink):
    """Sends each alert as JSON, signed as Standard Webhooks specifies."""

    def alert(self, alert: Alert) -> httpx.Request:
        data = alert.model_dump(mode="json")
        data.update(meaning=MEANING, page=self._page(alert))
        event = {"type": f"alert.{alert.state}", "timestamp": data["at"], "data": data}
        posts = [data["source"], *data["replies"]] if alert.source else []
        while len(_encode(event)) > MAX_BYTES and any(len(post["text"]) > 99 for post in posts):
            longest = max(posts, key=lambda post: len(post["text"]))
            longest["text"] = longest["text"][: len(longest["text"]) * 3 // 4] + "…"
        return self._signed(alert.id, event)

    def overflow(self, overflow: Overflow) -> httpx.Request:
        data = overflow.model_dump(mode="json")
        event = {"type": "alert.overflow", "timestamp": data["since"], "data": data}
        return self._signed(overflow.id, event)

    def _signed(self, message_id: str, event: dict[str, Any]) -> httpx.Request:
        body, now = _encode(event), int(time.time())
        headers = {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(now),
            "webhook-signature": signature(self._settings.key, message_id, now, body),
        }
        return httpx.Request("POST", self._url, content=body, headers=headers)


def _encode(event: dict[str, Any]) -> bytes:
    return json.dumps(event, ensure_ascii=False, separators=(",", ":")).encode()
