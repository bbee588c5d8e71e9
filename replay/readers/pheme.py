"""PHEME, in the layout of either release:

EVENT-all-rnr-threads/{rumours,non-rumours}/THREAD/{source-tweets,reactions}/ID.json
EVENT/{rumours,non-rumours}/THREAD/{source-tweet,reactions}/ID.json
"""

import html
import os
import re
import tarfile
import zipfile
from collections.abc import Iterable, Iterator
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any

from replay.recording import Recording, in_play_order
from stream.messages import InvalidMessage, Post, decode_object, validate

MAX_FILE_BYTES = 1 << 20
LAYOUT = re.compile(
    r"(?:^|/)(?:(?P<event>[^/]+?)(?:-all-rnr-threads)?/)?(?P<label>rumours|non-rumours)/"
    r"(?P<thread>[^/]+)/(?:(?P<folder>source-tweets?|reactions)/[^/.][^/]*|annotation)\.json$"
)

File = tuple[re.Match[str], bytes]


def read_folder(path: Path) -> Recording:
    def files() -> Iterator[File]:
        for folder, _, names in os.walk(path.resolve(), followlinks=True):
            for file in (Path(folder, name) for name in names):
                if place := LAYOUT.search(file.as_posix()):
                    with file.open("rb") as content:
                        yield place, content.read(MAX_FILE_BYTES)

    return _collect(files())


def read_tar(path: Path) -> Recording:
    def files() -> Iterator[File]:
        with tarfile.open(path) as archive:
            for member in archive:
                place = LAYOUT.search(member.name)
                if place and (content := archive.extractfile(member)):
                    yield place, content.read(MAX_FILE_BYTES)
            # tarfile stops quietly at a header that is missing or damaged.
            rest = archive.fileobj.read(MAX_FILE_BYTES)
            if rest.strip(b"\0") or archive.fileobj.tell() < archive.offset + tarfile.BLOCKSIZE:
                raise tarfile.ReadError("it has no end mark")

    return _collect(files())


def read_zip(path: Path) -> Recording:
    def files() -> Iterator[File]:
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                if place := LAYOUT.search(name):
                    with archive.open(name) as content:
                        yield place, content.read(MAX_FILE_BYTES)

    return _collect(files())


def _collect(files: Iterable[File]) -> Recording:
    recording = Recording()
    posts: dict[tuple[str, str], Post] = {}
    for place, content in files:
        thread = place["thread"]
        try:
            fields = decode_object(content)
            if not place["folder"]:
                if fields.get("category"):
                    recording.claims[thread] = str(fields["category"])
                continue
            post = _post(fields, thread, place["event"])
        except InvalidMessage as error:
            recording.skipped.append(f"{place[0].lstrip('/')}: {error}")
            continue
        # Many threads repeat their source among the reactions.
        if place["folder"] != "reactions" or (thread, post.id) not in posts:
            posts[thread, post.id] = post
        recording.is_rumour[thread] = place["label"] == "rumours"
    recording.messages = in_play_order(posts.values())
    return recording


def _post(tweet: dict[str, Any], thread: str, event: str | None) -> Post:
    try:
        tweet_id = str(tweet.get("id_str") or tweet["id"])
        fields = {
            "id": tweet_id,
            "thread_id": thread,
            "created_at": parsedate_to_datetime(tweet["created_at"]),
            "text": html.unescape(tweet["text"]),
            "author_id": (tweet.get("user") or {}).get("id"),
        }
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InvalidMessage(f"not a tweet ({type(error).__name__}: {error})") from None
    if tweet_id == thread:
        fields |= {"event": event, "url": f"https://twitter.com/i/web/status/{tweet_id}"}
    else:
        parent = tweet.get("in_reply_to_status_id_str") or tweet.get("in_reply_to_status_id")
        fields["parent_id"] = parent
    return validate(fields, {"post": Post})
