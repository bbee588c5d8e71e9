import json
from random import Random

import pytest

from replay.readers import read
from replay.recording import in_play_order
from tests.threads import post
from ttt_core.errors import TttError

ROWS = [
    {"id": "9", "thread_id": "9", "created_at": 100, "text": "café\u2028fire", "event": "Big Fire"},
    {"id": "8", "thread_id": "9", "parent_id": "9", "created_at": 100, "text": "really?"},
    {"id": "7", "thread_id": "7", "created_at": 101, "text": "calm", "label": "Non-Rumor"},
]
CLEAN = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


@pytest.fixture
def reading(tmp_path):
    def reading(text, encoding="utf-8"):
        (tmp_path / "posts.jsonl").write_bytes(text.encode(encoding))
        return read(tmp_path / "posts.jsonl")

    return reading


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace('"thread_id"', '"Thread_ID"'),
        CLEAN.replace('"9"', "9"),
        "\n".join(reversed(CLEAN.split("\n"))),
    ],
)
def test_a_file_as_people_save_it(reading, text):
    recording = reading(text)
    assert [(p.id, p.text) for p in recording.messages] == [(r["id"], r["text"]) for r in ROWS]
    assert (recording.is_rumour, recording.skipped) == ({"7": False}, [])


def test_bad_lines_are_counted_and_named(reading):
    recording = reading(f'My export\n{CLEAN}{{"id": "6", "thr')
    assert len(recording.messages) == 3
    assert [why.split(":")[0] for why in recording.skipped] == [
        f"posts.jsonl line {n}" for n in (1, 5)
    ]


@pytest.mark.parametrize(
    ("text", "encoding", "cause"),
    [("", "utf-8", "no usable post"), ("a,b", "utf-8", "line 1"), (CLEAN, "utf-16", "UTF-8")],
)
def test_an_unusable_file_names_the_cause(reading, text, encoding, cause):
    with pytest.raises(TttError, match=cause):
        reading(text, encoding)


def test_a_delete_follows_the_lines_above_it(reading):
    messages = reading(CLEAN + '{"type": "delete", "id": "8"}').messages
    assert [message.type for message in messages] == ["post", "post", "post", "delete"]


def test_choosing_an_event(reading):
    assert [post.id for post in reading(CLEAN).of_events(["big"]).messages] == ["9", "8"]
    with pytest.raises(TttError, match="Choose from: Big Fire"):
        reading(CLEAN).of_events(["flood"])


@pytest.mark.parametrize("seed", range(5))
def test_at_one_time_parents_come_first_and_cycles_last(seed):
    chain = [post(str(n), "2000", str(n + 1)) for n in range(2000, 0, -1)]
    ordered = [*chain, post("x", "2000", "y"), post("y", "2000", "x")]
    assert in_play_order(Random(seed).sample(ordered, len(ordered))) == ordered
