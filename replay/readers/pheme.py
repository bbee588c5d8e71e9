"""PHEME, in the layout of either release:

EVENT-all-rnr-threads/{rumours,non-rumours}/THREAD/{source-tweets,reactions}/ID.json
EVENT/{rumours,non-rumours}/THREAD/{source-tweet,reactions}/ID.json
"""

import os
import re
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from replay.readers import x
from replay.readers.compression import tar_members
from replay.recording import Recording
from stream.messages import InvalidMessage, Post, decode_object, validate

MAX_FILE_BYTES = 1 << 20
LAYOUT = re.compile(
    r"(?:^|/)(?:(?P<event>[^/]+?)(?:-all-rnr-threads)?/)?(?P<label>rumours|non-rumours)/"
    r"(?P<thread>[^/]+)/(?:(?P<folder>source-tweets?|reactions)/[^/.][^/]*|annotation)\.json$"
)

File = tuple[re.Match[str], bytes]


def read_folder(path: Path, recording: Recording) -> None:
    def files() -> Iterator[File]:
        for folder, _, names in os.walk(path.resolve(), followlinks=True):
            for file in (Path(folder, name) for name in names):
                if place := LAYOUT.search(file.as_posix()):
                    with file.open("rb") as content:
                        yield place, content.read(MAX_FILE_BYTES)

    _collect(files(), recording)


def read_tar(path: Path, recording: Recording) -> None:
    found = ((LAYOUT.search(name), content) for name, content in tar_members(path))
    _collect(((place, file.read(MAX_FILE_BYTES)) for place, file in found if place), recording)


def read_zip(path: Path, recording: Recording) -> None:
    def files() -> Iterator[File]:
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                if place := LAYOUT.search(name):
                    with archive.open(name) as content:
                        yield place, content.read(MAX_FILE_BYTES)

    _collect(files(), recording)


def _collect(files: Iterable[File], recording: Recording) -> None:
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
            recording.skipped.add(place[0].lstrip("/"), error)
            continue
        # Many threads repeat their source among the reactions.
        if place["folder"] != "reactions" or (thread, post.id) not in posts:
            posts[thread, post.id] = post
        recording.is_rumour[thread] = place["label"] == "rumours"
    for post in posts.values():
        recording.add(post)


def _post(tweet: dict[str, Any], thread: str, event: str | None) -> Post:
    try:
        fields = x.status_fields(tweet) | {"thread_id": thread}
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InvalidMessage(f"not a tweet ({type(error).__name__}: {error})") from None
    if str(fields["id"]) == thread:
        fields |= {"event": event, "url": x.link_to(thread), "parent_id": None}
    return validate(fields, {"post": Post})
