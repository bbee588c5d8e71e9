"""The format for Discord's incoming webhooks."""

import string
from typing import Any

import httpx

from stream.messages import Alert
from stream.sinks.chat import ChatSink
from stream.sinks.sink import MEANING, Overflow, clip, headline


class Discord(ChatSink):
    """Sends each alert as an embed, with the markup in posts escaped."""

    def alert(self, alert: Alert) -> httpx.Request:
        fields = [("Reply", clip(reply.text, 500, _escape)) for reply in alert.replies]
        fields += self._links(alert).items()
        return self._message(
            {
                "title": clip(headline(alert), 256, _escape),
                "description": clip(alert.source.text if alert.source else "", 2000, _escape),
                "fields": [{"name": name, "value": text} for name, text in fields if text.strip()],
                "footer": {"text": clip(f"{self._facts(alert)}\n{MEANING}", 350)},
                "color": 0x2E7D32 if alert.reason else 0xC62828,
            }
        )

    def overflow(self, overflow: Overflow) -> httpx.Request:
        title = clip(overflow.headline, 256, _escape)
        return self._message({"title": title, "description": overflow.explanation})

    def _message(self, embed: dict[str, Any]) -> httpx.Request:
        body = {
            "embeds": [{k: v for k, v in embed.items() if v}],
            "allowed_mentions": {"parse": []},
        }
        # Without `wait`, Discord answers before it has saved the message.
        return httpx.Request("POST", self._url.copy_set_param("wait", "true"), json=body)


def _escape(character: str) -> str:
    return "\\" + character if character in string.punctuation else character
