"""Our own columns, as people really save them."""

import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile
from datetime import UTC, datetime
from random import Random

import pytest

from replay.readers import read
from replay.readers.compression import zstd
from replay.recording import Recording
from replay.trees import trees
from tests.threads import post
from ttt_core.errors import TttError

BIG = str(2**60 + 1)
COLUMNS = ["id", "thread_id", "parent_id", "created_at", "text", "event", "label"]
ROWS = [
    [BIG, BIG, None, "2015-01-07T12:00:00Z", 'café; "fire",\n\u2028x', "Big Fire", "rumour"],
    ["8", BIG, BIG, "2015-01-07T12:00:00Z", "NULL", None, None],
    ["007", "007", None, "2015-01-20T15:30:00Z", "", None, "Non-Rumor"],
]
JSONL = "".join(
    json.dumps(dict(zip(COLUMNS, row, strict=True)), ensure_ascii=False) + "\n" for row in ROWS
)


def sheet(rows=ROWS, header=COLUMNS, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([header, *rows])
    return text.getvalue()


def dated(first, last):
    return sheet(
        [[*row[:3], time, *row[4:]] for row, time in zip(ROWS, [first, first, last], strict=True)]
    )


def zipped(content):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("export/posts.csv", content)
        archive.writestr("__MACOSX/._posts.csv", b"\xff")
    return file.getvalue()


@pytest.fixture
def reading(tmp_path):
    def reading(content, **options):
        (tmp_path / "posts").write_bytes(content.encode() if isinstance(content, str) else content)
        return read(tmp_path / "posts", **options)

    return reading


SPELLINGS = {
    "jsonl": JSONL,
    "mark": "\ufeff" + JSONL,
    "crlf and blank lines": JSONL.replace("}\n", "}\r\n\r\n"),
    "letter case": JSONL.replace('"thread_id"', '"ThreadId"'),
    "numeric ids": JSONL.replace(f'"{BIG}"', BIG),
    "pandas": JSONL.replace("null", "NaN").replace('"8"', "8.0"),
    "reversed": "\n".join(reversed(JSONL.split("\n"))),
    "array": json.dumps([json.loads(line) for line in JSONL.split("\n")[:-1]], indent=1),
    "csv": sheet(),
    "semicolons": "\ufeffsep=;\r\n" + sheet(delimiter=";"),
    "tabs": sheet(delimiter="\t"),
    "headers": sheet(header=[f" {name.replace('_', ' ').title()}" for name in COLUMNS]),
    "title and empty rows": "Export, January\n,,\n" + sheet([[], *ROWS, [""] * 7]),
    "joined": sheet(ROWS[2:]) + sheet(ROWS[:2]),
    "no thread column": sheet([row[:1] + row[2:] for row in ROWS], COLUMNS[:1] + COLUMNS[2:]),
    "ids kept from excel": sheet([[f'="{row[0]}"', *row[1:]] for row in ROWS]),
    "epoch": dated("1420632000", "1421767800.0"),
    "milliseconds": dated("1420632000000", "1421767800000000"),
    "packed": dated("20150107120000", "20150120153000"),
    "offset": dated("2015-01-07 13:00:00+01:00", "2015/01/20 15:30"),
    "twitter": dated("Wed Jan 07 12:00:00 +0000 2015", "Tue, 20 Jan 2015 16:30:00 GMT+0100"),
    "words": dated("7 January 2015 12:00", "Jan 20, 2015 10:30 AM EST"),
    "day first": dated("07/01/2015 12:00", "20/01/2015 15:30"),
    "month first": dated("1/7/15 12:00 PM", "1/20/15 3:30 PM"),
    "dots": dated("07.01.2015 12:00", "20.01.2015 15.30"),
    "gzip": gzip.compress(JSONL.encode()),
    "bzip2": bz2.compress(sheet().encode()),
    "lzma": lzma.compress(JSONL.encode(), lzma.FORMAT_ALONE),
    "a title that begins as bzip2 does": "BZh9 posts\n" + sheet(),
    "xz": lzma.compress(JSONL.encode()),
    "zstd frames": b"".join(zstd.compress(f"{line}\n".encode()) for line in JSONL.split("\n")),
    "zip": zipped(sheet()),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_file_as_people_save_it(reading, name):
    recording = reading(SPELLINGS[name])
    assert [[p.id, p.thread_id, p.parent_id, p.created_at, p.text, p.event] for p in recording] == [
        [*row[:3], datetime.fromisoformat(row[3]), *row[4:6]] for row in ROWS
    ]
    assert (recording.is_rumour, recording.skipped.count) == ({BIG: True, "007": False}, 0)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no usable post"),
        ("a,b", "line 1"),
        (JSONL.encode("utf-16"), "UTF-8"),
        (sheet().replace(BIG, "1.15292E+18"), r"posts line 2: the id 1.15292E\+18 was rounded"),
        (JSONL.replace(f'"{BIG}"', "5.5e17"), "posts line 1: the id .* was rounded"),
        (dated("07/01/2015", "08/01/2015"), "posts line 2: '07/01/2015' could be day first"),
        (dated("20/01/2015", "01/20/2015"), "posts line 5: .* is month-first"),
        ("id,parent_id,created_at,text\n" + "552783667052167000,,1,a\n" * 2, "line 2: .* rounded"),
        (sheet(header=[name.replace("text", "body") for name in COLUMNS]), "line 2: text: Field"),
        (dated("42011.5", "42024.6"), "count of days"),
        (dated("1.42063E+12", "1.42063E+12"), "rounded"),
        (dated("2015-01-07 12:00 IST", "2015-01-07"), "time zone"),
        (sheet(header=[*COLUMNS[:-1], "ID"]), "two columns"),
        (sheet(ROWS[1:]).replace("NULL", '"open') + "9,9,,1,x\n", "never closed"),
        (JSONL + JSONL.replace('"rumour"', '"non-rumour"'), "both labels"),
        (gzip.compress(JSONL.encode())[:-20], "cut short"),
        (zstd.compress(JSONL.encode())[:-20], "cut short"),
    ],
    ids=range(17),
)
def test_what_is_unusable_or_ambiguous_names_its_cause(reading, content, cause):
    with pytest.raises(TttError, match=cause):
        reading(content)


def test_the_user_can_settle_day_and_month(reading):
    first, *_ = reading(dated("07/01/2015", "08/01/2015"), date_order="month-first")
    assert first.created_at == datetime(2015, 7, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        (f'My export\n{JSONL}{{"id": "6", "thr', [1, 5]),
        (
            sheet() + '6,6,,12:00,no day\n6,6,,2015-01-07,a,b,c,d,e\n6,6,,2015-01-07,"cut o',
            [6, 7, 8],
        ),
        (sheet() + "6,6,,2015-01-07,cut o", [6]),
    ],
    ids=["jsonl", "csv", "csv unquoted"],
)
def test_bad_lines_are_counted_and_named(reading, content, lines):
    recording = reading(content)
    assert len(recording) == 3
    assert [why.split(":")[0] for why in recording.skipped.first] == [
        f"posts line {n}" for n in lines
    ]


def test_a_delete_follows_the_lines_above_it(reading):
    messages = reading(JSONL + '{"type": "delete", "id": "8"}')
    assert [message.type for message in messages] == ["post", "post", "post", "delete"]


def test_choosing_an_event(reading):
    assert [post.id for post in reading(JSONL).keep_events(["big"])] == [BIG, "8"]
    with pytest.raises(TttError, match="Choose from: Big Fire"):
        reading(JSONL).keep_events(["flood"])


@pytest.mark.parametrize(
    ("posts", "parents"),
    [
        ([post("b", parent="a", seconds=2), post("a", seconds=1), post("t")], [0, 0, 1]),
        ([post("t"), post("b", parent="deleted", seconds=1)], [0, 0]),
        ([post("t", parent="elsewhere"), post("a", parent="t", seconds=1)], [0, 0]),
        (
            [post("t", seconds=9), post("a", parent="t"), post("b", parent="a", seconds=1)],
            [0, 0, 1],
        ),
        ([post("t"), post("a", seconds=1), post("t", parent="t", seconds=2)], [0, 0]),
    ],
    ids=[
        "reply first",
        "deleted parent",
        "source is a reply",
        "reply stamped early",
        "source again",
    ],
)
def test_shapes_that_break_other_readers(reading, posts, parents):
    [tree] = trees(reading(b"\n".join(post.encode() for post in posts)))
    assert [node.parent for node in tree.posts] == parents


@pytest.mark.parametrize("seed", range(3))
def test_at_one_time_parents_come_first_and_cycles_last(seed):
    chain = [post(str(n), "2000", str(n + 1)) for n in range(2000, 0, -1)]
    ordered = [*chain, post("x", "2000", "y"), post("y", "2000", "x")]
    assert list(Recording(Random(seed).sample(ordered, len(ordered)))) == ordered


def test_the_languages_that_training_will_claim():
    tags = ["es-MX"] * 20 + [None] * 9 + ["ja"]
    recording = Recording(post(str(n), str(n), language=tag) for n, tag in enumerate(tags))
    recording.is_rumour = dict.fromkeys(recording.sources, True)
    assert recording.labelled_languages() == ("en", "es")
