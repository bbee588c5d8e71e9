import json

import pytest

from stream.messages import INPUTS, InvalidMessage, decode
from tests.threads import START

GOOD = {"id": "1", "thread_id": "1", "parent_id": None, "created_at": 1420632000, "text": "hi"}


def read(**changes):
    return decode(json.dumps(GOOD | changes), INPUTS)


@pytest.mark.parametrize(
    "time",
    [
        "2015-01-07T12:00:00Z",
        "2015-01-07T13:00:00.000+01:00",
        "2015-01-07 12:00:00",
        1420632000,
        1420632000.0,
        "1420632000",
        1420632000000,
    ],
)
def test_spellings_of_one_time(time):
    assert read(created_at=time).created_at == START


def test_large_numeric_ids_stay_exact():
    assert read(id=2**63 + 1).id == "9223372036854775809"


def test_half_an_emoji_does_not_cost_the_post():
    assert read(text="fire \ud83d").text == "fire \ufffd"


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"id": 5.5e17}, "id: 5.5e.17 may have been rounded"),
        ({"id": ""}, "id:"),
        ({"id": True}, "id:"),
        ({"thread_id": "\ud83d"}, "thread_id:"),
        ({"url": "\ud83d"}, "url:"),
        ({"text": None}, "text:"),
        ({"text": "x" * 64_001}, "at most 64000"),
        ({"created_at": "01/02/2015"}, "created_at:"),
        ({"created_at": "9999-12-31T23:59:59Z"}, "year 9999"),
        ({"created_at": float("nan")}, "created_at:"),
        ({"type": ["score"]}, "type:"),
        ({"format_version": 2}, "format_version:"),
    ],
)
def test_an_invalid_post_gives_its_reason(changes, reason):
    with pytest.raises(InvalidMessage, match=reason):
        read(**changes)


@pytest.mark.parametrize("raw", [b"", b"\xff\xfe\x00", b"[]", b"[" * 100_000, b"9" * 9000])
def test_junk_is_invalid(raw):
    with pytest.raises(InvalidMessage, match="JSON"):
        decode(raw, INPUTS)
