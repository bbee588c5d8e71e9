"""Other services' files. The rows are made up, in each service's documented shape."""

import json
import subprocess

import pytest

from replay.readers import read
from replay.readers.compression import zstd
from replay.trees import trees
from tests.servers import TTT
from tests.stand_ins import V1, V2, uri


@pytest.fixture
def reading(tmp_path):
    def reading(*rows):
        (tmp_path / "rows").write_text("\n".join(map(json.dumps, rows)))
        return read(tmp_path / "rows")

    return reading


def shape(recording):
    return {tree.id: [(p.text, p.parent) for p in tree.posts] for tree in trees(recording)}


def status(id, parent=None, **more):
    fields = {
        "id": float(id),
        "id_str": str(id),
        "in_reply_to_status_id_str": parent and str(parent),
    }
    return fields | {"created_at": f"Wed Jan 07 12:00:{id:02} +0000 2015", "text": f"s{id}", **more}


def tweet(id, thread, *references, **more):
    listed = [{"type": kind, "id": str(other)} for kind, other in references]
    fields = {"id": str(id), "conversation_id": str(thread), "referenced_tweets": listed}
    return fields | {"created_at": f"2021-04-01T15:52:{id:02}.000Z", "text": f"t{id}", **more}


def test_x_version_1(reading):
    recording = reading(
        status(3, 2, extended_tweet={"full_text": "a &amp; b"}),
        status(2, 1),
        status(1, lang="fr"),
        status(4, retweeted_status=status(1)),
        status(5, quoted_status=status(1), full_text="quote"),
        status(6, 99),
        status(7, 8),
        status(8, 7),
        status(9, 1),
        {"delete": {"status": {"id": 9, "id_str": "9"}}},
    )
    assert shape(recording) == {"1": [("s1", 0), ("s2", 0), ("a & b", 1)], "5": [("quote", 0)]}
    assert recording.sources["1"].language == "fr"
    assert recording.skipped.by_design == {"retweets": 1}
    assert recording.count_replies_without_source() == 3


def test_x_version_2_pages_streams_and_flattened_posts(reading):
    renamed = tweet(
        7, 1, note_post={"text": "long"}, referenced_posts=[{"type": "replied_to", "id": "3"}]
    )
    recording = reading(
        {
            "data": [tweet(2, 1, ("replied_to", 1)), tweet(4, 4, ("retweeted", 1)), {"id": "0"}],
            "includes": {"tweets": [tweet(1, 1), tweet(20, 20)]},
        },
        {"data": tweet(3, 1, ("quoted", 20), ("replied_to", 2))},
        tweet(5, 5, ("quoted", 1)),
        {"data": renamed},
        {"meta": {"result_count": 0}},
        tweet(6, 6),
        {"id": "6", "action": "delete", "created_at": "2019-09-06T17:25:54.667Z"},
    )
    assert shape(recording) == {
        "1": [("t1", 0), ("t2", 0), ("t3", 1), ("long", 2)],
        "5": [("t5", 0)],
    }
    assert (recording.skipped.count, recording.skipped.by_design["retweets"]) == (1, 1)


@pytest.mark.parametrize("path", [V1, V2], ids=["v1", "v2"])
def test_a_jetstream_capture(reading, bluesky, path):
    root = bluesky.post("root", "fire")
    for name, author in [("kept", "a"), ("deleted", "a"), ("erased", "b")]:
        bluesky.post(name, name, root, author=author)
    bluesky.delete("deleted")
    bluesky.emit("b", "account", active=False, status="deleted")
    bluesky.emit("a", "identity")
    recording = reading(*(bluesky.frame(n, path) for n in range(len(bluesky.events))))
    assert shape(recording) == {uri("root"): [("fire", 0), ("kept", 0)]}


def test_reddit_dumps_are_merged(tmp_path):
    def comment(id, parent, second, body="c", **more):
        return {
            "id": id,
            "link_id": "t3_a",
            "parent_id": parent,
            "created_utc": second,
            "body": body,
            **more,
        }

    dumps = {
        "RS.zst": [{"id": "a", "title": "Dam", "selftext": "&gt; burst", "created_utc": 1.5e9}],
        "RC.zst": [
            comment("b", "t1_a", "1500000002"),
            comment("a", "t3_a", 1500000001),
            comment("c", "t3_a", 1500000003, "[deleted]"),
            comment("d", "t1_c", 1500000004),
            comment("e", "t3_a", 1500000005, _meta={"was_deleted_later": True}),
        ],
    }
    parameter = zstd.CompressionParameter
    long_window = {parameter.window_log: 31, parameter.hash_log: 10, parameter.chain_log: 10}
    for name, rows in dumps.items():
        with zstd.open(tmp_path / name, "wb", options=long_window) as file:
            file.write("\n".join(map(json.dumps, rows)).encode())
    expected = {"t3_a": [("Dam\n> burst", 0), ("c", 0), ("c", 1), ("c", 0)]}
    assert (
        shape(read(tmp_path / "RC.zst", tmp_path / "RS.zst")) == shape(read(tmp_path)) == expected
    )


def test_compressed_standard_input():
    content = zstd.compress(json.dumps(status(1)).encode() + b"\n{")
    done = subprocess.run([TTT, "replay", "-", "--json"], input=content, capture_output=True)
    assert json.loads(done.stdout.splitlines()[0])["id"] == "1/0/1"
    assert b"Skipped standard input line 2" in done.stderr
