"""What each sink is sent, against its documented limits."""

import json
import re
from datetime import UTC, datetime

import pytest
from pydantic import ValidationError

from stream.messages import Alert, Point, Reply, Source
from stream.settings import SinkSettings
from stream.sinks.sender_threads import KINDS
from stream.sinks.webhook import signature
from tests.stand_ins import SECRET
from tests.threads import at

HOSTILE = "<script>alert(1)</script> @everyone <!channel> =1+1 <@1> [a](http://b) **c** & :fire:"
texts = pytest.mark.parametrize("text", [HOSTILE, "", "&" * 64_000, "🔥" * 64_000, "\0" * 64_000])


def request(kind, text, url="https://example.org/a|b>c", **more):
    alert = Alert(
        id="abc-firing",
        alert_id="abc",
        thread_id="at://did:plc:a/b.c/d",
        subscription="my_story",
        state="firing",
        claim_id="c",
        claim_threads=12,
        notifies=True,
        risk=0.9,
        probability=0.9,
        posts=9,
        at=at(0),
        model="ttt-1/live",
        source=Source(text=text, url=url),
        history=[Point(at=at(n), posts=n, probability=0.123456, risk=0.123456) for n in range(100)],
        replies=[Reply(id=str(n), text=text[:500], shift=0.1) for n in range(3)],
    )
    settings = SinkSettings(kind=kind, url="http://127.0.0.1:1/x?thread_id=7", secret=SECRET)
    return KINDS[kind](settings, "http://127.0.0.1:8000/").alert(alert.model_copy(update=more))


def body(*arguments, **more):
    return json.loads(request(*arguments, **more).content)


def test_the_published_standard_webhooks_vector():
    secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
    key = SinkSettings(kind="webhook", url="http://127.0.0.1:1", secret=secret).key
    signed = signature(key, "msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330, b'{"test": 2432232314}')
    assert signed == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


@texts
def test_webhook(text):
    sent = request("webhook", text)
    key = SinkSettings(kind="webhook", url="http://127.0.0.1:1", secret=SECRET).key
    id, time = sent.headers["webhook-id"], int(sent.headers["webhook-timestamp"])
    assert sent.headers["webhook-signature"] == signature(key, id, time, sent.content)
    assert len(sent.content) <= 20_000
    assert json.loads(sent.content)["data"]["source"]["text"][:90] == text[:90]


@texts
def test_slack(text):
    sent = body("slack", text)
    parts = [part for block in sent["blocks"] for part in block.get("elements") or [block["text"]]]
    assert all(0 < len(part["text"]) <= 3000 for part in parts)
    assert sum(len(part["text"]) for part in parts) < 13_000
    [markup] = [part["text"] for part in parts if part["type"] != "plain_text"]
    assert markup.startswith("<https://example.org/a%7Cb%3Ec|Open the post> · <http://127.0.0.1")
    assert not set("<>") & set(sent["text"] + "".join(p["text"] for p in parts).replace(markup, ""))
    assert (sent["unfurl_links"], sent["unfurl_media"]) == (False, False)


@texts
def test_discord(text):
    sent = body("discord", text)
    [embed] = sent["embeds"]
    values = [field["value"] for field in embed["fields"]]
    assert all(0 < len(value) <= 1024 for value in values)
    shown = [embed["title"], embed.get("description", ""), embed["footer"]["text"], *values]
    assert len("".join(shown).encode("utf-16-le")) // 2 < 5900
    assert sent["allowed_mentions"] == {"parse": []}
    assert request("discord", text).url.query == b"thread_id=7&wait=true"
    if text == HOSTILE:
        assert re.sub(r"\\(.)", r"\1", embed["description"]) == HOSTILE
        assert re.fullmatch(r"[\w ]*", re.sub(r"\\.", "", embed["description"]))


def test_alertmanager():
    [firing], [resolved] = body("alertmanager", HOSTILE), body("alertmanager", "", reason="fell")
    assert request("alertmanager", "").url.path == "/x/api/v2/alerts"
    assert firing["labels"] == resolved["labels"]
    ends = [datetime.fromisoformat(alert["endsAt"]) for alert in (resolved, firing)]
    assert ends[0] <= datetime.now(UTC) < ends[1]
    assert not set("<>@[") & set(firing["annotations"]["description"])


@pytest.mark.parametrize("kind", ["slack", "discord", "alertmanager"])
def test_only_a_web_address_becomes_a_link(kind):
    assert b"javascript" not in request(kind, "text", url="javascript:alert(1)").content


@pytest.mark.parametrize("more", [{"url": "ftp://hush"}, {"secret": "hush"}, {"secret": None}])
def test_a_sink_that_could_not_work_is_refused(more):
    with pytest.raises(ValidationError):
        SinkSettings(**{"kind": "webhook", "url": "http://127.0.0.1:1", "secret": SECRET, **more})
