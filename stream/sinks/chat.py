"""What the formats for Slack and Discord have in common."""

from stream.messages import Alert
from stream.sinks.sink import Sink, trend

MAX_LINK_LENGTH = 900


class ChatSink(Sink):
    """A chat service's incoming webhook. A post's text is never read as markup or as a mention."""

    min_interval = 1.0

    def wants(self, alert: Alert) -> bool:
        # A thread expires weeks after its alert, when a message would only puzzle the channel.
        return alert.reason != "expired"

    def _links(self, alert: Alert) -> dict[str, str]:
        links = {"Open the post": alert.source and alert.source.link, "Triage": self._page(alert)}
        return {name: url for name, url in links.items() if url and len(url) <= MAX_LINK_LENGTH}

    def _facts(self, alert: Alert) -> str:
        return f"Score {trend(alert)} · {alert.posts:,} posts · {alert.model} · {alert.alert_id}"
