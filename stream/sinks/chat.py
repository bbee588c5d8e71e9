"""Slack's and Discord's incoming webhooks. Post text is never read as markup or a mention."""

import html
import string
from typing import Any

import httpx

from stream.messages import Alert
from stream.sinks.sink import MEANING, Overflow, Sink, clip, headline, trend

MAX_LINK_LENGTH = 900


class _Chat(Sink):
    pace = 1.0

    def wants(self, alert: Alert) -> bool:
        return alert.reason != "expired"  # weeks later, it would only puzzle the channel

    def _links(self, alert: Alert) -> dict[str, str]:
        links = {"Open the post": alert.source and alert.source.link, "Triage": self._page(alert)}
        return {name: url for name, url in links.items() if url and len(url) <= MAX_LINK_LENGTH}

    def _facts(self, alert: Alert) -> str:
        return f"Score {trend(alert)} · {alert.posts:,} posts · {alert.model} · {alert.alert_id}"


class Slack(_Chat):
    def alert(self, alert: Alert) -> httpx.Request:
        blocks: list[dict[str, Any]] = []
        if alert.source and alert.source.text.strip():
            blocks.append({"type": "section", "text": _plain(alert.source.text, 2000)})
        if replies := [_plain(f"↳ {reply.text}", 500) for reply in alert.replies]:
            blocks.append({"type": "context", "elements": replies})
        if links := [f"<{_slack(url)}|{name}>" for name, url in self._links(alert).items()]:
            text = {"type": "mrkdwn", "text": " · ".join(links), "verbatim": True}
            blocks.append({"type": "section", "text": text})
        blocks.append(
            {"type": "context", "elements": [_plain(self._facts(alert)), _plain(MEANING)]}
        )
        return self._message(headline(alert), blocks)

    def overflow(self, overflow: Overflow) -> httpx.Request:
        section = {"type": "section", "text": _plain(overflow.explanation)}
        return self._message(overflow.headline, [section])

    def _message(self, title: str, blocks: list[Any]) -> httpx.Request:
        return self._post(
            {
                "text": title,
                "blocks": [{"type": "header", "text": _plain(title, 150)}, *blocks],
                "unfurl_links": False,
                "unfurl_media": False,
            }
        )


def _slack(text: str) -> str:
    return html.escape(text, quote=False)


def _plain(text: str, limit: int = 2000) -> dict[str, Any]:
    return {"type": "plain_text", "text": clip(text, limit, _slack), "emoji": False}


class Discord(_Chat):
    def alert(self, alert: Alert) -> httpx.Request:
        fields = [("Reply", clip(reply.text, 500, _discord)) for reply in alert.replies]
        fields += self._links(alert).items()
        return self._message(
            {
                "title": clip(headline(alert), 256, _discord),
                "description": clip(alert.source.text if alert.source else "", 2000, _discord),
                "fields": [{"name": name, "value": text} for name, text in fields if text.strip()],
                "footer": {"text": clip(f"{self._facts(alert)}\n{MEANING}", 350)},
                "color": 0x2E7D32 if alert.reason else 0xC62828,
            }
        )

    def overflow(self, overflow: Overflow) -> httpx.Request:
        title = clip(overflow.headline, 256, _discord)
        return self._message({"title": title, "description": overflow.explanation})

    def _message(self, embed: dict[str, Any]) -> httpx.Request:
        body = {
            "embeds": [{k: v for k, v in embed.items() if v}],
            "allowed_mentions": {"parse": []},
        }
        # Without `wait`, Discord answers before it has saved the message.
        return httpx.Request("POST", self._url.copy_set_param("wait", "true"), json=body)


def _discord(character: str) -> str:
    return "\\" + character if character in string.punctuation else character
