"""The format for Slack's incoming webhooks."""

import html
from typing import Any

import httpx

from stream.messages import Alert
from stream.sinks.chat import ChatSink
from stream.sinks.sink import MEANING, Overflow, clip, headline


class Slack(ChatSink):
    """Sends each alert as Block Kit blocks, with posts as plain text."""

    def alert(self, alert: Alert) -> httpx.Request:
        blocks: list[dict[str, Any]] = []
        if alert.source and alert.source.text.strip():
            blocks.append({"type": "section", "text": _plain(alert.source.text, 2000)})
        if replies := [_plain(f"↳ {reply.text}", 500) for reply in alert.replies]:
            blocks.append({"type": "context", "elements": replies})
        if links := [f"<{_escape(url)}|{name}>" for name, url in self._links(alert).items()]:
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


def _escape(text: str) -> str:
    return html.escape(text, quote=False)


def _plain(text: str, limit: int = 2000) -> dict[str, Any]:
    return {"type": "plain_text", "text": clip(text, limit, _escape), "emoji": False}
