import hashlib
import json
import shutil
import threading
from collections import Counter
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from replay.download import Archive, download
from replay.readers import pheme, read
from replay.trees import trees
from ttt_core.errors import TttError

BIG = 2**60 + 1
LAYOUTS = {
    "nine": ("all-rnr-annotated-threads/flood-all-rnr-threads", "source-tweets"),
    "five": ("pheme-rnr-dataset/flood", "source-tweet"),
}


def tweet(id, parent, second, text):
    created = f"Wed Jan 07 12:00:{second:02} +0000 2015"
    fields = {"id": id, "in_reply_to_status_id": parent, "created_at": created, "text": text}
    return json.dumps(fields | {"user": {"id": 7}})


@pytest.fixture(params=LAYOUTS)
def folder(request, tmp_path):
    event, source = LAYOUTS[request.param]
    files = {
        f"rumours/{BIG}/{source}/{BIG}.json": tweet(BIG, None, 0, "dam &amp; weir gone"),
        f"rumours/{BIG}/reactions/{BIG}.json": tweet(BIG, None, 0, "a repeat"),
        f"rumours/{BIG}/reactions/3.json": tweet(3, None, 9, "no parent"),
        f"rumours/{BIG}/reactions/4.json": '{"cut off',
        f"rumours/{BIG}/reactions/._3.json": "\0\5",
        f"rumours/{BIG}/.DS_Store": "",
        f"non-rumours/5/{source}/5.json": tweet(5, None, 4, "stay dry"),
    }
    for name, content in files.items():
        path = tmp_path / "data" / event / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
    return tmp_path / "data"


def packed(folder, kind="gztar"):
    # The official archive is gzip, whatever its name says.
    archive = Path(shutil.make_archive(folder.parent / "packed", kind, folder))
    return archive.rename(archive.with_name("PHEME.tar.bz2"))


@pytest.mark.parametrize("kind", [None, "gztar", "bztar", "zip"])
def test_both_layouts_as_folder_or_archive(folder, kind):
    recording = read(packed(folder, kind) if kind else folder)
    assert [(p.id, p.thread_id, p.text, p.event) for p in recording] == [
        (str(BIG), str(BIG), "dam & weir gone", "flood"),
        ("5", "5", "stay dry", "flood"),
        ("3", str(BIG), "no parent", None),
    ]
    assert recording.is_rumour == {str(BIG): True, "5": False}
    assert ["4.json: not JSON" in reason for reason in recording.skipped.first] == [True]


def test_an_archive_is_unpacked_once(folder, monkeypatch):
    archive = packed(folder)
    first = read(archive)
    monkeypatch.setattr(pheme, "read_tar", lambda *_: pytest.fail("unpacked again"))
    again = read(archive)
    assert (list(again), again.is_rumour, again.skipped) == (
        list(first),
        first.is_rumour,
        first.skipped,
    )


@pytest.mark.parametrize("kind", ["gztar", "tar"])
def test_a_cut_archive_is_refused(folder, kind):
    archive = packed(folder, kind)
    content = archive.read_bytes().rstrip(b"\0")
    archive.write_bytes(content[: len(content) // 1024 * 512 or len(content) - 60])
    with pytest.raises(TttError, match="cut short"):
        read(archive)


def test_the_download_is_checked_and_kept(folder, monkeypatch, tmp_path):
    monkeypatch.setenv("TTT_CACHE", str(tmp_path / "cache"))
    content = packed(folder).read_bytes()
    archive = Archive("kept", len(content), hashlib.md5(content).hexdigest())
    (tmp_path / "wrong").write_bytes(content[::-1])
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as web:
        threading.Thread(target=web.serve_forever, daemon=True).start()

        def fetch(name):
            return download(f"http://127.0.0.1:{web.server_port}/{name}", archive, lambda *_: None)

        for name, cause in [("absent", "404"), ("wrong", "checksum")]:
            with pytest.raises(TttError, match=cause):
                fetch(name)
        assert list((tmp_path / "cache").iterdir()) == []
        assert fetch("PHEME.tar.bz2").read_bytes() == content
        assert fetch("absent").read_bytes() == content
        web.shutdown()


def test_the_real_five_events(pheme_archive):
    recording = read(pheme_archive)
    threads = trees(recording)
    assert sum(len(tree.posts) for tree in threads) == len(recording) == 102_440
    assert Counter(tree.is_rumour for tree in threads) == {True: 1972, False: 3830}
    assert sum(len(tree.posts) > 1 for tree in threads) == 5447
    assert len(set(recording.claims.values())) == 232
    assert recording.skipped.count == 0
