"""Keeps what an archive held, since unpacking one takes far longer than reading that back."""

import hashlib
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from replay.recording import Recording
from ttt_core.cache import cache_folder, replacing

READER_VERSION = 2  # Raise this when a reader would give something else for the same archive.


def cached(archive: Path, read: Callable[[Path, Recording], None]) -> Recording:
    with archive.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    file = cache_folder() / "recordings" / f"{digest}.{READER_VERSION}.sqlite"
    with suppress(sqlite3.Error):
        return Recording.load(file)
    read(archive, recording := Recording())
    if len(recording):
        # The cache only saves time, so a failure to write it is ignored.
        with suppress(OSError, sqlite3.Error), replacing(file) as draft:
            recording.save(draft)
    return recording
